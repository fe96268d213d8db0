"""What `modstream evaluate` does with a paper's bundle."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from models.errors import ModstreamError
from stream.events import Post
from stream.policy import DEFAULT_REVIEW_RISK
from trainer.corpus import Corpus
from trainer.labelled.labels import Labels, shown
from trainer.labelled.sample import Sample, Scored
from trainer.papers import scoring
from trainer.papers.recipes import PaperBundle
from trainer.papers.scoring import Prediction, Score

Rows = Sequence[tuple[int, Post, dict[str, Any]]]


def print_public_scores(bundle: PaperBundle, corpus: Corpus, predictions: Path | None) -> None:
    scores, found = scoring.on_public_sets(bundle.model, corpus)
    _print(bundle, scores)
    if predictions:
        _write(predictions, found)


def write_predictions(bundle: PaperBundle, rows: Rows, path: Path) -> None:
    found = scoring.predict(bundle.model, [post["text"] for _, post, _ in rows])
    _write(path, [{"id": post["id"], **ours} for (_, post, _), ours in zip(rows, found, strict=True)])


def print_class_scores(bundle: PaperBundle, name: str, rows: Rows, labels: Labels) -> bool:
    """Does nothing, and returns False, unless the file's labels are the model's own classes."""
    task = bundle.model.task
    classes = {each.casefold(): each for each in task.classes}
    labelled = [(line, post, label) for line, post, record in rows if (label := labels.written(record))]
    if not any(label in classes for *_, label in labelled):
        return False
    for line, _, label in labelled:
        if label not in classes:
            raise ModstreamError(
                f"{name}: line {line}: the label {shown(label)} is none of {', '.join(task.classes)}: "
                "mend it, or leave it out with --skip"
            )
    found = scoring.classify(bundle.model, [post["text"] for _, post, _ in labelled])
    truth = [classes[label] for *_, label in labelled]
    _print(
        bundle, scoring.class_scores(f"{len(truth):,} posts", task, truth, [each["label"] for each in found])
    )
    if left_out := len(rows) - len(labelled):
        print(f"\nRows left out for having no label: {left_out:,}.")
    return True


def meanings(bundle: PaperBundle) -> dict[str, bool]:
    """Whether each of its classes is abusive. Raises ModstreamError if all are."""
    task = bundle.model.task
    if task.harmless is None:
        raise ModstreamError(
            f"{bundle.version} does not tell abusive from harmless. It can only be measured alone, "
            f"with no report, on posts that are labelled {', '.join(task.classes)}"
        )
    return {name: name != task.harmless for name in task.classes}


def score(sample: Sample, bundle: PaperBundle) -> Scored:
    """The risk is the chance of any class but the harmless one. No policy applies."""
    is_abusive = list(meanings(bundle).values())
    chances = np.array(bundle.model.chances([row.post["text"] for row in sample.rows]))
    risk = chances[:, is_abusive].sum(axis=1).round(4)
    return Scored(bundle.version, risk, np.ones(len(risk), bool), risk >= DEFAULT_REVIEW_RISK)


def _print(bundle: PaperBundle, scores: Iterable[Score]) -> None:
    lines = (
        [test, measure, f"{value:.1f}", "" if low is None else f"{low:.1f} to {high:.1f}"]
        for test, measure, value, low, high in scores
    )
    print(f"Model {bundle.version}, with {bundle.model.task.averaging} averages over its classes\n")
    if limit := bundle.manifest.limit:
        print(f"It is a try, trained with --limit {limit}.\n")
    print(scoring.markdown(["data", "measure", "%", "95% interval"], lines))


def _write(path: Path, predictions: Sequence[Prediction]) -> None:
    try:
        with path.open("wb") as file:
            file.writelines(orjson.dumps(each, option=orjson.OPT_APPEND_NEWLINE) for each in predictions)
    except OSError as error:
        raise ModstreamError(f"cannot write {path}: {error.strerror}") from None
    print(f"Predictions written to {path}: {len(predictions):,}", file=sys.stderr)
