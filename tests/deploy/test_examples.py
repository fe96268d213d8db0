import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import orjson
import pytest
from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from stream.labeller import Labeller
from stream.parse import Parser
from stream.settings import load_settings
from tests.deploy.programs import ROOT
from tests.tools import write
from tests.worker.rig import until

BLUESKY = ROOT / "examples" / "bluesky.toml"
DID = "did:plc:aaaabbbbccccddddeeeeffff"
PICTURES = {"$type": "app.bsky.embed.images", "images": [{"alt": "a cat", "image": {}}, {"alt": ""}]}


def test_the_queue_consumer_keeps_each_event_once_across_a_restart(kafka, settings_with_topics, tmp_path):
    topic, database = settings_with_topics.flagged_topic, tmp_path / "queue.db"
    labeller = Labeller.from_settings(settings_with_topics)
    script = ROOT / "examples" / "queue_consumer.py"

    def deliver(*posts):
        # Labelled afresh, as a worker does after a redelivery.
        events = labeller.label([{"id": name, "text": text} for name, text in posts]).events
        write(kafka, topic, events)

    def consume(records):
        def committed():
            assert process.poll() is None
            with suppress(KafkaError):
                offsets = admin.list_group_offsets("moderation-queue")["moderation-queue"]
                return sum(found.offset for at, found in offsets.items() if at.topic == topic) == records

        process = subprocess.Popen([sys.executable, script, kafka.bootstrap, topic, database])
        try:
            until(committed, "all is committed")
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()

    too_long = "word " * 20_001
    with closing(KafkaAdminClient(bootstrap_servers=kafka.bootstrap)) as admin:
        deliver(("1", "you idiot"), ("2", too_long), ("1", "you idiot"))
        consume(3)
        deliver(("1", "you idiot"), ("1", "you absolute idiot"), ("3", "you idiot"))
        consume(6)
    with closing(sqlite3.connect(database)) as queue:
        rows = queue.execute("SELECT post_id, text, risk IS NULL FROM queue ORDER BY 1, 2").fetchall()
    assert rows == [
        ("1", "you absolute idiot", False),
        ("1", "you idiot", False),
        ("2", too_long, True),
        ("3", "you idiot", False),
    ]


def jetstream(kind, **body):
    return orjson.dumps({"did": DID, "time_us": 1798891200000000, "kind": kind, kind: body})


def commit(operation="create", collection="app.bsky.feed.post", **record):
    stored = {"record": {"$type": collection, "createdAt": "2027-01-02T12:00:00Z", **record}, "cid": "bafy1"}
    where = {"rev": "3mrev", "operation": operation, "collection": collection, "rkey": "3mkey"}
    return jetstream("commit", **where, **({} if operation == "delete" else stored))


def parse(record):
    return Parser(load_settings(BLUESKY)).parse(record)


@pytest.mark.parametrize("operation", ["create", "update"])
def test_a_bluesky_reply_is_a_post_named_by_its_address(operation):
    parent = {"cid": "bafy0", "uri": f"at://{DID}/app.bsky.feed.post/3mparent"}
    assert parse(commit(operation, text="hello", langs=["en"], reply={"root": parent, "parent": parent})) == {
        "id": f"at://{DID}/app.bsky.feed.post/3mkey",
        "text": "hello",
        "author": DID,
        "extra": {"commit.cid": "bafy1", "commit.record.reply.parent.uri": parent["uri"]},
    }


@pytest.mark.parametrize(
    ("text", "embed", "read"),
    [
        ("look", PICTURES, "look\na cat"),
        ("", PICTURES, "a cat"),
        ("", {"$type": "app.bsky.embed.images", "images": [{"alt": ""}]}, ""),
        ("look", {"$type": "app.bsky.embed.video", "video": {}, "alt": "a dog"}, "look\na dog"),
        ("look", {"$type": "app.bsky.embed.recordWithMedia", "record": {}, "media": PICTURES}, "look\na cat"),
        ("look", {"$type": "app.bsky.embed.images", "images": [{"alt": 5}, "odd"]}, "look"),
        ("look", {"$type": "app.bsky.embed.external", "external": {"title": "News"}}, "look"),
    ],
)
def test_the_descriptions_of_a_bluesky_posts_pictures_are_read_too(text, embed, read):
    assert parse(commit(text=text, embed=embed))["text"] == read


@pytest.mark.parametrize(
    "record",
    [
        commit("delete"),
        commit(collection="app.bsky.feed.like", subject={"cid": "bafy0", "uri": "at://x"}),
        jetstream("identity", did=DID, handle="a.example.com", seq=1, time="2027-01-02T12:00:00Z"),
        jetstream("account", did=DID, active=False, status="deleted", seq=2, time="2027-01-02T12:00:00Z"),
    ],
)
def test_other_bluesky_events_are_skipped_and_are_no_dead_letters(record):
    assert parse(record) is None
