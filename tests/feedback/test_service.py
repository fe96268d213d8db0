"""The commands, as an operator runs them."""

import os
import shutil

from stream.outputs import read_dead_letter
from stream.releases import read_releases
from tests import tools
from tests.feedback.toy_site import lesson, send, verdict
from tests.worker.rig import Worker, until
from trainer.feedback.collecting import collector
from trainer.feedback.erasing import erase
from trainer.feedback.metrics import TrainerMetrics
from trainer.feedback.store import FeedbackStore


def collected(settings):
    store = FeedbackStore.from_settings(settings)
    with collector(settings, store, TrainerMetrics()) as collecting:
        collecting.catch_up()
    return {entry.feedback.post_id for entry in store.entries()}


def test_the_trainer_collects_and_retrains_when_there_is_enough(kafka, settings, tmp_path):
    trainer = Worker([*tools.MODSTREAM, "trainer", "--model", settings.model], os.environ, tmp_path / "log")
    try:
        trainer.ready()
        bad = b'{"post_id": 1, "text": "secret words", "moderator": "ana", "labels": {"flaged": true}}'
        tools.write(kafka, settings.feedback_topic, [bad, None])
        send(settings, lesson()[:199])
        until(lambda: trainer.metric("modstream_trainer_new_verdicts") == 199, "all is stored")
        assert trainer.metric("modstream_trainer_rounds_total") == 0

        send(settings, lesson())
        until(lambda: trainer.metric("modstream_trainer_rounds_total"), "a round has ended")
        assert trainer.logged("round ended")[0]["model"] == read_releases(settings).current.model
        errors = [
            trainer.metric("modstream_trainer_held_out_error", model=m) for m in ("candidate", "current")
        ]
        assert errors[0] < errors[1]
        until(lambda: trainer.metric("modstream_trainer_verdicts") == 250, "all is stored")
        counts = [trainer.metric("modstream_trainer_feedback_total", outcome=o) for o in ("ignored", "dead")]
        assert counts == [199, 1]
        assert trainer.stop() == 0
    finally:
        trainer.kill()
    assert all(line.startswith("{") and "secret" not in line for line in trainer.lines())
    (letter,) = tools.read(kafka, settings.dead_topic)
    reason, source = read_dead_letter(letter.headers)
    assert (letter.value, source["topic"]) == (bad, settings.feedback_topic)
    assert reason.startswith("feedback: labels: may hold only")


def test_erase_reaches_a_store_elsewhere_and_a_new_store_reads_the_whole_topic(settings, tmp_path):
    send(settings, [verdict("gone", author="a9"), verdict("kept", author="b2")])
    elsewhere = settings.model_copy(update={"feedback_store": str(tmp_path / "elsewhere")})
    assert collected(settings) == collected(elsewhere) == {"gone", "kept"}

    said = tools.succeeds("erase", "--author", "a9")
    assert "removed 1 verdict on 1 post" in said
    assert "Models that learned from it: none" in said
    send(settings, [verdict("gone", author="a9")])
    assert collected(elsewhere) == collected(settings) == {"kept"}


def test_a_store_that_is_restored_from_a_backup_reads_what_came_since(settings, tmp_path):
    send(settings, [verdict("old")])
    collected(settings)
    backup = shutil.copytree(settings.model_store, tmp_path / "backup")
    send(settings, [verdict("new")])
    collected(settings)
    assert collected(settings.model_copy(update={"feedback_store": str(backup)})) == {"old", "new"}


def test_erase_does_not_vouch_for_a_store_that_is_not_here(settings):
    said = " ".join(erase(settings, "post", "1"))
    assert "No feedback store is here" in said
    assert "Models that learned" not in said


def test_erase_takes_one_subject():
    assert "give one of" in tools.fails("erase", "--post", "1", "--author", "2")
