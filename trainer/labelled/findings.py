"""The report's words and tables, which the terminal and the page both show."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from stream.policy import DEFAULT_REVIEW_RISK
from stream.printable import printable
from trainer.labelled.calibration import NEEDED_POSTS, reliability
from trainer.labelled.curve import MIN_FALSE_FLAGS, MIN_POSTS, Bools, Curve, Estimate, Floats
from trainer.labelled.ranking import auc, auc_margin
from trainer.labelled.sample import Sample, Scored

_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_FALSE_RATES = (0.01, 0.001)
_USUAL_SHARE = 0.01
_SHOWN_CHARACTERS = 400
_TOO_FEW = "too few"


@dataclass(frozen=True)
class Questions:
    precision: float
    budget: float
    # Of real traffic. None: thresholds are chosen for the file's own mix.
    abusive_share: float | None
    mistakes: int


@dataclass(frozen=True)
class Section:
    """Its text is plain and printable, with no markup."""

    title: str
    notes: list[str]
    header: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)


class Model:
    """One model's results on the sample."""

    def __init__(self, letter: str, abusive: Bools, scored: Scored) -> None:
        self.letter = letter
        self.scored = scored
        self.curve = Curve(abusive, scored.risk)
        self.reliability = reliability(abusive[scored.has_risk], scored.risk[scored.has_risk])


class Findings:
    """Of one model, or of two on the same posts."""

    def __init__(self, sample: Sample, scored: Sequence[Scored], questions: Questions) -> None:
        self.sample = sample
        self._asked = questions
        self._abusive = sample.abusive
        self._can_rank = min(self._abusive.sum(), (~self._abusive).sum()) >= MIN_POSTS
        self.models = [Model(letter, self._abusive, each) for letter, each in zip("AB", scored, strict=False)]
        self.sections = [
            Section(printable(sample.name), list(self._about())),
            self._headline(),
            *([self._comparison(*scored)] if len(scored) == 2 else []),
            self._suggestions(),
            *map(self._by_threshold, self.models),
            *(self._mistakes() if questions.mistakes else []),
        ]

    def _about(self) -> Iterator[str]:
        rows, curve = self.sample.rows, self.models[0].curve
        yield f"Posts: {len(rows):,}, of which {curve.abusive:,} abusive and {curve.harmless:,} harmless."
        repeats = len(rows) - len({row.post["text"] for row in rows})
        counts = {
            "Rows left out as unreadable": self.sample.unreadable,
            "Rows left out for having no label": self.sample.unlabelled,
            "Rows left out for a later row about the same post": self.sample.superseded,
            "Posts that repeat a text, and so make the intervals too narrow": repeats,
            "Posts with no score, being empty or too long": int((~self.models[0].scored.has_risk).sum()),
        }
        yield from (f"{what}: {count:,}." for what, count in counts.items() if count)
        for model in self.models:
            yield f"Model{self._letter(model)}: {printable(model.scored.model)}."
        risk = self.models[0].scored.risk
        if self._can_rank and auc(self._abusive, risk) + auc_margin(self._abusive, risk) < 0.5:
            yield "The harmless posts score higher. If the labels are reversed, see --abusive and --harmless."
        yield f'Brackets hold 95% intervals. "{_TOO_FEW}" marks what these posts cannot show.'

    def _headline(self) -> Section:
        names = ["ranking (AUC)", *(f"recall at {_exact(rate)} of harmless flagged" for rate in _FALSE_RATES)]
        columns = [
            [self._ranking(model), *(_recall_at(model.curve, rate) for rate in _FALSE_RATES), _error(model)]
            for model in self.models
        ]
        return Section(
            "Quality",
            ["Of these, only the calibration error depends on how much of the file is abusive."],
            ["figure", *(f"model{self._letter(model)}" for model in self.models)],
            [list(row) for row in zip([*names, "calibration error"], *columns, strict=True)],
        )

    def _ranking(self, model: Model) -> str:
        if not self._can_rank:
            return f"{_TOO_FEW}: needs {MIN_POSTS} posts of each kind"
        value, margin = auc(self._abusive, model.scored.risk), auc_margin(self._abusive, model.scored.risk)
        return f"{value:.2f} ({max(value - margin, 0):.2f}–{min(value + margin, 1):.2f})"

    def _comparison(self, first: Scored, second: Scored) -> Section:
        verdict = "There are too few posts to say which model ranks them better."
        if self._can_rank:
            gain = auc(self._abusive, second.risk) - auc(self._abusive, first.risk)
            margin = auc_margin(self._abusive, first.risk, second.risk)
            better = "Neither model clearly" if abs(gain) <= margin else "B" if gain > 0 else "A"
            verdict = (
                f"{better} ranks these posts better: "
                f"B's AUC less A's is {gain:+.3f} ({gain - margin:+.3f} to {gain + margin:+.3f})."
            )
        alone = first.flagged & ~second.flagged, second.flagged & ~first.flagged
        rows = [
            [name, *(f"{(flagged & kind).sum():,}" for flagged in alone)]
            for name, kind in (("abusive", self._abusive), ("harmless", ~self._abusive))
        ]
        return Section("A or B", [verdict], ["posts", "flagged only with A", "flagged only with B"], rows)

    def _suggestions(self) -> Section:
        asked, share = self._asked, self._asked.abusive_share
        rows = []
        for model in self.models:
            curve = model.curve
            figures = curve.recall, curve.precision(share), curve.queue(share)
            places = {
                f"{_exact(asked.precision)} precision": curve.for_precision(asked.precision, share),
                f"a budget of {_exact(asked.budget)}": curve.for_budget(asked.budget, share),
            }
            for wish, place in places.items():
                cells = ["none found" if self._can_rank else _TOO_FEW, "", "", ""]
                if place is not None and self._can_rank:
                    cells = [f"{curve.thresholds[place]:g}", *(_share(each, place) for each in figures)]
                rows.append([wish + self._letter(model, " with "), *cells])
        note = "For this file's mix of posts. If your traffic has less abuse, give --abusive-share."
        return Section(
            "Thresholds to choose",
            [f"For traffic of which {_exact(share)} is abusive." if share else note],
            ["for", "threshold", "recall", "precision", "posts flagged"],
            rows,
        )

    def _by_threshold(self, model: Model) -> Section:
        share = self._asked.abusive_share or _USUAL_SHARE
        rows = _rows(model.curve, {f"{threshold:g}": threshold for threshold in _THRESHOLDS}, share)
        note = f"The posts that are flagged are just those with a risk from {DEFAULT_REVIEW_RISK:g}."
        if (model.scored.flagged != (model.scored.risk >= DEFAULT_REVIEW_RISK)).any():
            rows += _rows(Curve(self._abusive, model.scored.flagged.astype(float)), {"policy": 1}, share)
            note = "The last row counts the policy's decisions, with its terms and other scores."
        return Section(
            "By threshold" + self._letter(model, " with "),
            [note],
            ["risk from", "recall", "harmless flagged", "precision", f"precision at {_exact(share)} abusive"],
            rows,
        )

    def _mistakes(self) -> Iterator[Section]:
        first, last = self.models[0].scored, self.models[-1].scored
        blame = np.abs(first.risk - self._abusive)
        by = self._letter(self.models[0], " with ")
        yield self._posts(f"Harmless posts flagged{by}", first.flagged & ~self._abusive, blame)
        yield self._posts(f"Abusive posts missed{by}", ~first.flagged & self._abusive, blame)
        if len(self.models) == 2:
            broken = (first.flagged == self._abusive) & (last.flagged != self._abusive)
            yield self._posts("Right with A and wrong with B", broken, np.abs(last.risk - self._abusive))

    def _posts(self, title: str, wrong: Bools, blame: Floats) -> Section:
        worst = sorted(np.flatnonzero(wrong), key=lambda index: -blame[index])[: self._asked.mistakes]
        rows = []
        for index in worst:
            line, post, _ = self.sample.rows[index]
            scores = (model.scored for model in self.models)
            risks = [f"{each.risk[index]:.2f}" if each.has_risk[index] else "none" for each in scores]
            cut = "…" if len(post["text"]) > _SHOWN_CHARACTERS else ""
            rows.append([str(line), *risks, printable(post["text"][:_SHOWN_CHARACTERS]) + cut])
        note = f"The worst {len(worst):,} of {wrong.sum():,}." if worst else "None."
        return Section(
            title, [note], ["line", *(f"risk{self._letter(m)}" for m in self.models), "post"], rows
        )

    def _letter(self, model: Model, before: str = " ") -> str:
        return before + model.letter if len(self.models) > 1 else ""


