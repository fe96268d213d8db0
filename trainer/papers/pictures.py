"""Figures 3, 4 and 5 of Wu et al., from finished runs."""

from statistics import mean
from typing import cast

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trainer.papers.joint import JointModel
from trainer.papers.pairs import split
from trainer.papers.results import Results
from trainer.papers.rows import BY_SHARE, COLD, JOINT, SHARES
from trainer.papers.scoring import LEXNORM

_POST = "lol u r such a dumb loser , ppl hate u"


def _shares(results: Results) -> Figure:
    """Each seed is a dot, since seeds differ as much as the lines do. A line joins their means."""
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    panels = figure.subplots(1, 3)
    for axes, test in zip(panels, ("FB", "TW", LEXNORM), strict=True):
        for title, rows in BY_SHARE.items():
            seeds = [[score.value for score in results.scores(row, test, "F1")] for row in rows]
            if all(seeds):
                (line,) = axes.plot(SHARES, list(map(mean, seeds)), label=title)
                for share, values in zip(SHARES, seeds, strict=True):
                    axes.plot([share] * len(values), values, ".", color=line.get_color())
        axes.set(title=test, xlabel="share of the normalization data", ylabel="F1", xticks=SHARES)
    figure.legend(handles=panels[0].get_legend_handles_labels()[0], frameon=False, loc="outside right center")
    return figure


def _curves(results: Results) -> Figure:
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    for axes, job in zip(figure.subplots(1, 2), ("classification", "normalization"), strict=True):
        for title, row in (("warm start", JOINT), ("cold start", COLD)):
            curve = results.of(row)[0].manifest.stages[-1].curve
            axes.plot(range(1, len(curve) + 1), [scores[job] for scores in curve], "o-", label=title)
        axes.set(title=job, xlabel="epoch of joint training", ylabel="development F1")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _attention(results: Results) -> Figure:
    with results.claim(JOINT, 0):
        model, words = cast(JointModel, results.bundle(JOINT, 0).model), split(_POST)
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    for axes, (name, weights) in zip(figure.subplots(1, 3), model.attention(words).items(), strict=True):
        axes.imshow(weights.numpy(), cmap="Blues", vmin=0)
        axes.set_title(f"{name} encoder")
        axes.set_xticks(range(len(words)), words, rotation=90)
        axes.set_yticks(range(len(words)), words)
    normalized = " ".join(model.normalize([words])[0])
    figure.suptitle(f"{model.label(model.chances([_POST])[0])}: {normalized}", parse_math=False)
    return figure


PICTURES = {"figure-3": _shares, "figure-4": _curves, "figure-5": _attention}
