"""Workers between a producer and a consumer, on topics of their own."""

import time
from contextlib import closing, contextmanager
from itertools import accumulate, count
from random import Random
from typing import NamedTuple

import confluent_kafka as ck
import orjson

from benchmarks.speed.machine import CORES, cpu_seconds, pinned
from stream.topics import PARTITIONS
from tests.worker.rig import PATIENCE, Rig, until


class Costs(NamedTuple):
    """Of one post. Bytes are those of keys and values."""

    seconds: float
    worker_seconds: float
    broker_seconds: float
    bytes_in: float
    bytes_out: float


@contextmanager
def line(servers, cores=(CORES[:1],), **options):
    """A new worker for each list in `cores`, which has labelled a few words. `options` are `Rig.spawn`'s."""
    with Rig(*servers, partitions=PARTITIONS, session_timeout=PATIENCE) as rig:
        client = {"bootstrap.servers": rig.kafka.bootstrap, "group.id": "bench", "enable.auto.commit": False}
        with closing(ck.Consumer(client | {"fetch.wait.max.ms": 100})) as consumer:
            topic = rig.settings.labelled_topic
            consumer.list_topics(topic, PATIENCE)
            consumer.assign([ck.TopicPartition(topic, number, 0) for number in range(PARTITIONS)])
            yield Line(rig, consumer, cores, options)


class Line:
    def __init__(self, rig, consumer, cores, options):
        self._rig, self._consumer, self._numbers = rig, consumer, count()
        self._producer = rig.producer(linger_ms=0, socket_nagle_disable=True)
        self._producer.list_topics(rig.input, PATIENCE)
        started = time.perf_counter()
        for own in cores:
            with pinned(*own):
                rig.spawn(**options)
        self.workers = rig.workers
        if "module" not in options:
            share = PARTITIONS // len(cores)
            until(lambda: all(len(w.ready().partitions()) == share for w in self.workers), "all have joined")
        self.seconds_to_ready = time.perf_counter() - started
        for _ in range(PARTITIONS):
            self._put("hello")
        self._take(PARTITIONS)

    def work_off(self, texts):
        """The workers stand still until all of `texts` wait for them. The broker's time includes that."""
        for worker in self.workers:
            worker.freeze()
        before = self._used()
        sent = sum(self._put(text, batched=True) for text in texts)
        self._rig.flush()
        started = time.perf_counter()
        for worker in self.workers:
            worker.resume()
        received = self._take(len(texts))
        return self._costs(len(texts), started, before, sent, received)

    def trickle(self, texts, rate):
        """Posts arrive one by one, at random. Also gives each one's wait, from when it was due to be sent."""
        rng, before, started = Random(0), self._used(), time.perf_counter()
        due = [started + gap for gap in accumulate(rng.expovariate(rate) for _ in texts)]
        first = next(self._numbers) + 1
        waits, done, sent, received = [], 0, 0, 0
        while len(waits) < len(texts):
            while done < len(texts) and due[done] <= time.perf_counter():
                sent += self._put(texts[done])
                done += 1
            self._producer.poll(0)
            patience = max(0.001, due[done] - time.perf_counter()) if done < len(texts) else PATIENCE
            record = self._consumer.poll(patience)
            if record is not None:
                waits.append(
                    time.perf_counter() - due[int(orjson.loads(record.value())["post"]["id"]) - first]
                )
                received += _size(record)
            elif patience == PATIENCE:
                self._give_up()
        return self._costs(len(texts), started, before, sent, received), waits

    def _put(self, text, batched=False):
        number = next(self._numbers)
        author = f"user-{number * 7919 % 1_000_000:06}"
        value = orjson.dumps({"id": str(number), "text": text, "author": author})
        producer = None if batched else self._producer
        self._rig.put(value, producer, key=author.encode(), partition=number % PARTITIONS)
        return len(author) + len(value)

    def _take(self, left):
        size = 0
        while left:
            records = self._consumer.consume(min(left, 1000), PATIENCE) or self._give_up()
            size += sum(map(_size, records))
            left -= len(records)
        return size

    def _give_up(self):
        raise TimeoutError(f"no more events came; the worker's log ends: {self.workers[0].lines()[-5:]}")

    def _used(self):
        return sum(cpu_seconds(w.process) for w in self.workers), cpu_seconds(self._rig.kafka._process)

    def _costs(self, posts, started, before, sent, received):
        used = [now - then for now, then in zip(self._used(), before, strict=True)]
        return Costs(*(total / posts for total in (time.perf_counter() - started, *used, sent, received)))


def _size(record):
    if record.error():
        raise ck.KafkaException(record.error())
    return len(record.key()) + len(record.value())
