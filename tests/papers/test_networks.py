import pytest
import torch
from torch.nn import functional
from transformers import AutoConfig, AutoModel, AutoTokenizer

from trainer.papers.features import Features
from trainer.papers.joint import WORDS, JointModel, adversarial_losses
from trainer.papers.model import Vocabulary
from trainer.papers.networks import CLASSIFY, END, JOBS, NORMALIZE, START
from trainer.papers.options import JointOptions
from trainer.papers.two_layer import LAYERS, preprocess

CPU = torch.device("cpu")
POSTS = [("u", "like", "gardens"), ("they", "walk", "home")]


@pytest.fixture
def model(encoder):
    model = JointModel(JointOptions(encoder=encoder, width=20), Vocabulary(written=list("abcdef")), None, CPU)
    model.features.prepare(POSTS)
    return model


@pytest.mark.parametrize("job", JOBS)
def test_the_adversarial_gradient_reaches_the_shared_encoder_reversed(model, job):
    network = model.main
    states = network(model.inputs(POSTS), job)
    adversarial = adversarial_losses(network, states, job, model.options)["adversary"]
    guesses = network.discriminator(states[:, :, :20])
    plain = 0.05 * functional.cross_entropy(guesses, torch.tensor([JOBS.index(job)] * 2), reduction="sum")

    def gradient(loss, part):
        return torch.cat(
            [g.flatten() for g in torch.autograd.grad(loss, [*part.parameters()], retain_graph=True)]
        )

    for part, sign in ((network.shared, -1), (network.discriminator, 1)):
        assert gradient(plain, part).norm() > 1e-4
        torch.testing.assert_close(
            gradient(adversarial, part), sign * gradient(plain, part), atol=1e-7, rtol=1e-4
        )
    assert not gradient(adversarial, network.private[job]).any()


def test_the_orthogonality_loss_is_equation_10_for_each_word(model):
    shared, private = functional.normalize(torch.randn(2, 4, 3, 20), dim=3)

    def loss(shared, private):
        states = torch.cat([shared, private], dim=2)
        return adversarial_losses(model.main, states, CLASSIFY, model.options)["orthogonality"].item()

    frobenius = sum(
        torch.linalg.matrix_norm(a.T @ s, "fro") ** 2 for a, s in zip(private, shared, strict=True)
    )
    assert loss(shared, private) == pytest.approx(0.01 * frobenius.item() / 3)
    one = torch.ones(1, 2, 20)
    assert loss(one, one * torch.tensor([[1], [-1]])) == pytest.approx(0, abs=1e-9)


def test_the_decoder_cannot_see_ahead(model):
    states = model.main(model.inputs(POSTS), NORMALIZE)
    first, second = (
        model.main.decoder(states, torch.tensor([[START, 4, 5, *rest]] * 2)) for rest in ([6, 7], [8, 9])
    )
    torch.testing.assert_close(first[:, :3], second[:, :3])
    assert not torch.allclose(first[:, 3], second[:, 3])


def test_free_decoding_follows_the_decoders_own_choices(model):
    decoder, states = model.main.decoder, model.main(model.inputs(POSTS[:1]), NORMALIZE)
    decoder.out.bias.data[END] = -100
    (symbols,) = decoder.generate(states)
    logits = decoder(states, torch.tensor([[START, *symbols[:-1]]]))
    assert (logits[0, :, END:].argmax(dim=1) + END).tolist() == symbols


def test_a_words_vector_is_the_mean_of_its_subwords_in_every_layer():
    layers = torch.randn(3, 5, 4)
    expected = torch.stack([layers[:, 1:3].mean(dim=(0, 1)), layers[:, 3].mean(dim=0)])
    torch.testing.assert_close(WORDS.vectors(layers.unbind(), [None, 0, 0, 1, None], 2), expected)


def test_the_two_layers_are_berts_first_and_its_last_but_one(tmp_path, encoder):
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    bert = AutoModel.from_config(
        AutoConfig.from_pretrained(encoder, num_hidden_layers=4, initializer_range=0.2)
    )
    for part in (tokenizer, bert.eval()):
        part.save_pretrained(tmp_path)
    features, posts = Features(str(tmp_path), LAYERS, None, CPU), [POSTS[1], ("abc",) * 20]
    assert features.prepare(posts) == [1 + 5, 1 + 25]
    layers = bert(**tokenizer("they walk home", return_tensors="pt"), output_hidden_states=True).hidden_states
    expected = torch.cat([layers[3].mean(dim=1, keepdim=True), layers[1]], dim=1)
    torch.testing.assert_close(features.stacked(posts[:1]), expected, atol=0.15, rtol=0)


def test_tweets_lose_their_marks_and_links_and_emoji_become_words():
    assert " ".join(preprocess("@USER #Sad😂URL CURL")) == "USER Sad face with tears of joy CURL"
