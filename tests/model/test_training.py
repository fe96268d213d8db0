import shutil
from random import Random

import pytest
import torch
from transformers import BertForSequenceClassification, BertModel

from models.errors import ModstreamError
from models.moderator import Moderator
from models.verdict import apply_edits
from models.words import ROW
from tests.model.texts import made_up_posts
from tests.model.toy_data import INSULT, write_data, write_encoder, write_split
from tests.tools import fails, modstream, succeeds
from trainer import fitting, lexnorm
from trainer.corpus import Corpus
from trainer.detoxify import detoxify
from trainer.disguises import HELD_OUT, TRAINED, disguised
from trainer.example import Example
from trainer.lessons import collate, to_lesson
from trainer.losses import Objective, head_loss, orthogonality, reverse_gradient
from trainer.material import gather
from trainer.narrowing import narrow
from trainer.pretrained import start_from
from trainer.quality import flagging_table
from trainer.teaching import distil_detoxify


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(write_encoder(tmp_path_factory.mktemp("encoder")))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory, data, encoder):
    out = tmp_path_factory.mktemp("bundle")
    done = modstream(
        "train",
        "serving",
        "--data",
        data,
        "--out",
        out,
        "--encoder",
        encoder,
        "--limit",
        "120",
        "--teacher",
        "none",
        "--feed-forward",
        "48",
    )
    assert done.returncode == 0, done.stderr
    return out


def test_train_writes_a_bundle_that_has_learned_to_classify_and_to_normalize(bundle):
    texts = [f"{INSULT} they like this music", "they like this music", "u walk home"]
    abusive, harmless, slang = Moderator.load(bundle, "cpu").moderate(texts)
    assert abusive["scores"]["risk"] > 0.5 > harmless["scores"]["risk"]
    assert apply_edits(texts[2], slang["edits"]) == "you walk home"


def test_a_bundle_holds_no_path_of_the_machine_that_trained_it(bundle):
    assert not [path.name for path in bundle.iterdir() if b"site-packages" in path.read_bytes()]


def test_train_does_not_overwrite_a_bundle(bundle, data):
    assert "holds a bundle already" in fails("train", "serving", "--data", data, "--out", bundle)


def test_evaluate_prints_the_quality_table_of_any_bundle_and_writes_its_card(bundle, data, tmp_path):
    card = tmp_path / "card.md"
    lines = succeeds("evaluate", "--data", data, "--model", bundle, "--card", card).splitlines()
    rows = {cells[1].strip(): cells for line in lines[4:] if (cells := line.split("|"))}
    assert float(rows["OLID A"][3].split()[0]) > 90
    assert {"TRAC-1 FB", "Jigsaw", "HateCheck", "Toxic spans", "Abuse, unseen disguises"} < set(rows)
    assert "\n".join(lines[2:]) in card.read_text()
    assert "mean risk" in card.with_suffix(".svg").read_text()


def test_a_peer_is_measured_on_the_rows_that_it_has_scores_for(data):
    def by_the_word(texts):
        return [
            {"offensive": (bad := INSULT in text), "categories": {"hate": bad}, "decision": "allow"}
            for text in texts
        ]

    figures = {result.data: result.figure.value for result in flagging_table(by_the_word, Corpus(data), None)}
    assert (figures["OLID A"], figures["OffensEval 2020 B, targeted"]) == (100, 0)
    assert "OLID C" not in figures


def test_a_teachers_scores_are_blended_into_the_labels_and_kept(tmp_path, monkeypatch, encoder):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    teacher = shutil.copytree(encoder, tmp_path / "teacher")
    names = dict(enumerate(["toxic", "obscene", "insult"]))
    BertForSequenceClassification.from_pretrained(encoder, id2label=names).save_pretrained(teacher)
    train = {
        "olid": [],
        "ktc": [Example("you like this", {"offensive": 1}), Example("home " * 99, {"risk": 0})],
    }
    distil_detoxify(train, str(teacher))
    shutil.rmtree(teacher)
    (chances,) = detoxify(["you like this"], str(teacher))
    short, long = (example.labels for example in train["ktc"])
    assert (short["offensive"], short["insult"]) == (0.5 + chances["toxic"] / 2, chances["insult"])
    assert long == {"risk": 0}


def test_narrowing_loses_nothing_when_the_dropped_units_repeat_the_kept_ones(moderator, encoder):
    network, tokenizer, _ = start_from(encoder)
    with torch.no_grad():
        for layer in (network.shared, *network.deep):
            layer.up.weight[:] = 50 * layer.up.weight[:1]
            layer.down.weight *= 20
    vocabulary = type(moderator.vocabulary)(tokenizer, moderator.vocabulary.lexicon)
    lessons = [to_lesson(Example(text), vocabulary, Random(0)) for text in made_up_posts(20)]
    batch = collate(lessons, vocabulary, torch.device("cpu"))
    narrowed = narrow(network, 8, [batch]).eval()
    before, after = (
        each.late(each.early(batch.tokens, batch.lengths)[0], batch.lengths)[0]
        for each in (network, narrowed)
    )
    assert narrowed.shared.up.out_features == 8
    assert torch.allclose(before, after, atol=0.01)


