from kafka.admin import ConfigResource

from stream.feedback import read_feedback
from stream.kafka import admin
from stream.releases import promote, roll_back
from stream.shelf import Shelf
from tests import tools
from tests.bundles import variant
from tests.worker.rig import until

FEEDBACK = "/v1/feedback"
VERDICT = {"post_id": 42, "text": "u 1d10t", "moderator": "m7", "labels": {"flagged": True}}


def test_a_verdict_is_on_its_topic_once_answered_and_a_bad_one_never(connected, kafka):
    topic = connected.settings.feedback_topic
    before = len(tools.read(kafka, topic))
    bad = {
        "labels: may hold only": VERDICT | {"labels": {"flaged": True}},
        "moderator: Field required": {"post_id": 42, "text": "hi", "labels": {"flagged": True}},
        "post_id: Field required": {"erase": "author", "hash": "0" * 64, "at": "2027-01-02T12:00:00Z"},
        "not a JSON object": [VERDICT],
    }
    for message, body in bad.items():
        answer = connected.ask(FEEDBACK, body)
        assert answer.status == 400 and answer.message.startswith(message)
    # Each of these characters takes six bytes in the record.
    swollen = b'{"post_id": 1, "moderator": 1, "text": "%b", "normalized": "%b"}' % ((b"\1" * 90_000,) * 2)
    assert connected.ask(FEEDBACK, swollen).status == 413

    answer = connected.ask(FEEDBACK, VERDICT)
    (record,) = tools.read(kafka, topic)[before:]
    assert (answer.status, record.key) == (202, b"42")
    assert read_feedback(record.value) == read_feedback(answer.body) == read_feedback(VERDICT)


def test_a_verdict_that_kafka_refuses_gets_503_and_the_next_goes_through(connected, kafka):

    def limit(size):
        resource = ConfigResource(
            "topic", connected.settings.feedback_topic, {"max.message.bytes": str(size)}
        )
        with admin(connected.settings) as client:
            client.alter_configs([resource])

    long = VERDICT | {"text": "a" * 5000}
    limit(1000)
    answer = until(
        lambda: (answer := connected.ask(FEEDBACK, long)).status != 202 and answer, "it is refused"
    )
    assert answer.status == 503 and connected.settings.feedback_topic in answer.message
    limit(1_048_588)
    until(lambda: connected.ask(FEEDBACK, long).status == 202, "it is taken again")


def test_without_kafka_feedback_is_refused_with_the_setting_to_give(server):
    answer = server.ask(FEEDBACK, VERDICT)
    assert answer.status == 404 and "kafka_bootstrap" in answer.message


def test_it_follows_a_release_and_its_rollback(connected, kafka, tmp_path):
    def model():
        return connected.ask("/v1/moderate", {"text": "hello"}).body["model"]

    shipped = model()
    shelf = Shelf.from_settings(connected.settings)
    version = shelf.put(variant(tmp_path / "bundle", 1.0))
    promote(connected.settings, shelf, version)
    until(lambda: model() == version, "the release serves")
    roll_back(connected.settings, shelf)
    until(lambda: model() == shipped, "the shipped model serves again")
    assert version != shipped
