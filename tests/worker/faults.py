"""Each fault that the guarantee covers, done to real processes.

A fault takes a `Rig`, asserts what is particular to it, and leaves a worker running. The caller then compares
what went in with what came out. The first line of a docstring is the fault's row in `docs/guarantee.md`.
"""

import time
from collections import defaultdict

import redis
from kafka import TopicPartition

from stream.cache import KEY_PREFIX
from tests.worker.faulty_worker import TRIGGER
from tests.worker.rig import TEXTS, until

FAULTS = []
# The least that a broker allows by default.
SHORT_SESSION = 6


def fault(*, duplicates):
    """`duplicates` says whether the fault may cause any."""

    def register(function):
        function.duplicates = duplicates
        FAULTS.append(function)
        return function

    return register


def busy(rig, **options):
    """A worker under a steady load, which has committed some of it."""
    worker = rig.worker(**options)
    rig.load()
    rig.send(50)
    rig.settle()
    return worker


def mid_batch(rig):
    """Returns while the workers are part of the way through a burst."""
    labelled = rig.count(rig.settings.labelled_topic)
    rig.send(3000)
    until(lambda: rig.count(rig.settings.labelled_topic) > labelled + 100, "the burst is being labelled")


def share(workers, partitions=4):
    def shared():
        held = [worker.partitions() for worker in workers]
        return all(held) and sum(map(len, held)) == len(set().union(*held)) == partitions

    until(shared, "the workers share the partitions")


@fault(duplicates=True)
def worker_killed(rig):
    """Worker killed mid-batch, and a new one started"""
    worker = busy(rig)
    mid_batch(rig)
    worker.kill()
    rig.spawn()
    rig.recover()


@fault(duplicates=False)
def worker_terminated(rig):
    """Worker stopped by SIGTERM mid-batch, and a new one started"""
    worker = busy(rig)
    mid_batch(rig)
    assert worker.stop() == 0
    assert not rig.members()
    rig.spawn()
    rig.recover()


@fault(duplicates=True)
def worker_frozen(rig):
    """One of two workers frozen past its group timeout, then resumed"""
    other = rig.spawn(session_timeout=SHORT_SESSION)
    frozen = busy(rig, session_timeout=SHORT_SESSION)
    share([frozen, other])
    mid_batch(rig)
    frozen.freeze()
    rig.recover()
    frozen.resume()
    share([frozen, other])


@fault(duplicates=False)
def replicas_change(rig):
    """Replicas go from 1 to 3 to 1"""
    first = busy(rig)
    more = [rig.spawn(), rig.spawn()]
    mid_batch(rig)
    share([first, *more])
    mid_batch(rig)
    assert [first.stop(), more[0].stop()] == [0, 0]
    rig.recover()


@fault(duplicates=False)
def partitions_added(rig):
    """Partitions added, to a group that started at `latest`"""
    worker = busy(rig, start="latest")
    rig.admin.create_partitions({rig.input: 6})
    until(lambda: len(rig.ends(rig.input)) == 6, "the partitions are there")
    producer = rig.producer()
    for partition in (4, 5):
        rig.queue(20, producer, partition=partition)
    producer.flush()
    started = time.monotonic()
    rig.settle()
    rig.seconds_to_recover = time.monotonic() - started
    assert len(worker.partitions()) == 6


@fault(duplicates=True)
def broker_restarted(rig):
    """Broker restarted"""
    busy(rig)
    mid_batch(rig)
    rig.kafka.restart()
    rig.recover()


@fault(duplicates=True)
def broker_frozen(rig):
    """Broker frozen past the group timeout"""
    worker = busy(rig, session_timeout=SHORT_SESSION)
    mid_batch(rig)
    rig.kafka.freeze()
    until(lambda: worker.get("/readyz")[0] == 503, "the worker is not ready")
    rig.kafka.resume()
    rig.recover()
    worker.ready()


@fault(duplicates=True)
def broker_killed(rig):
    """Broker killed; its worker stopped, and a new one started before the broker is back"""
    worker = busy(rig, shutdown_timeout=2, session_timeout=SHORT_SESSION)
    mid_batch(rig)
    rig.kafka.kill()
    assert worker.stop() == 1
    assert "could not finish in time" in worker.lines()[-1]
    waiting = rig.spawn(startup_timeout=120)
    until(lambda: waiting.logged("waiting for Kafka"), "the new worker has found no broker")
    rig.kafka.start()
    rig.recover()


@fault(duplicates=True)
def output_refused(rig, faulty=None):
    """An output topic refuses writes; it is mended, and a new worker started"""
    worker = busy(rig, faulty=faulty)
    rig.configure(rig.settings.labelled_topic, {"max.message.bytes": 100})
    assert worker.wait() == 1
    assert worker.lines()[-1].startswith(
        f"modstream: cannot write to the topic {rig.settings.labelled_topic}"
    )
    rig.configure(rig.settings.labelled_topic, {"max.message.bytes": 1_048_588})
    rig.spawn()
    rig.recover()


def with_cache_fault(rig, harm, mend):
    """The same texts are sent before, during and after the fault, and must keep their scores."""

    def hits_from_repeats():
        before = worker.metric("modstream_cache_hits_total")
        for text in TEXTS:
            rig.put({"id": "repeat", "text": text})
        rig.settle()
        return worker.metric("modstream_cache_hits_total") - before

    worker = busy(rig, redis_url=rig.redis.url)
    hits_from_repeats()
    harm()
    try:
        rig.recover()
        assert hits_from_repeats() == 0
    finally:
        mend()
    until(hits_from_repeats, "the cache is back")
    risks = defaultdict(list)
    for event in rig.events():
        risks[event["post"]["text"]].append(event["risk"])
    assert all(max(risks[text]) - min(risks[text]) <= 0.002 for text in TEXTS)