def test_training_can_go_on_from_a_bundle(bundle):
    network, _, pretrained = start_from(str(bundle))
    assert network.shape.feed_forward == 48
    assert all(weight.requires_grad for weight in network.parameters())
    assert "shared.up.weight" in pretrained
    assert "late_heads.out.weight" not in pretrained


def test_a_missing_set_is_named(tmp_path):
    with pytest.raises(ModstreamError, match=r"olid/train\.jsonl\.gz is missing"):
        gather(Corpus(tmp_path))


def test_a_training_row_that_matches_a_test_row_is_left_out(tmp_path):
    write_data(tmp_path)
    write_split(tmp_path, "other", "test", [{"text": "Seen in a test!"}])
    texts = ["@USER seen, in a TEST https://a.example/b", "not seen in a test"]
    write_split(tmp_path, "olid", "train", [{"text": text, "label_a": "NOT"} for text in texts])
    material = gather(Corpus(tmp_path, 10))
    assert [example.text for example in material.train["olid"] + material.dev["olid"]] == texts[1:]


def test_a_gold_edit_that_writes_a_slur_is_not_learned():
    example = lexnorm.to_example({"input": ["u", "tardd"], "output": ["you", "retard"]})
    assert example.edits == [{"start": 0, "end": 1, "to": "you"}]


def test_a_disguised_copy_knows_the_edits_that_undo_it(moderator):
    rng = Random(0)
    texts = made_up_posts(200)
    copies = [disguised(Example(text), moderator.vocabulary.lexicon, rng) for text in texts]
    assert [apply_edits(copy.text, copy.edits) for copy in copies] == texts
    assert sum(copy.text != text for copy, text in zip(copies, texts, strict=True)) > 150


def test_the_disguises_that_evaluation_uses_are_not_trained_on():
    assert not set(HELD_OUT) & set(TRAINED)


def test_the_network_starts_as_the_pretrained_encoder(encoder):
    network, _, _ = start_from(encoder)
    tokens, lengths = torch.randint(5, 50, (2, 7, ROW)), torch.tensor([7, 7])
    ours = network.late(network.early(tokens, lengths)[0], lengths)[0]
    theirs = BertModel.from_pretrained(encoder)(tokens[:, :, 0]).last_hidden_state
    assert torch.allclose(ours, theirs, atol=1e-5)


def test_a_step_down_the_adversarys_gradient_makes_the_shared_layer_fool_it(moderator, encoder):
    network, tokenizer, _ = start_from(encoder)
    vocabulary = type(moderator.vocabulary)(tokenizer, moderator.vocabulary.lexicon)
    lesson = to_lesson(Example("you like this garden", {"risk": 0}), vocabulary, Random(0))
    batch = collate([lesson], vocabulary, torch.device("cpu"))
    objective = Objective(network).eval()

    def after_a_step_of(part):
        objective.zero_grad()
        before = objective(batch)["adversary"]
        before.backward()
        torch.optim.SGD(part.parameters(), lr=1).step()
        return objective(batch)["adversary"] - before

    assert after_a_step_of(network.shared) > 0 > after_a_step_of(objective.discriminator)


def test_reversal_leaves_features_as_they_are():
    features = torch.randn(3)
    assert torch.equal(reverse_gradient(features), features)


def test_orthogonality_is_the_squared_frobenius_norm_of_the_product():
    shared, private = torch.randn(9, 4), torch.randn(9, 3)
    assert torch.isclose(orthogonality(shared, private), torch.linalg.norm(private.T @ shared) ** 2)


def test_only_labelled_scores_get_a_gradient():
    targets = torch.tensor(Example("", {"risk": 1, "aggression": "covert"}).targets())[None]
    logits = torch.zeros_like(targets, requires_grad=True)
    head_loss(logits, targets).backward()
    assert torch.equal(logits.grad != 0, ~targets.isnan())
    assert logits.grad.count_nonzero() == 4


class Line(torch.nn.Linear):
    def forward(self, step):
        return {"error": (super().forward(torch.randn(4, 2)) - step).square().mean()}


def fit_line(checkpoint, plan="plan", stop_at=None):
    taken = []

    def to_batch(step):
        if step == stop_at:
            raise KeyboardInterrupt
        taken.append(step)
        return step

    torch.manual_seed(0)
    line = Line(2, 1)
    fitting.fit(
        line, [torch.optim.Adam(line.parameters(), 0.1)], range(20), to_batch, checkpoint, plan, every=0
    )
    return line.weight.tolist(), taken


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    unbroken, _ = fit_line(tmp_path / "unbroken.pt")
    with pytest.raises(KeyboardInterrupt):
        fit_line(tmp_path / "broken.pt", stop_at=12)
    assert fit_line(tmp_path / "broken.pt") == (unbroken, list(range(12, 20)))


def test_another_runs_checkpoint_is_refused(tmp_path):
    fit_line(tmp_path / "checkpoint.pt")
    with pytest.raises(ModstreamError, match="other data or options"):
        fit_line(tmp_path / "checkpoint.pt", plan="other")
