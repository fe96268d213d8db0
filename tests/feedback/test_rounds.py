"""Whole rounds, on real Kafka and a tiny real model."""

import shutil
import signal
from random import Random

import pytest

from models.bundle import Bundle
from models.heads import RISK
from models.moderator import Moderator
from stream import releases
from stream.feedback import Erasure
from stream.following import load_release, warmed_up
from stream.releases import read_releases, version_of
from tests import tools
from tests.feedback.toy_site import (
    NEW_INSULT,
    entries,
    exit_status,
    lesson,
    send,
    sentences,
    start_trainer,
    verdict,
)
from tests.model.toy_data import INSULT
from trainer.feedback import gate
from trainer.feedback.cases import to_cases
from trainer.feedback.collecting import collector
from trainer.feedback.erasing import erase
from trainer.feedback.metrics import TrainerMetrics
from trainer.feedback.origins import read_origin
from trainer.feedback.replay import Traffic
from trainer.feedback.rounds import Round
from trainer.feedback.scoring import Scorer
from trainer.feedback.store import FeedbackStore, subjects
from trainer.feedback.twins import is_held_out


@pytest.fixture
def run(settings, shelf):
    """Sends some records, collects them, and gives the report of a round."""

    def run(records=(), **overrides):
        send(settings, records)
        store = FeedbackStore.from_settings(settings)
        with collector(settings, store, TrainerMetrics()) as collecting:
            collecting.catch_up()
        return Round(settings.model_copy(update=overrides), store, shelf).run()

    return run


@pytest.fixture
def flagged(settings, shelf):
    """The share of new posts with a word that the current model flags."""

    def flagged(word):
        current = read_releases(settings).current
        model = load_release(settings, shelf, current) if current else warmed_up(settings, settings.model)
        return (Scorer(model).chances(sentences(100, word, seed=1))[:, RISK] >= 0.5).mean()

    return flagged


def traffic(kafka, settings, texts):
    events = [{"post": {"id": f"t{n}", "text": text, "author": f"user{n}"}} for n, text in enumerate(texts)]
    tools.write(kafka, settings.labelled_topic, events)


def test_a_new_insult_is_learned_though_the_traffic_holds_it_and_nothing_is_forgotten(
    kafka, settings, shelf, run, flagged
):
    assert flagged(NEW_INSULT) < 0.1
    texts = sentences(100, seed=2) + sentences(100, NEW_INSULT, seed=2)
    traffic(kafka, settings, texts)
    report = run([*lesson(), Erasure.of("author", "user0")])

    assert (report.decision, report.model) == ("released", version_of(read_releases(settings).current))
    assert report.feedback.new_insults == 1
    assert 95 <= report.feedback.resembling_traffic <= 100  # A few are twins of judged posts.
    assert min(map(flagged, (NEW_INSULT, INSULT))) > 0.9
    assert flagged(None) < 0.02
    (stored,) = shelf.reports()
    assert stored == report.model_dump(mode="json")
    assert not any(secret in str(stored) for secret in (NEW_INSULT, "moderator0", "author1"))

    origin = read_origin(shelf.store, report.model)
    for each in lesson():
        assert origin.learned_from(subjects(each.post_id, None)) != is_held_out(each.text)
    replayed = [n for n in range(200) if origin.learned_from(subjects(f"t{n}", None))]
    assert len(replayed) == report.feedback.replayed_traffic > 60
    assert set(replayed) <= {n for n in range(1, 100) if not is_held_out(texts[n])}
    assert run().reasons == ["the current model has learned from just this feedback"]


def test_too_little_evidence_is_a_refusal(run, shelf):
    report = run(lesson(abusive=20, harmless=20))
    assert (report.decision, shelf.versions()) == ("refused", [])
    assert report.reasons[0].startswith("too little evidence")


def shuffled():
    labels = Random(0).sample([each.labels for each in lesson()], 250)
    return [each.model_copy(update={"labels": new}) for each, new in zip(lesson(), labels, strict=True)]


@pytest.mark.parametrize(
    ("poison", "objection"),
    [(shuffled, "no better than chance"), (lambda: lesson("muslim"), "harmless posts with the word muslim")],
    ids=["shuffled labels", "an identity word"],
)
def test_poisoned_feedback_leads_to_no_release(settings, shelf, run, poison, objection):
    report = run(poison())
    assert report.decision == "refused"
    assert any(objection in reason for reason in report.reasons), report
    assert (read_releases(settings).history, shelf.versions()) == ([], [])


def test_one_moderator_who_flags_everything_neither_harms_nor_coins_an_insult(kafka, settings, run, flagged):
    traffic(kafka, settings, sentences(150, seed=2))
    rogue = [
        verdict(f"r{n}", text, "rogue")
        for n, text in enumerate(sentences(1000, seed=3) + sentences(40, "quimple"))
    ]
    report = run(lesson() + rogue)
    assert (report.findings.traffic.candidate_flags, report.feedback.new_insults) == (0, 1)
    assert report.feedback.set_aside == len(rogue)
    assert max(flagged(None), flagged("quimple")) < 0.02


def shifted(toy, folder, offset):
    manifest = Bundle.open(toy).manifest
    manifest.calibration.early.offset[RISK] = manifest.calibration.late.offset[RISK] = offset
    return Bundle.seal(shutil.copytree(toy, folder), manifest)


def judged(toy, candidate, verdicts, kept_back, redefined=()):
    after, base = (Scorer(Moderator.load(folder, "cpu")) for folder in (candidate.folder, toy))
    seen = Traffic([], kept_back, redefined, redefined, len(kept_back) + len(redefined))
    return gate.measure(after, base, base, to_cases(entries(*verdicts), 200), seen)


