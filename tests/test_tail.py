import base64
import signal
import subprocess

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream import recent
from stream.kafka import admin, producer
from stream.labeller import Labeller
from stream.outputs import OFFSET, PARTITION, REASON, TOPIC
from stream.settings import load_settings
from tests.tools import MODSTREAM, fails, modstream, read, succeeds, write


@pytest.fixture(scope="module")
def events():
    posts = [{"id": str(n), "text": f"post {n} \x1b[2J"} for n in range(5)]
    return Labeller.from_settings(load_settings(redis_url="none")).label(posts).events


def lines(output):
    return [orjson.loads(line) for line in output.splitlines()]


def test_the_newest_events_come_out_as_they_were_written(kafka, settings_with_topics, events):
    write(kafka, settings_with_topics.flagged_topic, events, partition=1)
    with admin(settings_with_topics) as client:
        groups = client.list_groups()
        assert lines(succeeds("tail", "flagged", "--last", 2, "--no-follow")) == events[-2:]
        assert lines(succeeds("tail", settings_with_topics.flagged_topic, "--all", "--no-follow")) == events
        assert len(client.list_groups()) == len(groups)


def test_following_shows_each_event_once_until_interrupted(kafka, settings_with_topics, events):
    write(kafka, settings_with_topics.labelled_topic, events[:1])
    with subprocess.Popen([*MODSTREAM, "tail"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tail:
        try:
            shown = [tail.stdout.readline()]
            write(kafka, settings_with_topics.labelled_topic, events[1:2])
            shown.append(tail.stdout.readline())
        finally:
            tail.send_signal(signal.SIGINT)
        rest, errors = tail.communicate(timeout=60)
    assert lines(b"".join(shown) + rest) == events[:2]
    assert b"Traceback" not in errors


def test_the_table_survives_a_stray_record_and_carries_no_escape(kafka, settings_with_topics, events):
    write(kafka, settings_with_topics.labelled_topic, [b"stray", None, *events])
    result = modstream("tail", "--no-follow", "--output-format", "table")
    assert (result.returncode, result.stderr.count("not an event")) == (0, 2)
    assert "post 4" in result.stdout
    assert "\x1b" not in result.stdout


def test_a_dead_letter_shows_its_reason_source_and_bytes(kafka, settings_with_topics):
    headers = [(REASON, b"not UTF-8"), (TOPIC, b"in"), (PARTITION, b"1"), (OFFSET, b"42")]
    write(kafka, settings_with_topics.dead_topic, [b"\xff\x1b[2J"], headers)
    (letter,) = lines(succeeds("tail", "dead", "--no-follow"))
    assert base64.b64decode(letter.pop("value_base64")) == b"\xff\x1b[2J"
    assert letter == {"reason": "not UTF-8", "source": {"topic": "in", "partition": 1, "offset": 42}}
    table = succeeds("tail", "dead", "--no-follow", "--output-format", "table")
    assert "in[1]@42  not UTF-8" in table
    assert "\x1b" not in table


def test_an_unknown_topic_is_one_line():
    assert "labelled, flagged or dead" in fails("tail", "nonsense")


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_records_are_read(kafka, settings_with_topics, codec):
    write(kafka, settings_with_topics.dead_topic, [b"la" * 1000], compression_type=codec)
    assert [record.value for record in read(kafka, settings_with_topics.dead_topic)] == [b"la" * 1000]


def test_reading_ends_on_a_topic_that_ends_in_an_aborted_transaction(kafka, settings_with_topics, prefix):
    topic = settings_with_topics.input_topics[0]
    with producer(settings_with_topics, transactional_id=prefix) as client:
        client.init_transactions()
        for value, end in ((b"kept", client.commit_transaction), (b"aborted", client.abort_transaction)):
            client.begin_transaction()
            client.send(topic, value, partition=0).get()
            end()
        # Markers are written after the producer is answered, but before its next record.
        client.begin_transaction()
        client.send(topic, b"still open", partition=1).get()
        assert [record.value for record in read(kafka, topic)] == [b"kept"]


@given(st.integers(0, 200), st.lists(st.integers(0, 100), max_size=8))
def test_a_sample_is_as_large_as_the_partitions_allow(count, sizes):
    shares = recent.share_out(count, dict(enumerate(sizes)))
    assert sum(shares.values()) == min(count, sum(sizes))
    assert all(0 <= shares[partition] <= size for partition, size in enumerate(sizes))
