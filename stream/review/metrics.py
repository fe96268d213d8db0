"""Every metric of the review page. Each description says what to do about the value."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector


class ReviewMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "modstream_review", "registry": self.registry}
        self.waiting = Gauge(
            "waiting_cases",
            "Flagged cases with no verdict. If it keeps growing, add moderators or raise the threshold.",
            **ours,
        )
        self.unread = Gauge(
            "unread",
            "Flagged events not yet in the queue. If it stays above 0, see whether the queue is full.",
            **ours,
        )
        self.full = Gauge(
            "full",
            "1 while the queue has no room, and new posts wait in Kafka. Raise review_megabytes before "
            "retention removes them.",
            **ours,
        )
        self.deleted_unread = Counter(
            "deleted_unread",
            "Flagged events that retention removed before they reached the queue. Alert on any; keep the "
            "topic longer.",
            **ours,
        )
        self._verdicts = Counter(
            "verdicts",
            "Verdicts sent. A flagged post judged fine is a false alarm, and a sample judged abusive is a "
            "miss: if either share is high, move the threshold.",
            ["source", "verdict"],
            **ours,
        )
        self.undone = Counter("undone", "Verdicts withdrawn. Take them off the verdicts sent.", **ours)
        self.send_failures = Counter(
            "send_failures",
            "Verdicts that Kafka did not confirm, whose cases stayed open. Check the broker and the feedback "
            "topic.",
            **ours,
        )
        for sample in (False, True):
            for abusive in (False, True):
                self.verdicts(sample, abusive)

    def verdicts(self, sample: bool, abusive: bool) -> Counter:
        return self._verdicts.labels("sample" if sample else "flagged", "abusive" if abusive else "fine")
