import pytest
from sklearn.metrics import f1_score

from tests.model.toy_data import write_split
from trainer import measures
from trainer.corpus import Corpus, key
from trainer.papers.aligning import UNKNOWN, align
from trainer.papers.options import JointOptions
from trainer.papers.pairs import Pair, gather, split, writable
from trainer.papers.tasks import examples


@pytest.mark.parametrize(
    ("post", "generated", "expected"),
    [
        ("U r Here", "you are here", "you|are|Here"),
        ("u lol ppl", "you laughing out loud people", "you|laughing out loud|people"),
        ("ppl @ann idk", "people ? i don't know", "people|@ann|i don't know"),
        ("so very here", "so here", "so||here"),
        ("so here", "", "|"),
    ],
)
def test_a_generated_sentence_is_shared_out_among_the_posts_words(post, generated, expected):
    symbols = [UNKNOWN if word == "?" else word for word in generated.split()]
    assert "|".join(align(tuple(post.split()), symbols, {"so", "very", "here"})) == expected


def test_normalization_is_scored_as_the_shared_task_does():
    right, missed, needless = ("U", "you", "You"), ("r", "are", "r"), ("so", "so", "to")
    uncounted = [("Hi", "hi", "HI"), ("ve", "", "")]
    assert measures.normalization_f1([[right, missed, missed], [needless, *uncounted]]).value == 40


@pytest.mark.parametrize("averaging", ["macro", "weighted"])
@pytest.mark.parametrize("weights", [None, [1, 3, 1, 0.5, 2]])
def test_f1_is_scikit_learns(averaging, weights):
    truth, found = list("aabbc"), list("abbdb")
    expected = 100 * f1_score(truth, found, average=averaging, sample_weight=weights)
    assert measures.f1(truth, found, averaging, weights).value == pytest.approx(expected)


def test_the_dictionary_makes_more_pairs_and_yields_to_the_corpus(data):
    posts = [("U", "walk", "2day"), ("walk", "home")]
    plain, held = gather(Corpus(data), JointOptions(augment=False), posts)
    assert gather(Corpus(data), JointOptions(), posts) == (
        [*plain, Pair(posts[0], ("you", "walk", "today"))],
        held,
    )
    half, same = gather(Corpus(data), JointOptions(augment=False, normalization_share=0.5), posts)
    assert (half, same) == (plain[: (len(plain) + 1) // 2], held)


def test_the_decoder_has_no_slur_to_write():
    assert writable([Pair(("tardd", "u"), ("retard", "you"))] * 9) == ["you"]


def test_no_test_row_is_trained_or_chosen_on(tmp_path):
    rows = [{"text": f"post {number}", "label_a": "NOT"} for number in range(30)]
    write_split(tmp_path, "olid", "train", rows)
    write_split(tmp_path, "other", "test", [{"text": "@ann POST 7!"}])
    train, dev = examples(Corpus(tmp_path), "a")
    assert len(dev) == 3
    assert sorted(key(post.text) for post in train + dev) == sorted(f"post{n}" for n in range(30) if n != 7)


def test_an_html_entity_is_read_as_its_character():
    assert split("you &amp; me &gt; @ann&#128514;") == ("you", "&", "me", ">", "@ann", "😂")
