import orjson

from models.moderator import Moderator
from stream.labeller import Labeller
from stream.memo import ENTRY_BYTES, Memo
from stream.settings import load_settings
from tests.bundles import variant
from tests.samples import verdict
from tests.test_labeller import TEXTS, posts, timeless


def test_a_full_memo_forgets_what_was_used_longest_ago():
    memo = Memo(3 * (ENTRY_BYTES + len(orjson.dumps(verdict()))))
    memo.write("model", dict.fromkeys("abc", verdict()))
    memo.write("model", {"c": verdict()})
    assert memo.read("model", ["a"]) == {"a": verdict()}
    memo.write("model", {"d": verdict()})
    assert list(memo.read("model", "abcd")) == ["a", "c", "d"]


def test_without_redis_a_repeat_skips_the_model_until_the_model_changes(tmp_path):
    labeller = Labeller.from_settings(load_settings(device="cpu"))
    first, again = (labeller.label(posts(TEXTS)) for _ in "12")
    assert (first.scored, again.scored) == (len(TEXTS), 0)
    assert timeless(first) == timeless(again)
    labeller.moderator = Moderator.load(variant(tmp_path / "model", 1).folder, "cpu")
    assert labeller.label(posts(TEXTS)).scored == len(TEXTS)
