import numpy as np
import pytest
from scipy.stats import beta
from sklearn.metrics import precision_score, recall_score, roc_auc_score, roc_curve

from trainer.labelled.calibration import reliability
from trainer.labelled.curve import Curve
from trainer.labelled.findings import Findings, Questions
from trainer.labelled.ranking import auc
from trainer.labelled.sample import Row, Sample, Scored

# A calibrated model, with many ties.
random = np.random.default_rng(1)
RISK = random.beta(0.4, 0.9, 10_000).round(2)
ABUSIVE = random.random(len(RISK)) < RISK
CURVE = Curve(ABUSIVE, RISK)


def sections(abusive, *risks):
    rows = [Row(n, {"id": str(n), "text": f"post {n}"}, label) for n, label in enumerate(abusive)]
    scored = [Scored("a-model", risk, np.ones(len(risk), bool), risk >= 0.5) for risk in risks]
    findings = Findings(Sample("a.csv", rows), scored, Questions(0.9, 0.05, None, 2))
    return {section.title: section for section in findings.sections}


@pytest.mark.parametrize("threshold", [0, 0.3, 0.57, 0.9])
def test_precision_and_recall_agree_with_scikit_learn(threshold):
    place = CURVE.place(threshold)
    assert CURVE.precision().value[place] == pytest.approx(precision_score(ABUSIVE, threshold <= RISK))
    assert CURVE.recall.value[place] == pytest.approx(recall_score(ABUSIVE, threshold <= RISK))


def test_auc_and_recall_at_a_false_rate_agree_with_scikit_learn():
    assert auc(ABUSIVE, RISK) == pytest.approx(roc_auc_score(ABUSIVE, RISK))
    false_rates, recalls, _ = roc_curve(ABUSIVE, RISK, drop_intermediate=False)
    for rate in (0.01, 0.001):
        threshold, recall = CURVE.recall_at(rate)
        assert recall.low < recall.value == pytest.approx(recalls[false_rates <= rate].max())
        assert (RISK[~ABUSIVE] >= threshold).mean() <= rate


def test_the_interval_of_a_share_is_jeffreys():
    curve = Curve(np.ones(50, bool), np.repeat([0.9, 0.1], [40, 10]))
    _, low, high = (end[curve.place(0.5)] for end in curve.recall)
    assert [low, high] == pytest.approx(beta.ppf([0.025, 0.975], 40.5, 10.5), abs=0.015)


def test_precision_at_a_stated_share_is_that_of_such_traffic():
    curve = Curve(np.repeat([True, False], 1000), np.repeat([0.9, 0.1, 0.9, 0.1], [800, 200, 100, 900]))
    assert curve.precision(0.01).value[curve.place(0.5)] == pytest.approx(8 / (8 + 99))
    assert curve.queue(0.01).value[curve.place(0.5)] == pytest.approx(0.107)


def test_no_false_flag_in_a_small_file_is_not_perfect_precision_in_traffic():
    curve = Curve(np.repeat([True, False], 100), np.repeat([0.9, 0.1], 100))
    assert curve.for_precision(0.9) is not None
    assert curve.for_precision(0.9, share=0.01) is None


def test_suggested_thresholds_are_the_lowest_that_do_what_was_asked():
    threshold = CURVE.thresholds[CURVE.for_precision(0.8)]
    assert ABUSIVE[threshold <= RISK].mean() >= 0.8 > ABUSIVE[threshold - 0.015 <= RISK].mean()
    threshold = CURVE.thresholds[CURVE.for_budget(0.05)]
    assert (threshold <= RISK).mean() <= 0.05 < (threshold - 0.015 <= RISK).mean()


def test_calibration_error_tells_an_honest_model_from_a_timid_one():
    honest = reliability(ABUSIVE, RISK)
    assert honest.error < 2 * honest.error_by_chance < 0.03
    assert reliability(ABUSIVE, RISK / 2).error == pytest.approx(RISK.mean() / 2, abs=0.02)


@pytest.mark.parametrize("abusive", [[True], [False], [True, False] * 5])
def test_a_tiny_file_gives_counts_and_no_percentages(abusive):
    found = sections(abusive, np.where(abusive, 0.9, 0.1))
    for title in ("Quality", "Thresholds to choose", "By threshold"):
        assert all(not cell or cell.startswith("too few") for row in found[title].rows for cell in row[1:])


def test_a_file_with_no_harmless_post_gives_recall_but_no_precision():
    _, recall, _, precision, _ = sections([True] * 300, RISK[:300])["By threshold"].rows[0]
    assert "%" in recall
    assert precision.startswith("too few")


def test_the_worst_mistakes_come_first():
    found = sections([False] * 3 + [True] * 3, np.array([0.6, 0.99, 0.7, 0.4, 0.9, 0.01]))
    assert [row[-1] for row in found["Harmless posts flagged"].rows] == ["post 1", "post 2"]
    assert [row[-1] for row in found["Abusive posts missed"].rows] == ["post 5", "post 3"]


def test_a_comparison_names_a_winner_only_when_it_is_clear():
    abusive, risk = ABUSIVE[:300], RISK[:300]
    assert sections(abusive, risk[::-1], risk)["A or B"].notes[0].startswith("B ranks")
    assert sections(abusive, risk, risk.round(1))["A or B"].notes[0].startswith("Neither")


def test_reversed_labels_are_pointed_out():
    assert "reversed" in " ".join(sections(~ABUSIVE[:300], RISK[:300])["a.csv"].notes)
