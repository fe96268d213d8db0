"""A paper's model on labelled posts: its predictions, and the papers' measures of them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support

from models.slurs import has_slur
from trainer import measures
from trainer.corpus import Corpus
from trainer.papers.joint import JointModel
from trainer.papers.model import Model
from trainer.papers.pairs import Pair, split
from trainer.papers.tasks import Task

Prediction = dict[str, Any]
LEXNORM = "Lexnorm15"


class Score(NamedTuple):
    test: str
    measure: str
    value: float  # In percent.
    low: float | None = None  # The ends of a 95% interval.
    high: float | None = None


def classify(model: Model, texts: Sequence[str]) -> list[Prediction]:
    return [
        {"label": model.label(chances), "scores": dict(zip(model.task.classes, chances, strict=True))}
        for chances in model.chances(texts)
    ]


def predict(model: Model, texts: Sequence[str]) -> list[Prediction]:
    """With `normalized` too, from a model that normalizes."""
    predictions = classify(model, texts)
    if isinstance(model, JointModel) and model.normalizes:
        for prediction, phrases in zip(predictions, model.normalize(list(map(split, texts))), strict=True):
            prediction["normalized"] = " ".join(filter(None, phrases))
    return predictions


def on_public_sets(model: Model, corpus: Corpus) -> tuple[list[Score], list[Prediction]]:
    scores: list[Score] = []
    predictions = []
    for test, where in model.task.tests.items():
        rows = corpus.rows(*where)
        found = classify(model, [row["text"] for row in rows])
        truth, weights = list(map(model.task.label, rows)), [row.get("weight", 1) for row in rows]
        scores += class_scores(test, model.task, truth, [each["label"] for each in found], weights)
        predictions += [
            {"test": test, "id": r.get("id"), **ours} for r, ours in zip(rows, found, strict=True)
        ]
    if isinstance(model, JointModel) and model.normalizes:
        rows = corpus.rows("lexnorm15", "test")
        pairs = list(map(Pair.of, rows))
        outputs = model.normalize([pair.words for pair in pairs])
        posts = [list(zip(*pair, ours, strict=True)) for pair, ours in zip(pairs, outputs, strict=True)]
        slurless = ([token for token in post if not has_slur(token[1].lower())] for post in posts)
        scores += [
            Score(LEXNORM, "F1", *measures.normalization_f1(posts)),
            Score(LEXNORM, "F1, slur edits left out", *measures.normalization_f1(slurless)),
        ]
        predictions += [
            {"test": LEXNORM, "id": row.get("id"), "output": ours}
            for row, ours in zip(rows, outputs, strict=True)
        ]
    return scores, predictions


def class_scores(
    test: str, task: Task, truth: Sequence[Any], found: Sequence[str], weights: Sequence[float] | None = None
) -> Iterator[Score]:
    shared = {"y_true": truth, "y_pred": found, "sample_weight": weights}
    precision, recall, *_ = precision_recall_fscore_support(**shared, average=task.averaging, zero_division=0)
    by_class = f1_score(**shared, labels=list(task.classes), average=None, zero_division=0)
    yield Score(test, "F1", *measures.f1(truth, found, task.averaging, weights))
    shares = {"precision": precision, "recall": recall, "accuracy": accuracy_score(**shared)}
    shares |= {f"F1 of {name}": value for name, value in zip(task.classes, by_class, strict=True)}
    yield from (Score(test, measure, 100 * float(value)) for measure, value in shares.items())


def markdown(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """A table that reads well on a terminal too."""
    rows = [header, *lines]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in rows)
