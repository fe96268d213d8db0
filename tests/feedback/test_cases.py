from random import Random

import numpy as np
import pytest

from models.heads import AGGRESSION, COLUMNS, RISK
from models.moderator import Moderator
from models.verdict import apply_edits
from tests.feedback.toy_site import entries, lesson, sentences, verdict
from trainer.feedback.cases import sample, to_cases
from trainer.feedback.corrections import edits_between
from trainer.feedback.news import find_news
from trainer.feedback.outliers import flag_everything
from trainer.feedback.scoring import Scorer
from trainer.feedback.twins import is_held_out, twin_key


def cases_of(*verdicts, limit=200):
    return to_cases(entries(*verdicts), limit)


def test_disagreement_is_a_soft_label_and_what_nobody_judged_stays_open():
    (case,) = cases_of(
        verdict(moderator="a", labels={"flagged": True, "aggression": "overt"}),
        verdict(moderator="b", labels={"flagged": True, "aggression": "covert"}),
        verdict(moderator="c", flagged=False),
        verdict(moderator="d", withdrawn=True),
    )
    assert case.targets[RISK] == pytest.approx(2 / 3)
    assert case.targets[AGGRESSION].tolist() == [0, 0.5, 0.5]
    assert np.isnan(case.targets[COLUMNS.index("hate")])
    assert case.weight == 1


def test_an_appeal_overrides_earlier_and_later_verdicts():
    (case,) = cases_of(
        verdict(moderator="a"), verdict(moderator="b", flagged=False, appeal=True), verdict(moderator="c")
    )
    assert case.targets[RISK] == 0


def test_no_moderator_among_several_has_more_than_a_third_of_the_say():
    rogue = [verdict(f"r{n}", text, "rogue") for n, text in enumerate(sentences(3000, "garden"))]
    cases = cases_of(*lesson(abusive=200, harmless=300), *rogue)
    theirs = sum(case.weight for case in cases if "rogue" in case.flagged_by)
    assert theirs / sum(case.weight for case in cases) == pytest.approx(1 / 3)
    assert sum(case.weight for case in cases_of(*rogue)) > 2500


@pytest.mark.parametrize(
    ("wave", "most"), [("BUY ch34p pills now @user{}", 3), ("buy cheap pills right now x{}y", 10)]
)
def test_a_wave_of_near_copies_counts_for_a_few_posts(wave, most):
    cases = cases_of(*(verdict(n, wave.format(n), f"m{n % 7}") for n in range(500)))
    assert 1 <= sum(case.weight for case in cases) <= most + 1e-6


@pytest.mark.parametrize(
    "twin",
    [
        "YOU  are a stupid idiot!!",
        "you are a 5tup1d 1d10t",
        "you are a st*pid i d i o t",
        "yоu аre a stuuupid idiot",
        "@sam you are a stupid idiot https://example.com/x",
    ],
)
def test_a_disguised_twin_falls_on_the_same_side(twin):
    assert twin_key(twin) == twin_key("you are a stupid idiot") != twin_key("you are a splendid poet")


def test_about_a_fifth_is_held_out():
    assert 0.17 < np.mean([is_held_out(text) for text in sentences(3000)]) < 0.23


def test_a_sample_keeps_the_newest_and_some_of_the_old():
    cases = cases_of(*lesson(abusive=200, harmless=300))
    drawn = sample(cases, 100, Random(0))
    newest = sorted(cases, key=lambda case: -case.stored_at)
    assert len(set(drawn)) == 100
    assert set(newest[:50]) <= set(drawn)
    assert set(newest[250:]) & set(drawn)


def test_long_posts_take_more_room_in_a_sample():
    cases = cases_of(*(verdict(n, f"{text} " * 300) for n, text in enumerate(sentences(50))))
    assert 0 < sum(len(case.text) for case in sample(cases, 200, Random(0))) <= 200 * 500


@pytest.mark.parametrize(("second_flags", "insults"), [(False, set()), (True, {"quimple"})])
def test_a_new_insult_takes_two_moderators_who_flag_it(toy, second_flags, insults):
    first, *rest = sentences(30, "quimple")
    cases = cases_of(
        verdict("x", first, "ben", second_flags), *(verdict(n, text) for n, text in enumerate(rest))
    )
    assert find_news(cases, Scorer(Moderator.load(toy, "cpu"))).insults == insults


def test_a_correction_gives_the_words_that_changed():
    text = "Idk, u r gr8 (rly)"
    edits = edits_between(text, "I don't know, U are great (really)")
    assert apply_edits(text, edits) == "I don't know, u are great (really)"
    assert len(edits) == 4
    assert edits_between(text, text.upper() + "!") == []


def test_whoever_reports_only_a_new_insult_is_not_taken_for_one_who_flags_everything(toy):
    keen = [verdict(f"k{n}", text, "keen") for n, text in enumerate(sentences(60, "zorvath", seed=1))]
    rogue = [verdict(f"r{n}", text, "rogue") for n, text in enumerate(sentences(60, seed=2))]
    base = Scorer(Moderator.load(toy, "cpu"))
    assert flag_everything(cases_of(*lesson(), *keen, *rogue), base) == {"rogue"}
    assert flag_everything(cases_of(*rogue), base) == set()
