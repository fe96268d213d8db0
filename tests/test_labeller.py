import pytest
from structlog.testing import capture_logs

from models.moderator import Moderator
from models.verdict import MAX_CHARACTERS, apply_edits
from stream.cache import Cache
from stream.events import encode, event_adapter
from stream.labeller import HARMLESS_POST, Labeller, ModelBroken
from stream.policy import PolicyFile
from stream.settings import CacheSettings

TEXTS = ["what a lovely day", "shut up, you 1d10t", "", "ich habe heute leider keine Zeit für dich", "a\0b"]


@pytest.fixture(scope="module")
def moderator():
    return Moderator.load(None, "cpu", 1)


class Faulty:
    """The real model, but for the batches that `fails` picks."""

    def __init__(self, moderator, fails, error=RuntimeError):
        self.version, self.engine_name = moderator.version, moderator.engine_name
        self._moderator, self._fails, self._error = moderator, fails, error

    def moderate(self, texts):
        if self._fails(texts):
            raise self._error(f"failed on {texts}")
        return self._moderator.moderate(texts)


@pytest.fixture
def cache(redis_server):
    return Cache(CacheSettings(redis_url=redis_server.url, redis_timeout=5))


@pytest.fixture
def policy_path(tmp_path):
    (path := tmp_path / "policy.toml").write_text("review.risk = 0.5")
    return path


def posts(texts):
    return [{"id": str(number), "text": text} for number, text in enumerate(texts)]


def timeless(labelled):
    return [event | {"scored_at": ""} for event in labelled.events]


def test_each_post_gets_a_valid_event_with_what_the_model_says(moderator):
    sources = [{"topic": "posts.raw", "partition": 0, "offset": offset} for offset in range(len(TEXTS))]
    events = Labeller(moderator, PolicyFile(None)).label(posts(TEXTS), sources).events
    for event, post, source, verdict in zip(
        events, posts(TEXTS), sources, moderator.moderate(TEXTS), strict=True
    ):
        assert event_adapter().validate_json(encode(event), strict=True) == event
        assert (event["post"], event["source"], event["status"]) == (post, source, verdict["status"])
        assert verdict.get("scores", {}).items() <= event.items()
        assert event["normalized"] == apply_edits(post["text"], verdict["edits"])
        assert (event["decision"] == "review") == (event.get("risk", 0) >= 0.5)


def test_event_id_repeats_only_for_the_same_post_model_and_policy(moderator, policy_path):
    def event_id(identifier, text, model=moderator):
        labeller = Labeller(model, PolicyFile(policy_path))
        return labeller.label([{"id": identifier, "text": text}]).events[0]["event_id"]

    newer = Faulty(moderator, lambda texts: False)
    newer.version += "-newer"
    ids = [event_id("12", "a"), event_id("2", "a1"), event_id("13", "a"), event_id("12", "b")]
    assert event_id("12", "a") == ids[0]
    ids.append(event_id("12", "a", newer))
    policy_path.write_text("review.risk = 0.6")
    ids.append(event_id("12", "a"))
    assert len(set(ids)) == len(ids)


def test_copies_in_a_batch_are_scored_once(moderator):
    labelled = Labeller(moderator, PolicyFile(None)).label(posts(["buy now"] * 50))
    assert labelled.scored == 1
    assert len({event["event_id"] for event in labelled.events}) == 50


def test_the_cache_gives_the_same_events_and_losing_it_changes_nothing(moderator, cache, redis_server):
    labeller = Labeller(moderator, PolicyFile(None), cache)
    cold, hot = labeller.label(posts(TEXTS)), labeller.label(posts(TEXTS))
    redis_server.kill()
    lost = labeller.label(posts(TEXTS))
    assert [labelled.cache_hits for labelled in (cold, hot, lost)] == [0, len(TEXTS), 0]
    assert hot.scored == 0
    assert timeless(cold) == timeless(hot) == timeless(lost)


def test_a_new_policy_applies_to_cached_posts_without_a_restart(moderator, cache, policy_path):
    labeller = Labeller(moderator, PolicyFile(policy_path), cache)
    before = labeller.label(posts(["a lovely day"])).events[0]
    policy_path.write_text("terms.block = ['lovely']")
    after = labeller.label(posts(["a lovely day"]))
    assert (after.cache_hits, after.events[0]["decision"]) == (1, "block")
    assert after.events[0]["policy"] != before["policy"]


@pytest.mark.parametrize("error", [RuntimeError, BaseException])
def test_a_post_that_breaks_the_model_goes_to_review_alone_and_is_not_cached(moderator, cache, error):
    texts = [*TEXTS[:2], "poison", *TEXTS[2:]]
    with capture_logs() as logs:
        broken = Labeller(Faulty(moderator, lambda texts: "poison" in texts, error), PolicyFile(None), cache)
        labelled = broken.label(posts(texts))
    assert [event["status"] == "unscored" for event in labelled.events] == [
        text == "poison" for text in texts
    ]
    assert (labelled.events[2]["decision"], labelled.failures) == ("review", 1)
    assert "poison" not in str(logs)
    assert (
        Labeller(moderator, PolicyFile(None), cache).label(posts(["poison"])).events[0]["status"]
        != "unscored"
    )


def test_a_batch_too_large_for_memory_is_split(moderator):
    labelled = Labeller(Faulty(moderator, lambda texts: len(texts) > 2), PolicyFile(None)).label(posts(TEXTS))
    assert labelled.failures == 0
    assert [event["status"] for event in labelled.events] == [v["status"] for v in moderator.moderate(TEXTS)]


def test_a_model_that_fails_on_a_harmless_post_stops_the_labelling(moderator):
    with pytest.raises(ModelBroken) as caught:
        Labeller(Faulty(moderator, lambda texts: True), PolicyFile(None)).label(posts(TEXTS))
    assert HARMLESS_POST not in str(caught.value)


def test_an_overlong_post_goes_to_review(moderator):
    (event,) = Labeller(moderator, PolicyFile(None)).label(posts(["a" * (MAX_CHARACTERS + 1)])).events
    assert (event["status"], event["decision"]) == ("unscored", "review")


def test_an_allowed_term_excuses_itself_and_not_the_rest_of_the_post(moderator, policy_path):
    texts = ["the stupid idiot song is out today", "the song is out today"]
    with_term, without = (verdict["scores"]["risk"] for verdict in moderator.moderate(texts))
    assert with_term > without
    threshold = (with_term + without) / 2
    policy_path.write_text(
        f"review.risk = {threshold}\nterms.allow = ['stupid idiot']\nterms.block = ['zorb']"
    )
    labeller = Labeller(moderator, PolicyFile(policy_path))
    excused, not_excused = labeller.label(posts([texts[0], texts[0] + ", zorb"])).events
    assert (excused["decision"], excused["risk"]) == ("allow", pytest.approx(with_term, abs=0.002))
    assert excused["reasons"] == [{"rule": "allowed_term", "value": "stupid idiot"}]
    assert not_excused["decision"] == "block"


def test_an_allowed_phrase_excuses_a_flagged_term_within_it(moderator, policy_path):
    policy_path.write_text("review.risk = 1\nterms.review = ['zorb']\nterms.allow = ['zorb ball']")
    events = Labeller(moderator, PolicyFile(policy_path)).label(posts(["zorb ball", "zorb ball zorb"])).events
    assert [event["decision"] for event in events] == ["allow", "review"]
