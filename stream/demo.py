"""The real worker, on a cluster that lives in this process's memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, NamedTuple

import confluent_kafka
import orjson
from kafka.consumer.fetcher import ConsumerRecord
from rich.console import Console

from models.errors import ModstreamError
from stream import demo_feedback, kafka, recent, show
from stream.events import Event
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
TOPICS = TopicSettings()
# -P keeps a `models` or `stream` in the current folder from being imported in place of ours.
_MODSTREAM = [sys.executable, "-P", "-m", "modstream"]


class _Worker(NamedTuple):
    process: subprocess.Popen[bytes]
    log: IO[bytes]


def run() -> None:
    console = Console(highlight=False, markup=False)
    values = [*_posts(POSTS), BROKEN]
    console.print("Starting a worker on an in-memory Kafka cluster...")
    with _cluster() as (cluster, env):
        _send(cluster, TOPICS.input_topics[0], values)
        console.print(f"Sent {len(values)} records to {TOPICS.input_topics[0]}.")
        with _worker(env) as worker:
            # The broken record is the last, so by then the worker has read them all.
            _wait(worker, lambda: bool(_read(cluster, TOPICS.dead_topic)))
        labelled, flagged, dead = (
            _read(cluster, topic)
            for topic in (TOPICS.labelled_topic, TOPICS.flagged_topic, TOPICS.dead_topic)
        )
    console.print(f"\n{TOPICS.labelled_topic}: {len(labelled)} events", style="bold")
    EventTable(console).add(show.events_in(labelled))
    ids = ", ".join(event["post"]["id"] for event in show.events_in(flagged))
    console.print(f"\n{TOPICS.flagged_topic}: {len(flagged)} of those ({ids or 'none'})", style="bold")
    console.print(f"\n{TOPICS.dead_topic}: {len(dead)} record that could not be read", style="bold")
    show.print_dead_letters(dead, console)
    console.print('\nTry a post of your own: modstream score --text "..."')


def run_learning() -> None:
    """A new insult gets through, moderators flag it, and the same worker then knows it."""
    console = Console(highlight=False, markup=False)
    console.print("Starting a worker on an in-memory Kafka cluster...")
    with _cluster() as (cluster, env):
        # A pinned worker would take no release.
        env = {name: value for name, value in env.items() if name.upper() != "MODSTREAM_MODEL"}
        with _worker(env) as worker:
            before = _label(cluster, worker, demo_feedback.UNSEEN)
            console.print(
                f'\n"{demo_feedback.INSULT}" is a new insult. Model {before[0]["model"]}:', style="bold"
            )
            EventTable(console).add(before)

            verdicts = demo_feedback.verdicts()
            _send(cluster, TOPICS.feedback_topic, [each.encode() for each in verdicts])
            console.print(
                f"\nMade-up moderators judge {len(verdicts)} other posts on {TOPICS.feedback_topic}."
            )
            console.print("modstream trainer --once, which takes about a minute:", style="bold")
            console.print(_train(env))

            _wait(worker, lambda: _label(cluster, worker, ["hello"])[0]["model"] != before[0]["model"])
            after = _label(cluster, worker, demo_feedback.UNSEEN)
            console.print(f"The same worker, never stopped. Model {after[0]['model']}:", style="bold")
            EventTable(console).add(after)


@contextmanager
def _cluster() -> Iterator[tuple[KafkaSettings, dict[str, str]]]:
    """Also gives the environment for a command, with only the model and policy of the user's own settings.

    librdkafka's test cluster speaks Kafka's protocol on loopback, for as long as its client lives.
    """
    kept = {f"MODSTREAM_{name.upper()}" for name in ModelSettings.model_fields}
    env = {
        name: value
        for name, value in os.environ.items()
        if name.upper() in kept or not name.upper().startswith("MODSTREAM_")
    }
    with (
        confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0}) as owner,
        tempfile.TemporaryDirectory(prefix="modstream-") as store,
    ):
        for name in roles(TOPICS):
            # Asking after a topic creates it.
            (broker,) = owner.list_topics(name, timeout=WAIT_SECONDS).brokers.values()
        cluster = KafkaSettings(kafka_bootstrap=f"{broker.host}:{broker.port}", kafka_api_version="2.1")
        env["MODSTREAM_KAFKA_BOOTSTRAP"] = cluster.kafka_bootstrap
        env["MODSTREAM_KAFKA_API_VERSION"] = str(cluster.kafka_api_version)
        env["MODSTREAM_HTTP_PORT"] = "0"
        env["MODSTREAM_MODEL_STORE"] = store
        yield cluster, env


@contextmanager
def _worker(env: dict[str, str]) -> Iterator[_Worker]:
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen([*_MODSTREAM, "worker"], env=env, stdout=log, stderr=log) as process,
    ):
        try:
            yield _Worker(process, log)
        finally:
            # It delivers what it has read before it exits.
            process.terminate()


def _train(env: dict[str, str]) -> str:
    done = subprocess.run([*_MODSTREAM, "trainer", "--once"], env=env, capture_output=True, text=True)
    if not done.stdout.startswith("Released"):
        raise ModstreamError(
            f"the trainer released nothing: {' '.join(done.stdout.split()) or _why(done.stderr)}"
        )
    return done.stdout


def _label(cluster: KafkaSettings, worker: _Worker, texts: Sequence[str]) -> list[Event]:
    earlier = len(_read(cluster, TOPICS.labelled_topic))
    _send(cluster, TOPICS.input_topics[0], _posts(texts))
    _wait(worker, lambda: len(_read(cluster, TOPICS.labelled_topic)) >= earlier + len(texts))
    return list(show.events_in(_read(cluster, TOPICS.labelled_topic)[earlier:]))


def _wait(worker: _Worker, is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not is_done():
        if worker.process.poll() is not None:
            worker.log.seek(0)
            raise ModstreamError(f"the worker stopped: {_why(worker.log.read().decode(errors='replace'))}")
        if time.monotonic() > deadline:
            raise ModstreamError(f"the worker did nothing new in {WAIT_SECONDS} seconds")
        time.sleep(0.2)


def _why(log: str) -> str:
    return log.strip().rpartition("\n")[2].removeprefix("modstream: ")


def _posts(texts: Sequence[str]) -> list[bytes]:
    return [orjson.dumps({"id": str(number), "text": text}) for number, text in enumerate(texts, 1)]


def _send(cluster: KafkaSettings, topic: str, values: Sequence[bytes]) -> None:
    """All to one partition, so that they stay in order."""
    with kafka.producer(cluster) as producer:
        for sent in [producer.send(topic, value, partition=0) for value in values]:
            sent.get()


def _read(cluster: KafkaSettings, topic: str) -> list[ConsumerRecord]:
    return [record for batch in recent.tail(cluster, topic, None, follow=False) for record in batch]
