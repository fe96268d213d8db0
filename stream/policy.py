"""From scores to a decision."""

from models.verdict import Verdict
from stream.events import Decision, Reason


class Policy:
    version = "default"

    def decide(self, text: str, verdict: Verdict) -> tuple[Decision, list[Reason]]:
        if verdict["status"] == "unscored":
            return "review", [{"rule": "unscored"}]
        if "scores" in verdict and verdict["scores"]["risk"] >= 0.5:
            return "review", [{"rule": "risk", "value": verdict["scores"]["risk"], "threshold": 0.5}]
        if verdict["status"] == "unsupported_language":
            return "abstain", [{"rule": "unsupported_language"}]
        return "allow", []
