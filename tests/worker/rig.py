"""Real workers on a real broker, with topics of their own. For the tests and the benchmarks.

Records are written and read by librdkafka, which shares no code with the worker's client.
"""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import confluent_kafka as ck
import orjson
from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, OffsetSpec
from kafka.errors import KafkaError
from prometheus_client.parser import text_string_to_metric_families

from stream.events import FLAGGED
from stream.outputs import read_dead_letter
from stream.settings import load_settings
from stream.topics import create_topics

ROOT = Path(__file__).parents[2]
PATIENCE = 120
TEXTS = [
    "what a lovely morning for a walk by the river",
    "shut up, you 1d10t",
    "does anyone know when the next train leaves?",
    "you are a worthless moron and everyone hates you",
    "great match last night, that second goal was unreal",
    "I tried the recipe and it came out fine 😊",
    "thanks for the help, it works now",
    "people like you should be beaten in the street",
]


def made_up(number):
    """Every number has a text of its own."""
    return {"id": str(number), "text": f"{TEXTS[number % len(TEXTS)]} {number}"}


def until(condition, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.1)
    return result


class Worker:
    def __init__(self, command, env, log):
        self.log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(command, env=env, cwd=ROOT, stdout=file, stderr=file)

    @property
    def running(self):
        return self.process.poll() is None

    def lines(self):
        return self.log.read_text().split("\n")[:-1]

    def logged(self, event):
        entries = [json.loads(line) for line in self.lines() if line.startswith("{")]
        return [entry for entry in entries if entry["event"] == event]

    def partitions(self):
        assigned = self.logged("assigned")
        return set(assigned[-1]["partitions"] if assigned else [])

    def ready(self):
        def answers():
            assert self.running, self.log.read_text()
            return self.logged("listening") and self.get("/readyz")[0] == 200

        until(answers, "the worker is ready")
        return self

    def get(self, path):
        url = f"http://127.0.0.1:{self.logged('listening')[0]['port']}{path}"
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def megabytes(self):
        """Resident memory."""
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) / 1024

    def wait(self):
        return self.process.wait(PATIENCE)

    def stop(self):
        self.process.terminate()
        return self.wait()

    def kill(self):
        self.process.kill()
        self.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


@dataclass
class Outcome:
    records: int
    lost: int
    duplicated: int
    # Whatever else breaks the guarantee, counted by kind.
    violations: Counter


