"""The worker on Apache Kafka, when nothing fails. See `test_faults.py` for the rest."""

import asyncio
import socket
import time
from datetime import UTC, datetime

import orjson
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from deploy.local.servers import free_port
from models.moderator import Moderator
from models.verdict import MAX_CHARACTERS, apply_edits
from stream.events import FLAGGED, event_adapter
from stream.outputs import TRUNCATED, read_dead_letter
from tests.worker.faults import share
from tests.worker.rig import ROOT, Outcome, made_up, until

TRACE = ("traceparent", b"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
UNREADABLE = [
    b'{"id": 1, "text": "the secret is in the fridge',
    b'{"id": 1, "text": 5}',
    b'{"id": 1}',
    b'{"text": "no id"}',
    b'{"id": 1, "text": "\xff\xfe"}',
    b"[" * 100_000,
    b"[1, 2]",
    b"",
]


def by_id(events):
    return {event["post"]["id"]: event for event in events}


def test_each_post_comes_out_once_as_the_model_scores_it_and_then_from_the_cache(rig, tmp_path):
    # By a term, so that some posts are flagged whatever the model thinks.
    (tmp_path / "policy.toml").write_text('[terms]\nblock = ["recipe"]\n')
    posts = [made_up(number) for number in range(860)]
    worker = rig.worker(redis_url=rig.redis.url, redis_timeout=30, policy=tmp_path / "policy.toml")
    for post in posts:
        rig.put(post)
    assert rig.compare() == Outcome(records=860, lost=0, duplicated=0, violations={})

    first = by_id(rig.events())
    verdicts = Moderator.load(None, "cpu", 1).moderate([post["text"] for post in posts])
    for post, verdict in zip(posts, verdicts, strict=True):
        event = event_adapter().validate_python(first[post["id"]], strict=True)
        assert event["post"] == post
        assert event["risk"] == pytest.approx(verdict["scores"]["risk"], abs=0.002)
        assert event["normalized"] == apply_edits(post["text"], verdict["edits"])
    flagged = {name: event for name, event in first.items() if event["decision"] in FLAGGED}
    assert by_id(rig.events(rig.settings.flagged_topic)) == flagged != {}

    for post in posts:
        rig.put(post)
    rig.settle()
    events = rig.events()
    assert len(events) == worker.metric("modstream_posts_total") == 2 * 860
    assert worker.metric("modstream_cache_hits_total") == worker.metric("modstream_scored_total") == 860
    varying = {"source": None, "scored_at": None}
    assert all(event | varying == first[event["post"]["id"]] | varying for event in events)


def test_two_workers_share_the_partitions_of_two_topics_and_label_every_post(new_rig, prefix):
    rig = new_rig(partitions=3, input_topics=f"{prefix}chat,{prefix}forum")
    workers = [rig.spawn(), rig.spawn()]
    share(workers, partitions=6)
    for topic in rig.settings.input_topics:
        rig.send(300, topic=topic)
    assert rig.compare() == Outcome(records=600, lost=0, duplicated=0, violations={})
    assert [len(worker.partitions()) for worker in workers] == [3, 3]
    assert all(worker.metric("modstream_posts_total") > 0 for worker in workers)


def test_unreadable_records_become_dead_letters_and_the_posts_behind_them_are_labelled(rig):
    for value in UNREADABLE:
        rig.put(value, partition=2, key=b"k", headers=[TRACE, ("cookie", b"private")])
    rig.send(1, partition=2)
    worker = rig.worker()
    assert rig.compare() == Outcome(records=len(UNREADABLE) + 1, lost=0, duplicated=0, violations={})

    letters = list(rig.read(rig.settings.dead_topic))
    assert [(letter.key(), letter.value()) for letter in letters] == [(b"k", value) for value in UNREADABLE]
    for offset, letter in enumerate(letters):
        reason, source = read_dead_letter(letter.headers())
        assert reason
        assert source == {"topic": rig.input, "partition": 2, "offset": offset}
        assert [header for header in letter.headers() if not header[0].startswith("modstream.")] == [TRACE]
    assert worker.metric("modstream_dead_letters_total") == len(UNREADABLE)
    assert "fridge" not in worker.log.read_text()


def test_odd_but_real_posts_are_scored_and_only_named_headers_go_on(rig):
    rig.put(b'{"id": "half", "text": "so funny \\ud83d"}')
    rig.put(b'{"id": "nul", "text": "one\\u0000two"}')
    rig.put(b'\xef\xbb\xbf{"id": "mark", "text": "good morning"}')
    rig.put(b'{"id": 18446744073709551615, "text": "good evening"}', key=b"")
    headers = [TRACE, ("Tenant", b"a"), ("Tenant", None), ("cookie", b"private")]
    rig.put({"id": "headers", "text": "good night", "email": "private"}, key=b"\xff", headers=headers)
    rig.put({"id": "like", "kind": "like"})
    rig.put(None, key=b"deleted")
    worker = rig.worker(forward_headers="tenant", filter="kind != 'like'")
    rig.settle()

    records = {orjson.loads(r.value())["post"]["id"]: r for r in rig.read(rig.settings.labelled_topic)}
    assert {name: record.key() for name, record in records.items()} == {
        "half": None,
        "nul": None,
        "mark": None,
        "18446744073709551615": b"",
        "headers": b"\xff",
    }
    assert all("risk" in event for event in rig.events())
    assert records["headers"].headers() == headers[:3]
    assert b"private" not in records["headers"].value()
    assert rig.count(rig.settings.dead_topic) == 0
    assert [worker.metric("modstream_skipped_total", kind=kind) for kind in ("filtered", "tombstone")] == [
        1,
        1,
    ]


class NotUtf8(str):
    def encode(self, *_):
        return b"\xff\xfe"


def test_a_post_whose_header_name_is_not_utf8_is_labelled_and_so_are_its_neighbours(rig):
    async def send(codec):
        async with AIOKafkaProducer(bootstrap_servers=rig.kafka.bootstrap) as producer:
            batch = producer.create_batch()
            # The compiled builder would not write such a name.
            batch._builder = _DefaultRecordBatchBuilderPy(2, codec, 0, -1, -1, 0, 100_000)
            for name in ("before", NotUtf8(), "after"):
                value = orjson.dumps({"id": 1, "text": "good morning " * 20})
                batch.append(timestamp=None, key=b"k", value=value, headers=[(name, b"x"), TRACE])
            await (await producer.send_batch(batch, rig.input, partition=0))

    for codec in (0, _DefaultRecordBatchBuilderPy.CODEC_GZIP):
        rig.send(2, partition=0)
        asyncio.run(send(codec))
    rig.send(2, partition=0)
    rig.worker()
    assert rig.compare() == Outcome(records=12, lost=0, duplicated=0, violations={})
    labelled = list(rig.read(rig.settings.labelled_topic))
    assert len(labelled) == 12
    assert [record.headers() for record in labelled if record.key() == b"k"] == [[TRACE]] * 6


def test_what_would_exceed_a_topics_limit_is_cut_and_marked_and_keeps_its_verdict(rig):
    rig.configure(rig.settings.flagged_topic, {"max.message.bytes": 50_000})
    rig.configure(rig.settings.labelled_topic, {"max.message.bytes": 50_000})
    rig.configure(rig.settings.dead_topic, {"max.message.bytes": 50_000})
    rig.put({"id": "long", "text": "a fine day " * 4000})
    rig.put({"id": "endless", "text": "x" * (9 * MAX_CHARACTERS)})
    rig.put({"id": "key", "text": "hello"}, key=b"k" * 900_000)
    rig.put({"id": "headers", "text": "hello"}, headers=[("tracestate", b"t" * 900_000)])
    rig.put(b"{" * 900_000)
    rig.send(500, key=None, partition=0)
    rig.worker()
    assert rig.compare() == Outcome(records=505, lost=0, duplicated=0, violations={})

    events = by_id(rig.events())
    assert events["long"]["truncated"] and "risk" in events["long"]
    assert [events["endless"][name] for name in ("truncated", "status", "decision")] == [
        True,
        "unscored",
        "review",
    ]
    marks = [header for record in rig.read(rig.settings.labelled_topic) for header in record.headers() or []]
    assert sorted(marks) == [(TRUNCATED, b"headers"), (TRUNCATED, b"key")]
    [letter] = rig.read(rig.settings.dead_topic)
    assert letter.value().startswith(b"{" * 40_000)
    assert (TRUNCATED, b"value") in letter.headers()


def test_a_key_goes_to_the_partition_where_kafkas_own_producer_would_put_it(rig):
    producer = rig.producer(partitioner="murmur2")
    rig.queue(101, producer)
    producer.flush()
    rig.worker()
    rig.settle()
    places = [
        {(r.key(), r.partition()) for r in rig.read(t)} for t in (rig.input, rig.settings.labelled_topic)
    ]
    assert places[0] == places[1]


def test_a_group_starts_at_latest_once_and_skips_nothing_on_a_restart(rig):
    rig.send(10)
    assert rig.worker(start="latest").stop() == 0
    rig.send(5)
    rig.worker(start="latest")
    rig.settle()
    assert by_id(rig.events()).keys() == {"10", "11", "12", "13", "14"}


def test_a_new_group_starts_at_a_time(rig):
    hour_ago = time.time() - 3600
    rig.send(10, timestamp=int(hour_ago - 60) * 1000)
    rig.send(2, timestamp=int(hour_ago + 60) * 1000)
    rig.worker(start=datetime.fromtimestamp(hour_ago, UTC).isoformat())
    rig.settle()
    assert by_id(rig.events()).keys() == {"10", "11"}


def test_an_idle_worker_stays_live_and_leaves_no_topic_or_folder_behind(rig):
    before = set(rig.admin.list_topics()) | {"__consumer_offsets"}, set(ROOT.glob("*-data"))
    worker = rig.worker(stall_timeout=4)
    time.sleep(5)
    until(lambda: worker.get("/healthz") == (200, "ok\n"), "the worker is live")
    assert worker.metric("modstream_model_info") == 1
    assert worker.metric("modstream_partitions") == 4
    assert worker.metric("modstream_lag_seconds") == worker.metric("modstream_cache_configured") == 0
    assert worker.stop() == 0
    assert (set(rig.admin.list_topics()), set(ROOT.glob("*-data"))) == before
    assert {orjson.loads(line)["level"] for line in worker.lines()} == {"info"}


def test_a_missing_topic_an_absent_broker_and_a_taken_port_are_each_one_clear_line(rig):
    def last_words(**settings):
        result = rig.command("worker", **settings)
        assert result.returncode == 1
        [line] = [line for line in result.stderr.splitlines() if not line.startswith("{")]
        return line

    assert "topic nowhere" in last_words(dead_topic="nowhere")
    absent = f"127.0.0.1:{free_port()}"
    assert absent in last_words(kafka_bootstrap=absent, startup_timeout=0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "MODSTREAM_HTTP_PORT" in last_words(http_port=taken.getsockname()[1])
