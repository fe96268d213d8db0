"""The report's plots. None holds any text from the file."""

import io
from collections.abc import Callable, Iterator
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from trainer.labelled.curve import MIN_FALSE_FLAGS, Estimate, Floats
from trainer.labelled.findings import Model

# Told apart with any colour vision.
_COLOURS = {"A": "#0072b2", "B": "#d55e00"}


class Plot(NamedTuple):
    title: str
    caption: str
    # None when there are too few posts.
    svg: bytes | None


def plots(models: list[Model]) -> Iterator[Plot]:
    kinds = (
        (_recall, "Recall", "The share of abusive posts that each threshold flags."),
        (_precision, "Precision", "The share of flagged posts that is abusive, in this file."),
        (_trade, "Recall against false flags", "Whatever the share of abuse. Higher is better."),
        (_reliability, "Reliability", "Below the diagonal, risk overstates the abuse in this file."),
    )
    for draw, title, caption in kinds:
        yield Plot(title, caption, _svg(draw, models))


def _svg(draw: Callable[[Axes, Model], bool], models: list[Model]) -> bytes | None:
    figure = Figure(figsize=(4.8, 3.3), layout="constrained")
    axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1.02))
    drawn = [draw(axes, model) for model in models]
    if not any(drawn):
        return None
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if len(models) > 1:
        axes.legend(frameon=False)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg")
    return svg.getvalue()


def _band(axes: Axes, model: Model, across: Floats, estimate: Estimate) -> bool:
    colour = _COLOURS[model.letter]
    axes.plot(across, estimate.value, color=colour, label=model.letter)
    axes.fill_between(across, estimate.low, estimate.high, color=colour, alpha=0.15, linewidth=0)
    return bool(((estimate.value >= 0) & (across >= 0)).any())


def _recall(axes: Axes, model: Model) -> bool:
    axes.set(xlabel="threshold", ylabel="recall")
    return _band(axes, model, model.curve.thresholds, model.curve.recall)


def _precision(axes: Axes, model: Model) -> bool:
    axes.set(xlabel="threshold", ylabel="precision")
    return _band(axes, model, model.curve.thresholds, model.curve.precision())


def _trade(axes: Axes, model: Model) -> bool:
    least = MIN_FALSE_FLAGS / max(model.curve.harmless, 2 * MIN_FALSE_FLAGS)
    axes.set(xlabel="harmless posts flagged", ylabel="recall", xlim=(least, 1))
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.tick_params(which="minor", labelbottom=False)
    return _band(axes, model, model.curve.false_rate.value, model.curve.recall)


def _reliability(axes: Axes, model: Model) -> bool:
    if model.reliability is None:
        return False
    risk, abusive, error, _ = model.reliability
    axes.set(xlabel="mean risk", ylabel="abusive")
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    axes.plot(risk, abusive, "o-", color=_COLOURS[model.letter], label=f"{model.letter}: error {error:.2f}")
    return True
