"""Every metric of the worker. Each description says what to do about the value, and is its documentation."""

import threading
from collections import Counter as Tally
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from stream.events import Decision
from stream.labeller import Labelled, Labeller

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_SIZES = tuple(2**power for power in range(13))


class MetricSet:
    """A registry of its own, with the process's metrics in it."""

    def __init__(self, prefix: str = "modstream_") -> None:
        self._prefix = prefix
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

    def _counter(self, name: str, advice: str, *labels: str) -> Counter:
        return Counter(self._prefix + name, advice, labels, registry=self.registry)

    def _gauge(self, name: str, advice: str, *labels: str) -> Gauge:
        return Gauge(self._prefix + name, advice, labels, registry=self.registry)

    def _histogram(self, name: str, advice: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
        return Histogram(self._prefix + name, advice, labels, registry=self.registry, buckets=buckets)


class LabellingMetrics(MetricSet):
    """Of any process that labels posts. Safe to update from any thread. A repeated post is counted again."""

    def __init__(self) -> None:
        super().__init__()
        self.posts = self._counter(
            "posts",
            "Posts labelled. Its rate is the throughput. If the share to review jumps, look for a raid or a "
            "change of model or policy.",
            "decision",
        )
        self.batch_size = self._histogram(
            "batch_size", "Records in a batch. Always at the limit means that the worker is behind.", _SIZES
        )
        self.stage_seconds = self._histogram(
            "stage_seconds",
            "A batch's time in parse, cache, model, policy, encode and send. Model should be the largest; "
            "if cache or send is, look at Redis or the brokers.",
            _SECONDS,
            "stage",
        )
        self.scored = self._counter("scored", "Distinct texts given to the model. This is what costs cores.")
        self.early_exits = self._counter(
            "early_exits", "Texts that left the model early. If their share falls, expect to need more cores."
        )
        self.model_failures = self._counter(
            "model_failures",
            "Texts that the model failed on, sent to review unscored. Any is a bug to report.",
        )
        self.cache_hits = self._counter(
            "cache_hits", "Posts answered by Redis or, with none, from memory. If near 0, Redis can go."
        )
        self.cache_configured = self._gauge(
            "cache_configured", "1 if Redis is set. Alert when this is 1 and the cache is not up."
        )
        self.cache_up = self._gauge(
            "cache_up",
            "1 if Redis is set and last answered. At 0 the results are the same, but repeats cost more.",
        )
        self.policy_refused = self._gauge(
            "policy_refused",
            "1 if the policy file has a fault, and the last good one is in use. Mend the file.",
        )
        self.model = self._gauge(
            "model_info",
            "Always 1. The labels should be the same on every worker, except during a deploy or a release.",
            "model",
            "engine",
            "policy",
        )
        self.model_swaps = self._counter(
            "model_swaps", "Changes of model since the start. If decisions shift after one, roll it back."
        )
        self.releases_refused = self._counter(
            "releases_refused", "Releases that could not be fetched, verified or run. The log says why."
        )
        self.release_behind = self._gauge(
            "release_behind",
            "1 while the newest release is refused or cannot be read, and an older model serves. Mend the "
            "store, or roll back.",
        )
        self._describing = threading.Lock()
        self._versions: tuple[str, ...] = ()
        for decision in get_args(Decision):
            self.posts.labels(decision)

    def count(self, labelled: Labelled) -> None:
        for decision, count in Tally(event["decision"] for event in labelled.events).items():
            self.posts.labels(decision).inc(count)
        for stage, seconds in labelled.seconds.items():
            self.stage_seconds.labels(stage).observe(seconds)
        self.scored.inc(labelled.scored)
        self.early_exits.inc(labelled.early_exits)
        self.model_failures.inc(labelled.failures)
        self.cache_hits.inc(labelled.cache_hits)

    def describe(self, labeller: Labeller) -> None:
        self.cache_configured.set(labeller.cache is not None)
        self.cache_up.set(bool(labeller.cache and labeller.cache.up))
        self.policy_refused.set(labeller.policy_file.refused)
        with self._describing:
            moderator = labeller.moderator
            versions = (moderator.version, moderator.engine_name, labeller.policy.version)
            if versions != self._versions:
                self._versions = versions
                self.model.clear()
                self.model.labels(*versions).set(1)


class Metrics(LabellingMetrics):
    """The worker's."""

    def __init__(self) -> None:
        super().__init__()
        self.dead_letters = self._counter(
            "dead_letters", "Records that could not be read. Read their reasons, mend the cause and redrive."
        )
        self.skipped = self._counter(
            "skipped",
            "Tombstones and filtered records. If nearly all are filtered, check the filter.",
            "kind",
        )
        self.deleted_unread = self._counter(
            "deleted_unread",
            "Offsets that retention removed before they were read, so never moderated. Alert on any; add "
            "workers or keep the input longer.",
        )
        self.lag = self._gauge(
            "lag",
            "Offsets not yet delivered. If it grows, add workers, up to one a partition.",
            "topic",
            "partition",
        )
        self.lag_seconds = self._gauge(
            "lag_seconds",
            "How far behind the slowest partition is, by its records' timestamps. Posts wait about this long "
            "to be moderated: if it grows, add workers.",
        )
        self.stalled_seconds = self._gauge(
            "stalled_seconds",
            "Time since a batch was delivered or there was nothing to do. A few seconds are usual. If it "
            "grows, look at the brokers, and then restart the worker.",
        )
        self.partitions = self._gauge(
            "partitions", "Partitions that this worker has. At 0 it is a spare: add partitions to use it."
        )
        self.rebalances = self._counter(
            "rebalances", "Assignments received. If it climbs with no deploy, look for workers that restart."
        )
        self.batch_seconds = self._histogram(
            "batch_seconds", "Time from reading a batch to its delivery. If high, see the stages.", _SECONDS
        )
        for kind in ("tombstone", "filtered"):
            self.skipped.labels(kind)
