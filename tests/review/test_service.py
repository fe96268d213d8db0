"""`modstream review` as a process, on a real broker."""

from kafka import TopicPartition
from kafka.admin import ConfigResource

from stream import kafka
from stream.feedback import Erasure, feedback_sender
from stream.review.intake import MAX_SAMPLES
from stream.review.store import store_path
from stream.topics import create_topics
from tests import tools
from tests.review.page import allowed, event, text_of
from tests.worker.rig import until

TOKEN = "0123456789abcdef"


def test_a_kill_loses_no_post_and_a_topic_made_again_is_read_whole(pipeline):
    events = [event("one", risk=0.99), event("two", risk=0.8), event("three", risk=0.7)]
    pipeline.write("flagged", [b"{broken", None, *events, *events])
    page = pipeline.start()
    page.until_waiting(3)
    assert text_of(page.step("abusive", page.step())) == "two"
    page.kill()

    # As `make up` does each time. The old offsets would fit the new topic, and pass over its start.
    topic = pipeline.settings.flagged_topic
    with kafka.admin(pipeline.settings) as admin:
        admin.delete_topics([topic])
    until(lambda: create_topics(pipeline.settings, partitions=3), "the topic is made again")
    pipeline.write("flagged", [event("four", risk=0.6), *events * 4])
    page = pipeline.start()
    page.until_waiting(3)
    state = page.step("undo", page.step())
    for text in ("one", "two", "three", "four"):
        assert text_of(state) == text
        state = page.step("fine", state)
    assert (state["case"], state["waiting"]) == (None, 0)
    assert [(each.text, each.labels.flagged) for each in pipeline.feedback()] == [
        *[("one", True), ("one", None)],
        *[(text, False) for text in ("one", "two", "three", "four")],
    ]
    assert page.stop() == 0
    assert not any("three" in each.log.read_text() for each in pipeline.pages)


def test_a_full_queue_leaves_posts_in_kafka_and_reports_those_that_retention_took(pipeline):
    pipeline.write("flagged", [event(f"{number} {'fool ' * 4000}", str(number)) for number in range(60)], 0)
    page = pipeline.start(review_megabytes=1)
    until(lambda: page.metric("modstream_review_full") and page.step()["held_back"], "the queue is full")
    assert page.stop() == 0
    page = pipeline.start(review_megabytes=1)
    state = until(lambda: (state := page.step())["held_back"] and state, "the rest is counted")
    assert state["waiting"] + state["held_back"] == 60
    page.kill()

    with kafka.admin(pipeline.settings) as admin:
        admin.delete_records({TopicPartition(pipeline.settings.flagged_topic, 0): state["waiting"] + 2})
    page = pipeline.start()
    page.until_waiting(58)
    assert page.metric("modstream_review_deleted_unread_total") == 2


def test_a_case_stays_open_until_kafka_has_its_verdict(pipeline):
    def limit_feedback(size):
        topic = ConfigResource("topic", pipeline.settings.feedback_topic, {"max.message.bytes": str(size)})
        with kafka.admin(pipeline.settings) as admin:
            admin.alter_configs([topic])

    limit_feedback(100)
    pipeline.write("flagged", [event("you fool")])
    page = pipeline.start()
    page.until_waiting(1)
    verdict = {"do": "abusive", "moderator": "mod-1", "post": page.step()["case"]["post"]}
    assert page.post(verdict)[0] == 503
    assert (text_of(page.step()), page.metric("modstream_review_send_failures_total")) == ("you fool", 1)
    limit_feedback(100_000)
    until(lambda: page.post(verdict)[0] == 200, "the verdict is taken")
    assert (page.step()["case"], len(pipeline.feedback())) == (None, 1)


def test_an_order_to_erase_holds_for_a_running_page_and_for_a_new_queue(pipeline, tmp_path):
    pipeline.write(
        "flagged", [event("secret turnip", author="x"), event("gone", "7"), event("stays", risk=0.6)]
    )
    page = pipeline.start()
    page.until_waiting(3)
    pipeline.write("feedback", [b"{broken", None])
    with feedback_sender(pipeline.settings) as send:
        send(Erasure.of("author", "x"), Erasure.of("post", "7"))
    page.until_waiting(1)
    files = store_path(pipeline.settings).parent.iterdir()
    assert not any(b"secret turnip" in path.read_bytes() for path in files)

    page = pipeline.start(review_dir=tmp_path / "new")
    assert until(lambda: text_of(page.step()), "the topic is read again") == "stays"
    assert [entry["count"] for entry in page.logged("erased")] == [0, 0]


def test_only_allowed_posts_are_sampled_and_they_do_not_pile_up(pipeline):
    others = [event("fool"), event("hola", decision="abstain"), allowed(" ", post_id="1", status="empty")]
    pipeline.write("labelled", others, 0)
    pipeline.write("labelled", [allowed("first")], 1)
    page = pipeline.start(review_sample=1)
    state = until(lambda: (state := page.step())["case"] and state, "a sample shows")
    assert (text_of(state), state["waiting"]) == ("first", 0)
    assert page.step("abusive", state)["case"] is None
    assert page.metric("modstream_review_verdicts_total", source="sample", verdict="abusive") == 1

    pipeline.write("labelled", [allowed(f"hello {number}") for number in range(10 * MAX_SAMPLES)], 2)
    seen = set()

    def another_moderator_gets_one():
        text = text_of(page.step(moderator=f"mod-{len(seen)}"))
        return text and not seen.add(text)

    for _ in range(MAX_SAMPLES):
        until(another_moderator_gets_one, "the samples are drawn")
    assert (len(seen), page.step(moderator="one more")["case"]) == (MAX_SAMPLES, None)


def test_only_the_proxys_moderator_with_the_token_and_from_our_page_is_heard(pipeline):
    pipeline.write("flagged", [event("you fool")])
    page = pipeline.start(http_token=TOKEN, review_user_header="X-User")
    page.until_waiting(1)
    token = {"Authorization": f"Bearer {TOKEN}"}
    verdict = {"do": "abusive", "moderator": "made up", "post": 1}
    assert (page.get("/")[0], page.post(verdict, X_User="ana")[0]) == (401, 401)
    for status, body, headers in [
        (403, verdict, {"X_User": ""}),
        (403, verdict, {"Sec_Fetch_Site": "cross-site"}),
        (403, verdict, {"Origin": "http://other.example"}),
        (415, verdict, {"Content_Type": "text/plain"}),
        (400, verdict, {"X_User": "\xff"}),
        (400, verdict | {"post": 2**63}, {}),
        (400, [], {}),
        (413, verdict | {"moderator": "x" * 5000}, {}),
    ]:
        assert page.post(body, **token | {"X_User": "ana"} | headers)[0] == status
    assert page.post(verdict, X_User="ana", **token)[0] == 200
    assert [each.moderator for each in pipeline.feedback()] == ["ana"]


def test_it_will_not_listen_beyond_loopback_without_a_token():
    assert "MODSTREAM_HTTP_TOKEN" in tools.fails("review", "--http-host", "0.0.0.0")
