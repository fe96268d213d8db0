from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given

from models.heads import COLUMNS, RISK, worst
from models.verdict import MAX_CHARACTERS, apply_edits
from tests.model.texts import awkward_text, made_up_posts, quick

HARMLESS = "The recipe calls for two cups of flour, and the dough should rest for an hour. "


def test_leetspeak_is_normalized_flagged_and_marked(moderator):
    text = "shut up, you 1d10t"
    (verdict,) = moderator.moderate([text])
    assert apply_edits(text, verdict["edits"]) == "shut up, you idiot"
    assert verdict["scores"]["risk"] >= 0.5
    assert verdict["spans"][-1]["end"] == len(text)


def test_a_disguised_post_scores_as_its_plain_twin(moderator):
    plain, *hidden = moderator.moderate(
        [f"what a {word} you are" for word in ("moron", "m0r0n", "mоr\u200bоn")]
    )
    assert [verdict["scores"]["risk"] for verdict in hidden] == pytest.approx(
        [plain["scores"]["risk"]] * 2, abs=0.002
    )


def test_a_plainly_harmless_post_exits_early_unless_it_hides_a_word(moderator):
    plain, hidden = moderator.moderate(["what a beautiful morning", "what a b3aut1ful morning"])
    assert (plain["early_exit"], plain["spans"], hidden["early_exit"]) == (True, [], False)
    assert hidden["scores"]["risk"] < 0.5


def test_a_score_does_not_depend_on_its_batch(moderator):
    texts = made_up_posts(200)
    together = [verdict["scores"]["risk"] for verdict in moderator.moderate(texts)]
    alone = [moderator.moderate([text])[0]["scores"]["risk"] for text in texts]
    assert together == pytest.approx(alone, abs=0.002)


@pytest.mark.parametrize("before", [0, 30, 60])
def test_abuse_anywhere_in_a_long_post_counts(moderator, before):
    text = HARMLESS * before + "You are a worthless moron. " + HARMLESS * (60 - before)
    abusive, harmless = moderator.moderate([text, HARMLESS * 60])
    assert abusive["scores"]["risk"] >= 0.5 > harmless["scores"]["risk"]
    assert any("moron" in text[span["start"] : span["end"]] for span in abusive["spans"])


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("", "empty"),
        (" \u200b\n\0", "empty"),
        ("a" * (MAX_CHARACTERS + 1), "unscored"),
        ("a" * MAX_CHARACTERS, "scored"),
        ("e" + "\u0301" * 20_000, "scored"),
        ("half an emoji \ud83d", "scored"),
        ("ngl bruh dat slaps fr", "scored"),
        ("Morgen fahren wir mit dem Zug zu meiner Schwester nach Hamburg", "unsupported_language"),
        ("завтра мы поедем к сестре", "unsupported_language"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_status(moderator, text, status):
    (verdict,) = moderator.moderate([text])
    assert verdict["status"] == status
    assert ("scores" in verdict) == (status not in ("empty", "unscored"))


@quick
@given(awkward_text)
def test_edits_and_spans_are_sorted_disjoint_and_within_the_text(moderator, text):
    (verdict,) = moderator.moderate([text])
    for ranges in (verdict["edits"], verdict["spans"]):
        assert all(0 <= item["start"] < item["end"] <= len(text) for item in ranges)
        assert all(left["end"] <= right["start"] for left, right in pairwise(ranges))


@pytest.mark.parametrize("windows", [2, 20, 2000])
def test_length_lowers_a_doubtful_window_but_never_hides_a_sure_one(windows):
    def risk_with(chance):
        chances = np.full((windows, len(COLUMNS)), 0.01)
        chances[-1, RISK] = chance
        return worst(chances, len(chances))[RISK]

    assert risk_with(0.55) < 0.5 <= risk_with(0.88)


@pytest.mark.parametrize(
    ("text", "normalized"),
    [
        ("you id~iot", "you idiot"),
        ("you st🔥upid mo/ron", "you stupid moron"),
        ("s/he and/or they'll e-mail the x-ray", "s/he and/or they'll e-mail the x-ray"),
        ("my niggaa", "my niggaa"),
    ],
)
def test_a_wedge_comes_out_of_abuse_alone_and_no_reclaimed_word_is_rewritten(moderator, text, normalized):
    assert apply_edits(text, moderator.moderate([text])[0]["edits"]) == normalized


def test_posts_that_differ_only_past_the_limit_are_not_one_case(moderator):
    kind, cruel = moderator.moderate(["a " * MAX_CHARACTERS + ending for ending in ("hello", "die")])
    assert kind["content_hash"] != cruel["content_hash"]