def _rows(curve: Curve, thresholds: dict[str, float], share: float) -> list[list[str]]:
    precision, in_traffic = curve.precision(), curve.precision(share)
    rows = []
    for name, threshold in thresholds.items():
        place = curve.place(threshold)
        caught, false_flags = curve.caught[place], curve.false_flags[place]
        cells = [
            _share(curve.recall, place, f": {caught:,} of {curve.abusive:,}"),
            _share(curve.false_rate, place, f": {false_flags:,} of {curve.harmless:,}"),
            _share(precision, place, f": {caught:,} of {caught + false_flags:,}"),
            _share(in_traffic, place),
        ]
        rows.append([name, *cells])
    return rows


def _recall_at(curve: Curve, false_rate: float) -> str:
    needed = round(MIN_FALSE_FLAGS / false_rate)
    if curve.harmless < needed:
        return f"{_TOO_FEW}: needs {needed:,} harmless posts"
    if curve.abusive < MIN_POSTS:
        return f"{_TOO_FEW}: needs {MIN_POSTS} abusive posts"
    found = curve.recall_at(false_rate)
    return f"{_share(found[1], ())}, from a risk of {found[0]:g}" if found else "no abusive post is caught"


def _error(model: Model) -> str:
    if model.reliability is None:
        return f"{_TOO_FEW}: needs {NEEDED_POSTS} posts, of both kinds"
    return f"{model.reliability.error:.2f}; chance alone gives {model.reliability.error_by_chance:.2f}"


def _share(estimate: Estimate, place: int | tuple[()], counts: str = "") -> str:
    """With only as many decimals as the interval's width deserves."""
    value, low, high = (100 * float(end[place]) for end in estimate)
    if math.isnan(value):
        return _TOO_FEW + counts
    decimals = 0 if high - low >= 4 else 1 if high >= 0.5 else 2
    return f"{value:.{decimals}f}% ({low:.{decimals}f}–{high:.{decimals}f})"


def _exact(share: float) -> str:
    return f"{100 * share:g}%"
