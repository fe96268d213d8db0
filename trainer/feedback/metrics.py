"""Every metric of the trainer. Each description says what to do about the value, and is its documentation."""

from typing import get_args

from stream.metrics import MetricSet
from trainer.feedback.report import Decision, Report


class TrainerMetrics(MetricSet):
    def __init__(self) -> None:
        super().__init__("modstream_trainer_")
        self.feedback = self._counter(
            "feedback",
            "Feedback read: stored, ignored (a repeat, outdated or erased) or dead. If any is dead, see why "
            "with `modstream tail dead`.",
            "outcome",
        )
        self.deleted_unread = self._counter(
            "deleted_unread",
            "Offsets of feedback that retention removed before they were read. Keep the topic longer.",
        )
        self.collecting = self._gauge(
            "collecting", "1 if Kafka and the store last answered. At 0 feedback waits in Kafka: see the log."
        )
        self.verdicts = self._gauge(
            "verdicts", "Verdicts in the store. The trainer's memory grows with them."
        )
        self.new_verdicts = self._gauge(
            "new_verdicts",
            "Verdicts since the last round. The next starts at retrain_after: lower that to learn sooner.",
        )
        self.serving_erased = self._gauge(
            "serving_erased",
            "1 if the current model learned from something that is erased. If it stays after the next round, "
            "promote the model that `modstream erase` names.",
        )
        self.rounds = self._counter(
            "rounds",
            "Rounds by decision. Refusals are usual. If failed, see the log; if held, promote the model.",
            "decision",
        )
        self.round_seconds = self._gauge(
            "round_seconds", "How long the last round took. If too long, give the trainer threads or a GPU."
        )
        self.round_time = self._gauge(
            "last_round_timestamp_seconds",
            "When the last round ended. If long ago, check that moderators' verdicts arrive.",
        )
        self.error = self._gauge(
            "held_out_error",
            "Squared error on held-out feedback in the last round. If the current model's climbs, traffic "
            "has drifted or the moderators disagree.",
            "model",
        )
        self.flag_rate = self._gauge(
            "flag_rate",
            "The share of traffic flagged in the last round. If the candidate's is well above the base "
            "model's, look for a moderator who flags too much.",
            "model",
        )
        for outcome in ("stored", "ignored", "dead"):
            self.feedback.labels(outcome)
        for decision in set(get_args(Decision)) - {"passed"}:
            self.rounds.labels(decision)

    def describe(self, report: Report) -> None:
        self.round_seconds.set(report.seconds)
        self.round_time.set(report.started_at.timestamp() + report.seconds)
        if found := report.findings:
            self.error.labels("current").set(found.held_out.current_error)
            self.error.labels("candidate").set(found.held_out.candidate_error)
            self.flag_rate.labels("base").set(found.traffic.base_flags / max(1, found.traffic.posts))
            self.flag_rate.labels("candidate").set(
                found.traffic.candidate_flags / max(1, found.traffic.posts)
            )