@fault(duplicates=False)
def redis_killed(rig):
    """Redis killed"""
    with_cache_fault(rig, rig.redis.kill, rig.redis.start)


@fault(duplicates=False)
def redis_frozen(rig):
    """Redis frozen"""
    with_cache_fault(rig, rig.redis.freeze, rig.redis.resume)


@fault(duplicates=False)
def redis_full(rig):
    """Redis full"""
    with redis.Redis.from_url(rig.redis.url) as client:

        def fill():
            client.config_set("maxmemory", 1)
            client.flushall()

        with_cache_fault(rig, fill, lambda: client.config_set("maxmemory", 0))


@fault(duplicates=False)
def redis_garbage(rig):
    """Redis holds garbage under our keys"""
    with redis.Redis.from_url(rig.redis.url) as client:

        def spoil():
            for number, key in enumerate(client.keys(KEY_PREFIX + b"*")):
                client.set(key, [b"\xff\x00", b"", b'{"status": "scored"}'][number % 3])
                if number % 4 == 0:
                    client.pipeline().delete(key).lpush(key, "not a string").execute()

        with_cache_fault(rig, spoil, lambda: None)


def unscored(rig):
    return [event for event in rig.events() if event["status"] == "unscored"]


def send_trigger(rig):
    """Among other posts, so that it shares their batch."""
    rig.queue(20, partition=0)
    rig.put({"id": "trigger", "text": TRIGGER}, partition=0)
    rig.send(20, partition=0)


@fault(duplicates=False)
def model_fails_on_one_post(rig):
    """The model raises on one post"""
    worker = busy(rig, faulty="one_post")
    send_trigger(rig)
    rig.recover()
    assert [(event["post"]["id"], event["decision"]) for event in unscored(rig)] == [("trigger", "review")]
    assert worker.metric("modstream_model_failures_total") == 1
    assert TRIGGER not in worker.log.read_text()


def with_fatal_fault(rig, faulty, last_words):
    worker = busy(rig, faulty=faulty)
    send_trigger(rig)
    assert worker.wait() == 1
    assert last_words in worker.lines()[-1]
    assert TRIGGER not in worker.log.read_text()
    rig.spawn()
    rig.recover()
    assert not unscored(rig)


@fault(duplicates=True)
def model_fails_on_every_post(rig):
    """The model raises on every post: the worker exits, and a new one is started"""
    with_fatal_fault(rig, "every_post", "the model fails even on a harmless post")


@fault(duplicates=True)
def bug_in_the_agent(rig):
    """The agent raises: the worker exits, and a new one is started"""
    with_fatal_fault(rig, "bug", "unexpected KeyError")


@fault(duplicates=True)
def model_hangs(rig):
    """The model hangs: liveness fails, and the worker is replaced"""
    worker = busy(rig, faulty="hang", stall_timeout=3, shutdown_timeout=1, session_timeout=SHORT_SESSION)
    send_trigger(rig)
    until(lambda: worker.metric("modstream_lag") > 200 and worker.get("/healthz")[0] == 503, "liveness fails")
    until(lambda: worker.metric("modstream_lag_seconds") > 2, "the lag is shown in seconds")
    assert worker.metric("modstream_stalled_seconds") > 3
    assert worker.stop() == 1
    rig.spawn()
    rig.recover()


@fault(duplicates=False)
def out_of_memory(rig):
    """The device has no memory for more than 10 posts"""
    busy(rig, faulty="small_device")
    rig.send(500)
    rig.recover()
    assert not unscored(rig)


@fault(duplicates=False)
def transactions(rig):
    """Transactional input, with aborted records in the middle and at the end"""
    worker = rig.worker()
    producer = rig.producer(transactional_id=rig.input)
    producer.init_transactions()
    for end in [producer.commit_transaction, producer.abort_transaction] * 3:
        producer.begin_transaction()
        rig.queue(100, producer)
        producer.flush()
        end()
    until(lambda: rig.count(rig.input) == 600 + 6 * 4, "each transaction has its marker on each partition")
    rig.settle()
    assert len(rig.events()) == 300
    until(lambda: worker.metric("modstream_lag") == 0, "no lag is left")


@fault(duplicates=False)
def compaction(rig):
    """Compacted input, with offset gaps and tombstones"""
    rig.configure("1", {"log.cleaner.backoff.ms": 200}, kind="broker")
    rig.configure(
        rig.input, {"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": "0.0"}
    )
    rig.send(1000)
    rig.put(None, key=b"a1")

    def compacted():
        rig.send(20)
        return len(list(rig.read(rig.input))) < 500

    until(compacted, "the broker has compacted the topic")
    rig.configure(rig.input, {"cleanup.policy": "delete"})
    rig.put(None, key=b"gone")
    worker = rig.worker()
    rig.settle()
    assert worker.metric("modstream_skipped_total", kind="tombstone") >= 1
    assert worker.metric("modstream_deleted_unread_total") == 0


@fault(duplicates=False)
def compression(rig):
    """Input in gzip, snappy, lz4 and zstd"""
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        producer = rig.producer(compression_type=codec, linger_ms=100)
        rig.queue(200, producer)
        producer.flush()
    rig.worker()


@fault(duplicates=False)
def retention(rig):
    """70 records deleted before they were read: logged and counted, and not among the posts in"""
    assert rig.worker().stop() == 0
    rig.send(100, partition=0)
    rig.admin.delete_records({TopicPartition(rig.input, 0): 70})
    worker = rig.worker()
    rig.settle()
    [entry] = worker.logged("records were deleted before they were read")
    assert (entry["topic"], entry["partition"], entry["offset"], entry["count"]) == (rig.input, 0, 0, 70)
    assert worker.metric("modstream_deleted_unread_total") == 70