class Rig:
    """Use it in a `with`, which ends its workers. `overrides` are settings."""

    def __init__(self, kafka, redis, folder, partitions=4, **overrides):
        self.kafka, self.redis, self.folder = kafka, redis, folder
        prefix = f"t{uuid.uuid4().hex[:8]}."
        self._overrides = {
            "kafka_bootstrap": kafka.bootstrap,
            "topic_prefix": prefix,
            "group": f"{prefix}workers",
            "http_port": 0,
            "model_store": str(folder / f"{prefix}store"),
            "threads": 1,
            "device": "cpu",
            **overrides,
        }
        self.settings = load_settings(**self._overrides)
        self.input = self.settings.input_topics[0]
        create_topics(self.settings, partitions)
        self._client = {"bootstrap.servers": kafka.bootstrap, "log_level": 0, "reconnect.backoff.max.ms": 250}
        self.admin = KafkaAdminClient(bootstrap_servers=kafka.bootstrap, reconnect_backoff_max_ms=250)
        self._producer = self.producer()
        self._numbers = itertools.count()
        self.sent = 0
        self._load = None
        self._quiet = threading.Event()
        self.workers = []
        self.seconds_to_recover = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._end_load()
        for worker in self.workers:
            worker.kill()
        self._producer.purge()
        self.admin.close()

    def spawn(self, *, faulty=None, module=("modstream",), **overrides):
        """Starts a worker and does not wait for it. `faulty` names a fault in `faulty_worker.py`."""
        module = ["tests.worker.faulty_worker", faulty] if faulty else module
        log = self.folder / f"{self.settings.group}-{len(self.workers)}.log"
        self.workers.append(Worker([sys.executable, "-m", *module, "worker"], self._env(overrides), log))
        return self.workers[-1]

    def worker(self, **options):
        return self.spawn(**options).ready()

    def command(self, *arguments, **overrides):
        command = [sys.executable, "-m", "modstream", *arguments]
        return subprocess.run(
            command, env=self._env(overrides), capture_output=True, text=True, timeout=PATIENCE
        )

    def _env(self, overrides):
        env = {name: value for name, value in os.environ.items() if not name.startswith("MODSTREAM_")}
        return env | {
            f"MODSTREAM_{name.upper()}": str(v) for name, v in (self._overrides | overrides).items()
        }

    def producer(self, **options):
        options = {name.replace("_", "."): value for name, value in options.items()}
        return ck.Producer(
            self._client | {"enable.idempotence": True, "message.max.bytes": 1_048_000} | options
        )

    def put(self, value, producer=None, **options):
        """Queues one record on the input topic. A dictionary goes as JSON."""
        value = orjson.dumps(value) if isinstance(value, dict) else value
        producer = self._producer if producer is None else producer
        producer.produce(options.pop("topic", self.input), value, **options)

    def flush(self):
        assert self._producer.flush(PATIENCE) == 0

    def queue(self, count, producer=None, **options):
        """Queues new posts by a hundred authors, each of whom is a key."""
        for number in itertools.islice(self._numbers, count):
            self.sent = number + 1
            self.put(made_up(number), producer, **{"key": b"a%d" % (number % 101)} | options)

    def send(self, count, **options):
        for start in range(0, count, 20_000):
            self.queue(min(20_000, count - start), **options)
            self.flush()

    def load(self, rate=100, total=sys.maxsize):
        """Sends `rate` posts a second from now until `compare`, or until it has sent `total`."""

        def feed():
            started, fed = time.monotonic(), 0
            while fed < total and not self._quiet.wait(0.1):
                due = min(total, int((time.monotonic() - started) * rate))
                self.queue(due - fed)
                fed = due
                self._producer.poll(0)

        self._load = threading.Thread(target=feed)
        self._load.start()

    def _end_load(self):
        self._quiet.set()
        if self._load:
            self._load.join()

    def configure(self, name, configs, kind="topic"):
        resource = ConfigResource(kind, name, {key: str(value) for key, value in configs.items()})
        self.admin.alter_configs([resource])

        def applied():
            found = self.admin.describe_configs([resource])[kind][name]
            return all(found.get(key, {}).get("value") == value for key, value in resource.configs.items())

        until(applied, "the broker has the new configuration")

    def ends(self, *topics):
        """Each partition's end, by topic and number."""

        def ask():
            asked = {
                TopicPartition(topic["name"], number): OffsetSpec.LATEST
                for topic in self.admin.describe_topics(list(topics))
                for number in range(max(1, len(topic["partitions"])))
            }
            return {at: found.offset for at, found in self.admin.list_partition_offsets(asked).items()}

        return _patiently(ask)

    def committed(self):
        group = self.settings.group
        offsets = _patiently(lambda: self.admin.list_group_offsets(group)[group])
        return {partition: found.offset for partition, found in offsets.items()}

    def members(self):
        return self.admin.describe_groups([self.settings.group])[self.settings.group]["members"]

    def count(self, topic):
        return sum(self.ends(topic).values())

    def settle(self, seconds=PATIENCE):
        """Waits until the group has committed all that was sent before this call."""
        self.flush()
        ends = self.ends(*self.settings.input_topics)

        def caught_up():
            assert any(worker.running for worker in self.workers), self.workers[-1].log.read_text()
            committed = self.committed()
            return all(committed.get(partition, 0) >= end for partition, end in ends.items())

        until(caught_up, "the group has caught up", seconds)

    def recover(self):
        """Times how long it takes from now until a new post on each partition is labelled and committed."""
        started = time.monotonic()
        for _, partition in self.ends(self.input):
            self.queue(1, partition=partition, key=None)
        self.settle()
        self.seconds_to_recover = time.monotonic() - started

    def read(self, *topics):
        """Every committed record that the topics hold now."""
        left = set(self.ends(*topics))
        options = {"group.id": "rig", "enable.auto.commit": False, "enable.partition.eof": True}
        with closing(ck.Consumer(self._client | options | {"fetch.wait.max.ms": 10})) as consumer:
            # Else librdkafka waits half a second before it looks for the leaders.
            for topic in topics:
                consumer.list_topics(topic, PATIENCE)
            consumer.assign([ck.TopicPartition(*partition, ck.OFFSET_BEGINNING) for partition in left])
            while left:
                record = consumer.poll(PATIENCE)
                if not record.error():
                    yield record
                elif record.error().code() == ck.KafkaError._PARTITION_EOF:
                    left.discard((record.topic(), record.partition()))

    def events(self, topic=None):
        return [orjson.loads(record.value()) for record in self.read(topic or self.settings.labelled_topic)]

    def compare(self):
        """Ends the load, lets the workers finish, and holds what came out against what went in."""
        self._end_load()
        self.settle()
        inputs = {
            (record.topic(), record.partition(), record.offset())
            for record in self.read(*self.settings.input_topics)
            if record.value() is not None
        }
        came_out, flagged, last_by_key = {}, set(), {}
        duplicated, violations = 0, Counter()
        for record in self.read(self.settings.labelled_topic):
            event = orjson.loads(record.value())
            position = _position(event["source"])
            if position in came_out:
                duplicated += 1
                violations["a redelivery has another event_id"] += came_out[position] != event["event_id"]
                continue
            came_out[position] = event["event_id"]
            lane = (record.key(), position[:2])
            violations["a key is out of order"] += last_by_key.get(lane, -1) > position[2]
            last_by_key[lane] = position[2]
            if event["decision"] in FLAGGED:
                flagged.add(position)
        on_flagged = {
            _position(orjson.loads(r.value())["source"]) for r in self.read(self.settings.flagged_topic)
        }
        violations["the flagged topic is not the flagged posts"] += len(flagged ^ on_flagged)
        for record in self.read(self.settings.dead_topic):
            position = _position(read_dead_letter(record.headers())[1])
            duplicated += position in came_out
            came_out[position] = None
        violations["an output has no input"] += len(came_out.keys() - inputs)
        return Outcome(len(inputs), len(inputs - came_out.keys()), duplicated, +violations)


def _position(source):
    return sys.intern(source["topic"]), source["partition"], source["offset"]


def _patiently(ask):
    """Waits out a broker that is still starting."""

    def attempt():
        with suppress(KafkaError):
            return [ask()]

    return until(attempt, "the broker answers")[0]
