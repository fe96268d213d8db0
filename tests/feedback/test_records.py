import orjson
import pytest

from stream.feedback import Erasure, read_feedback, read_record
from stream.parse import Unreadable

USUAL = {"post_id": 42, "text": "secret words", "moderator": "ana", "labels": {"flagged": True}}


def test_feedback_survives_the_wire_and_is_keyed_by_its_post():
    fields = {"labels": {"aggression": "covert", "categories": {"hate": False}}, "unknown": 1}
    feedback = read_feedback(orjson.dumps(USUAL | fields | {"decided_at": "2026-05-01T10:00:00"}))
    assert read_record(feedback.encode()) == feedback
    assert feedback.labels.given() == {"aggression": "covert", "hate": False}
    assert (feedback.key(), feedback.decided_at.isoformat()) == (b"42", "2026-05-01T10:00:00+00:00")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"labels": {}}, "labels: give at least one"),
        ({"labels": {"secret": True}}, "labels: may hold only flagged,"),
        ({"labels": {"flagged": "secret"}}, "labels.flagged: "),
        ({"labels": {"target": "secret"}}, "labels.target: "),
        ({"labels": ["secret"]}, "labels: must be an object"),
        ({"text": " "}, "text: is empty"),
        ({"text": "secret" * 20_000}, "text: "),
        ({"moderator": None}, "moderator: "),
        ({"post_id": ""}, "post_id: "),
        ({"decided_at": "2999-01-01"}, "decided_at: is more than a day in the future"),
        ({"schema_version": 2}, "schema_version: "),
        ({"erase": "post", "hash": "../secret", "at": "2026-05-01T10:00:00Z"}, "hash: "),
    ],
)
def test_a_bad_record_is_refused_with_the_field_at_fault_and_none_of_its_text(change, reason):
    with pytest.raises(Unreadable) as refusal:
        read_record(orjson.dumps(USUAL | change))
    assert refusal.value.reason.startswith(reason)
    assert "secret" not in refusal.value.reason


def test_an_erasure_names_nobody_and_does_not_pass_for_feedback():
    erasure = Erasure.of("author", "somebody")
    assert read_record(erasure.encode()) == erasure
    assert b"somebody" not in erasure.encode() + erasure.key()
    with pytest.raises(Unreadable):
        read_feedback(erasure.encode())
