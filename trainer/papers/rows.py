"""The papers' tables and figures as settings of the recipes, with what the papers report for them."""

from collections.abc import Sequence
from typing import NamedTuple

from trainer.papers.options import JointOptions, TwoLayerOptions


class Row(NamedTuple):
    recipe: str
    settings: tuple[tuple[str, object], ...] = ()

    def but(self, **settings: object) -> Row:
        return Row(self.recipe, tuple(sorted((dict(self.settings) | settings).items())))


class Line(NamedTuple):
    title: str
    row: Row
    paper: Sequence[float | None] = ()  # By column.
    test: str = ""  # For the columns that name none.


class Table(NamedTuple):
    title: str
    columns: Sequence[tuple[str, str]]  # A test and a measure.
    lines: Sequence[Line]


DEVELOPMENT = "development"  # In place of a test.
JOINT = Row(JointOptions.recipe)
COLD = JOINT.but(warm_epochs=0)
_STANDALONE = JOINT.but(normalization="none", network="transformer")
_PIPELINE = JOINT.but(normalization="pipeline", network="transformer")
_PLAIN = JOINT.but(network="transformer")
_NEITHER = JOINT.but(adversary=0, orthogonality=0)
_NO_ADVERSARY = JOINT.but(adversary=0)
_NO_NORMALIZATION = JOINT.but(normalization="none")
_RANDOM = JOINT.but(vectors="random")
_TRAC = [("FB", "F1"), ("TW", "F1"), ("Lexnorm15", "F1"), (DEVELOPMENT, "F1")]

# Figure 3's curves, each over the shares of the normalization data.
SHARES = (0.25, 0.5, 1)
BY_SHARE = {
    title: [row.but(normalization_share=share) if share < 1 else row for share in SHARES]
    for title, row in (("shared-private", JOINT), ("joint Transformer", _PLAIN), ("pipeline", _PIPELINE))
} | {"standalone": [_STANDALONE] * len(SHARES)}

_OTHER_SETS = {"OLID": "olid", "HSOL": "hsol", "Jigsaw": "jigsaw"}
_TABLE_4 = (
    ("standalone CNN+GRU", _STANDALONE.but(network="cnn-gru"), (76.1, 89.2, 90.0)),
    ("standalone Transformer", _STANDALONE, (80.1, 88.1, 91.4)),
    ("joint GRU", JOINT.but(network="gru"), (80.7, 88.9, 92.0)),
    ("joint Transformer", _PLAIN, (81.2, 90.6, 92.1)),
    ("joint, shared-private", JOINT, (83.7, 94.4, 93.4)),
)

_SUB_TASKS = {level: Row(TwoLayerOptions.recipe).but(task=level) for level in "abc"}
_BRANCHES = {"MLP": "mlp", "BiLSTM": "lstm", "both": "both"}
_B, _C = (_SUB_TASKS[level].but(branches="both") for level in "bc")
_MISSES = {
    "B": _B,
    "B, balanced classes": _B.but(balanced=True),
    "B, MLP": _B.but(branches="mlp"),
    "B, MLP, balanced classes": _B.but(branches="mlp", balanced=True),
    "C": _C,
    "C, balanced classes": _C.but(balanced=True),
    "C, half the posts": _C.but(training_share=0.5),
    "C, a quarter of the posts": _C.but(training_share=0.25),
}


def _sub_task_c(measures: Sequence[str], *paper: Sequence[float]) -> tuple[list[tuple[str, str]], list[Line]]:
    columns = [(test, measure) for test in ("OLID", "OffensEval 2020") for measure in measures]
    branches = zip(_BRANCHES.items(), paper, strict=True)
    return columns, [Line(title, _SUB_TASKS["c"].but(branches=name), own) for (title, name), own in branches]


