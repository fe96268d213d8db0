"""The real worker, on a cluster that lives in this process's memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import confluent_kafka
import orjson
from kafka.consumer.fetcher import ConsumerRecord
from rich.console import Console

from models.errors import ModstreamError
from stream import kafka, recent, show
from stream.settings import KafkaSettings, ModelSettings, TopicSettings
from stream.table import EventTable
from stream.topics import roles

WAIT_SECONDS = 120
POSTS = (
    "Lovely photos, where was the second one taken?",
    "c u tmrw, thx 4 the ride",
    "that gig was fucking brilliant",
    "I think you're wrong about the bus lanes, and here is why.",
    "this hill is killing me",
    "you are a worthless moron and everyone hates you",
    "shut up, you 1d10t",
    "what a pathetic l o s e r you are",
    "I know where you live and I am going to kill you",
    "Nos vemos mañana en la estación, no llegues tarde.",
)
BROKEN = b'{"id": "11", "text": "this record was cut sh'


def run() -> None:
    console = Console(highlight=False, markup=False)
    topics = TopicSettings()
    values = [orjson.dumps({"id": str(n), "text": text}) for n, text in enumerate(POSTS, 1)] + [BROKEN]
    console.print("Starting a worker on an in-memory Kafka cluster...")
    with _cluster(topics) as cluster:
        with kafka.producer(cluster) as producer:
            for value in values:
                producer.send(topics.input_topics[0], value, partition=0).get()
        console.print(f"Sent {len(values)} records to {topics.input_topics[0]}.")
        with _worker(cluster) as (worker, log):
            _await_dead_letter(cluster, topics.dead_topic, worker, log)
        labelled, flagged, dead = (
            _read(cluster, topic)
            for topic in (topics.labelled_topic, topics.flagged_topic, topics.dead_topic)
        )
    console.print(f"\n{topics.labelled_topic}: {len(labelled)} events", style="bold")
    EventTable(console).add(show.events_in(labelled))
    ids = ", ".join(event["post"]["id"] for event in show.events_in(flagged))
    console.print(f"\n{topics.flagged_topic}: {len(flagged)} of those ({ids or 'none'})", style="bold")
    console.print(f"\n{topics.dead_topic}: {len(dead)} record that could not be read", style="bold")
    show.print_dead_letters(dead, console)
    console.print('\nTry a post of your own: modstream score --text "..."')


@contextmanager
def _cluster(topics: TopicSettings) -> Iterator[KafkaSettings]:
    """librdkafka's test cluster speaks Kafka's protocol on loopback, for as long as its client lives."""
    with confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0}) as owner:
        for name in roles(topics):
            # Asking after a topic creates it.
            (broker,) = owner.list_topics(name, timeout=WAIT_SECONDS).brokers.values()
        yield KafkaSettings(kafka_bootstrap=f"{broker.host}:{broker.port}", kafka_api_version="2.1")


@contextmanager
def _worker(cluster: KafkaSettings) -> Iterator[tuple[subprocess.Popen[bytes], IO[bytes]]]:
    """Of the user's settings it gets only those of the model and the policy."""
    kept = {f"MODSTREAM_{name.upper()}" for name in ModelSettings.model_fields}
    env = {
        name: value
        for name, value in os.environ.items()
        if name.upper() in kept or not name.upper().startswith("MODSTREAM_")
    }
    env["MODSTREAM_KAFKA_BOOTSTRAP"] = cluster.kafka_bootstrap
    env["MODSTREAM_KAFKA_API_VERSION"] = str(cluster.kafka_api_version)
    env["MODSTREAM_HTTP_PORT"] = "0"
    # -P keeps a `models` or `stream` in the current folder from being imported in place of ours.
    command = [sys.executable, "-P", "-m", "modstream", "worker"]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=env, stdout=log, stderr=log) as worker,
    ):
        try:
            yield worker, log
        finally:
            # It delivers what it has read before it exits.
            worker.terminate()


def _await_dead_letter(
    cluster: KafkaSettings, topic: str, worker: subprocess.Popen[bytes], log: IO[bytes]
) -> None:
    """The broken record is the last, so by then the worker has read them all."""
    deadline = time.monotonic() + WAIT_SECONDS
    for records in recent.tail(cluster, topic, None, follow=True):
        if records:
            return
        if worker.poll() is not None:
            log.seek(0)
            last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise ModstreamError(f"the worker stopped: {last.removeprefix('modstream: ')}")
        if time.monotonic() > deadline:
            raise ModstreamError(f"the worker labelled nothing in {WAIT_SECONDS} seconds")


def _read(cluster: KafkaSettings, topic: str) -> list[ConsumerRecord]:
    return [record for batch in recent.tail(cluster, topic, None, follow=False) for record in batch]