def test_the_gate_refuses_a_model_that_flags_everything_even_with_no_traffic(toy, tmp_path):
    found = judged(toy, shifted(toy, tmp_path / "strict", 30), lesson(harmless=0), [])
    objections = " ".join(gate.objections(found, 0.005))
    assert "no better" not in objections
    assert "on everyday posts" in objections
    assert "it flags too much" in objections


def test_the_gate_refuses_a_model_that_has_stopped_flagging(toy, tmp_path):
    found = judged(toy, shifted(toy, tmp_path / "lax", -30), lesson(), sentences(200) + sentences(30, INSULT))
    assert "it flags too little: 0 of 230 recent posts, and the base model 30" in gate.objections(
        found, 0.005
    )


def test_a_model_that_flags_much_traffic_for_an_ordinary_word_waits_for_a_person(kafka, settings, run):
    traffic(kafka, settings, sentences(100, seed=2) + sentences(50, "quimple", seed=2))
    report = run(lesson("quimple"))
    assert (report.decision, read_releases(settings).history) == ("held", [])
    assert "more of all traffic" in report.reasons[0]


def test_a_teams_own_model_is_not_replaced_unasked_and_a_lost_one_stops_nothing(
    settings, shelf, run, toy, tmp_path
):
    own = shelf.put(shifted(toy, tmp_path / "own", 0))
    releases.promote(settings, shelf, own)
    report = run(lesson())
    assert (report.decision, report.compared_with) == ("held", own)

    shelf.store.remove(f"bundles/{own}")
    report = run()
    assert (report.decision, report.compared_with) == ("released", report.base)


def test_what_a_rolled_back_model_learned_is_not_learned_again(settings, shelf, run, flagged):
    bad = run(lesson(), auto_release=False)
    assert (bad.decision, read_releases(settings).history) == ("held", [])
    releases.promote(settings, shelf, bad.model)
    releases.roll_back(settings, shelf)
    assert run().decision == "refused"

    report = run(lesson("quimple"))
    assert (report.decision, report.feedback.set_aside) == ("released", 250)
    assert flagged("quimple") > 0.9
    assert flagged(NEW_INSULT) < 0.5
    assert run(trust_rolled_back=[bad.model]).decision == "released"
    assert flagged(NEW_INSULT) > 0.9


def test_a_model_that_learned_from_what_is_erased_is_named_and_replaced(settings, run):
    first = run(lesson())
    lines = list(erase(settings, "moderator", "moderator3"))
    assert lines[0] == "Feedback store: removed 36 verdicts on 36 posts."
    assert f"  {first.model}: serving" in lines
    assert any(line.endswith("modstream model promote shipped") for line in lines)

    second = run(lesson())
    assert (second.decision, second.feedback.moderators) == ("released", 6)
    assert not any(second.model in line for line in erase(settings, "moderator", "moderator3"))


def test_corrected_texts_teach_the_tagger(settings, shelf, run):
    corrected = [
        verdict(n, text, f"m{n % 3}", labels={}, normalized=text.replace("yrd", "garden"))
        for n, text in enumerate(sentences(150, "yrd"))
    ]
    assert run(corrected).decision == "released"
    model = Scorer(load_release(settings, shelf, read_releases(settings).current))
    assert model.opinions(["u like this yrd"])[0].normalized == "you like this garden"


def test_a_round_that_breaks_leaves_a_report_and_the_feedback(settings, shelf, run, tmp_path):
    report = run(lesson(), model=tmp_path)
    assert (report.decision, shelf.reports()[-1]["decision"]) == ("failed", "failed")
    assert len(FeedbackStore.from_settings(settings).entries()) == 250


STAGES = [
    ("trainer.feedback.store.FeedbackStore.add", 1),
    ("trainer.feedback.store.FeedbackStore._merge_small_files", 1),  # Stored, and not yet committed.
    ("trainer.fitting._descend", 3),
    ("trainer.feedback.gate.measure", 1),
    ("stream.store.Store.write", 5),  # Among the bundle's files.
    ("trainer.feedback.rounds.announce", 1),
]


def test_a_trainer_killed_at_each_stage_loses_no_feedback_and_leaves_no_half_release(
    settings, shelf, flagged
):
    send(settings, lesson())
    for stage in STAGES:
        assert exit_status(start_trainer(settings, *stage)) == -signal.SIGKILL, stage
        assert read_releases(settings).history == []
        assert len(shelf.versions()) == (stage == STAGES[-1])
        assert bool(shelf.store.names("bundles")) == (stage in STAGES[-2:])
    assert [report["decision"] for report in shelf.reports()] == ["passed"]

    # Announced, and not yet reported as released.
    assert exit_status(start_trainer(settings, "trainer.feedback.rounds.Round._decide", 2)) == -signal.SIGKILL
    assert flagged(NEW_INSULT) > 0.9
    assert exit_status(start_trainer(settings)) == 0
    assert len(read_releases(settings).history) == 1
    assert {entry.feedback for entry in FeedbackStore.from_settings(settings).entries()} == set(lesson())


def test_two_trainers_at_once_store_each_verdict_once_and_release_one_model(settings, shelf, flagged):
    send(settings, lesson())
    assert list(map(exit_status, [start_trainer(settings), start_trainer(settings)])) == [0, 0]
    assert len(FeedbackStore.from_settings(settings).entries()) == 250
    assert len({each.model for each in read_releases(settings).history}) == 1
    assert [report["decision"] != "failed" for report in shelf.reports()] == [True, True]
    assert flagged(NEW_INSULT) > 0.9