TABLES = {
    "two-layer-1": Table(
        "Hanahata and Aono, table 1: macro F1",
        [("OffensEval 2020", "F1"), ("OLID", "F1")],
        [
            Line(f"{level.upper()}, {title}", row.but(branches=name), [paper] if name == "both" else [])
            for (level, row), paper in zip(_SUB_TASKS.items(), (86.5, 56.4, 57.2), strict=True)
            for title, name in _BRANCHES.items()
        ],
    ),
    "two-layer-2": Table(
        "Hanahata and Aono, table 2: sub-task C, accuracy and macro F1",
        *_sub_task_c(["accuracy", "F1"], (71.2, 54.6), (71.1, 58.5), (72.5, 59.3)),
    ),
    "two-layer-3": Table(
        "Hanahata and Aono, table 3: sub-task C by class",
        *_sub_task_c(["F1 of IND", "F1 of GRP", "F1 of OTH"], (82, 58, 24), (82, 61, 32), (82, 63, 33)),
    ),
    "two-layer-misses": Table(
        "Why sub-tasks B and C fall short",
        [(DEVELOPMENT, "F1"), ("OffensEval 2020", "F1"), ("OffensEval 2020", "F1 of OTH"), ("OLID", "F1")],
        [Line(title, row) for title, row in _MISSES.items()],
    ),
    "joint-2": Table(
        "Wu et al., table 2: weighted F1 on TRAC-1, and Lexnorm15's F1",
        _TRAC,
        [
            Line("standalone RCNN", _STANDALONE.but(network="rcnn"), (53.6, 46.2)),
            Line("standalone CNN+GRU", _STANDALONE.but(network="cnn-gru"), (58.6, 46.3)),
            Line("standalone Transformer", _STANDALONE, (59.0, 47.6)),
            Line("pipeline RCNN", _PIPELINE.but(network="rcnn"), (54.8, 47.3, 46.1)),
            Line("pipeline CNN+GRU", _PIPELINE.but(network="cnn-gru"), (60.4, 48.6, 46.1)),
            Line("pipeline Transformer", _PIPELINE, (60.8, 49.8, 46.1)),
            Line("joint GRU", JOINT.but(network="gru"), (57.6, 50.5, 45.4)),
            Line("joint Transformer", _PLAIN, (61.9, 51.9, 47.2)),
            Line("joint, shared-private", JOINT, (64.0, 53.6, 48.2)),
            Line("the same, random word vectors", _RANDOM, (62.1, 52.5, 46.0)),
        ],
    ),
    "joint-3": Table(
        "Wu et al., table 3: ablations",
        _TRAC,
        [
            Line("whole, beside the paper's with BERT", JOINT, (65.2, 55.5, 50.2)),
            Line("cold start", COLD, (59.0, 52.2, 40.1)),
            Line("no adversarial loss", _NO_ADVERSARY, (63.6, 51.5, 46.0)),
            Line("no orthogonality loss", JOINT.but(orthogonality=0), (62.9, 50.8, 45.8)),
            Line("neither loss", _NEITHER, (62.3, 49.9, 45.4)),
            Line("no normalization, same encoders", _NO_NORMALIZATION),
        ],
    ),
    "joint-4": Table(
        "Wu et al., table 4: weighted F1 on the other sets",
        [("", "F1"), (DEVELOPMENT, "F1")],
        [
            Line(f"{test}, {title}", row.but(task=task), [paper[index]], test)
            for index, (test, task) in enumerate(_OTHER_SETS.items())
            for title, row, paper in _TABLE_4
        ],
    ),
    "figure-3": Table(
        "Wu et al., figure 3: less normalization data",
        _TRAC,
        [
            Line(f"{title}, {share:.0%}", row)
            for title, rows in BY_SHARE.items()
            for share, row in zip(SHARES, rows, strict=True)
            if row != _STANDALONE or share == 1
        ],
    ),
    "figure-4": Table(
        "Wu et al., figure 4: training curves", _TRAC, [Line("warm start", JOINT), Line("cold start", COLD)]
    ),
    "figure-5": Table("Wu et al., figure 5: attention", _TRAC, [Line("joint, shared-private", JOINT)]),
}

# B comes last: it has five times as many posts for BERT to read.
_TWO_LAYER = [_SUB_TASKS[level].but(branches=name) for level in "acb" for name in _BRANCHES.values()]
_HEADLINES = [JOINT, _STANDALONE, _PIPELINE, _NEITHER]
_CONTROLS = [_NO_ADVERSARY, _NO_NORMALIZATION]  # Each differs from the whole model in one thing.
# Each run's row and seed, the most wanted first.
QUEUE = list(
    dict.fromkeys(
        [
            *((row, 0) for row in [*_TWO_LAYER, *_HEADLINES]),
            *((JOINT.but(task=task), 0) for task in _OTHER_SETS.values()),
            *((row, seed) for seed in (1, 2) for row in [*_HEADLINES, *_TWO_LAYER]),
            *((line.row, 0) for table in TABLES.values() for line in table.lines),
            *((row, seed) for seed in (1, 2) for row in [*_MISSES.values(), *_CONTROLS]),
        ]
    )
)
