"""What `risk` means, and what each threshold catches, on test posts that people judged."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from trainer import measures
from trainer.corpus import Corpus, Row
from trainer.labelled.calibration import reliability
from trainer.labelled.curve import Curve, Estimate
from trainer.quality import Label, labelled
from trainer.report import shown
from trainer.sources import SOURCES

_SETS = ("ktc", "cad", "convabuse")
_THRESHOLDS = (0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98)
_RARE = 0.01  # The share of abuse for which precision is given.


def judged_posts(corpus: Corpus) -> list[Row]:
    """Test rows that are plainly abusive, as `risk` means it, or plainly not."""
    risks = [
        (row["text"], SOURCES[name].labels(row).get("risk"))
        for name in _SETS
        for row in corpus.rows(name, "test")
    ]
    for name in ("olid", "offenseval2020"):
        risks += [(row["text"], 0) for row in corpus.rows(name, "test_a") if row["label_a"] == "NOT"]
        risks += [(row["text"], row["label_b"] == "TIN") for row in corpus.rows(name, "test_b")]
    return [{"text": text, "abusive": bool(risk)} for text, risk in risks if risk in (0, 1)]


class Thresholds:
    def __init__(self, labels: dict[str, Label], posts: list[Row]) -> None:
        abusive = np.array([post["abusive"] for post in posts])
        risks = {
            name: np.array([event["risk"] for _, event in labelled(label, posts)])
            for name, label in labels.items()
        }
        self.posts, self.abusive = len(posts), int(abusive.sum())
        self._curves = [Curve(abusive, risk) for risk in risks.values()]
        self._reliabilities = {name: reliability(abusive, risk) for name, risk in risks.items()}

    def summary(self) -> dict[str, list[str]]:
        """A cell for each model."""
        rows = {
            f"recall at {rate:.1%} of harmless posts flagged": [
                _percent(found[1]) if (found := curve.recall_at(rate)) else "" for curve in self._curves
            ]
            for rate in (0.01, 0.001)
        }
        rows["precision at 0.5, when 1 post in 100 is abusive"] = [
            _percent(curve.precision(_RARE), curve.place(0.5)) for curve in self._curves
        ]
        rows["calibration error, in points"] = [
            f"{100 * found.error:.1f}" if found else "" for found in self._reliabilities.values()
        ]
        return rows

    def by_threshold(self) -> dict[str, list[str]]:
        """Of the first model: recall, false flags, and precision where abuse is rare."""
        curve = self._curves[0]
        columns = curve.recall, curve.false_rate, curve.precision(_RARE)
        return {str(at): [_percent(column, curve.place(at)) for column in columns] for at in _THRESHOLDS}

    def plot(self, path: Path) -> None:
        figure = Figure(figsize=(4.4, 3.4), layout="constrained")
        axes = figure.add_subplot(
            xlim=(0, 1), ylim=(0, 1), xlabel="mean risk", ylabel="share that is abusive"
        )
        axes.plot([0, 1], [0, 1], ":", color="grey", label="perfect")
        for name, found in self._reliabilities.items():
            if found:
                axes.plot(found.risk, found.abusive, "o-", label=name)
        axes.legend(frameon=False)
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
            figure.savefig(path, metadata={"Date": None})


def _percent(estimate: Estimate, place: int | tuple[()] = ()) -> str:
    figure = measures.Figure(*(100 * float(end[place]) for end in estimate))
    return "too few posts" if np.isnan(figure.value) else shown(figure)
