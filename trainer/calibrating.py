"""Fit a bundle's calibration, its early exit and its span threshold on development data.

The logits come from the int8 engine, so that what is tuned is what is served.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import batched, product

import numpy as np
import torch
from torch import Tensor

from models.bundle import Bundle
from models.heads import AGGRESSION, COLUMNS, OFFENSIVE, TARGET, TARGETED, alarms, probabilities
from models.judge import Judge
from models.manifest import Calibration, Scaling
from models.onnx_engine import OnnxEngine
from models.packing import Floats
from models.words import Vocabulary
from trainer.lessons import Lesson
from trainer.losses import head_loss

_LOST_HARM, _LOST_AGGRESSION = 0.01, 0.03  # Shares of the late heads' positives that early exit may lose.
_AT_ONCE = 512
# The targets' logits lie close together. Blurred, the rarest would get credit without ever being chosen.
_SHARPNESS, _TARGET_SHARPNESS = 2, 8


def calibrate(bundle: Bundle, vocabulary: Vocabulary, dev: Mapping[str, Sequence[Lesson]]) -> Bundle:
    judge = Judge(OnnxEngine(bundle, torch.get_num_threads()), vocabulary, Calibration())
    lessons = [lesson for some in dev.values() for lesson in some]
    sources = np.repeat(list(dev), [len(some) for some in dev.values()])
    judged = [
        judge.judge([lesson.words for lesson in some]) for some in batched(lessons, _AT_ONCE, strict=False)
    ]
    early = np.concatenate([judgement.early_logits for judgement in judged])
    late = np.concatenate([judgement.logits for judgement in judged])
    targets = np.stack([lesson.targets for lesson in lessons])

    late_scaling = _fit_scaling(late, targets)
    _favour_macro_f1(late_scaling, late[sources == "olid"], targets[sources == "olid"])
    late_chances = probabilities(late * late_scaling.scale + late_scaling.offset)
    early_scaling = _fit_scaling(early, late_chances)
    early_chances = probabilities(early * early_scaling.scale + early_scaling.offset)

    marks = [marks for judgement in judged for marks in judgement.marks]
    marked = [
        (found, np.array(lesson.marks))
        for found, lesson, source in zip(marks, lessons, sources, strict=True)
        if source == "toxic_spans" and found is not None
    ]
    calibration = Calibration(
        early=early_scaling,
        late=late_scaling,
        exit_below=_widest_exit(alarms(early_chances), alarms(late_chances)),
        span_above=max(np.arange(-2, 1, 0.25).tolist(), key=lambda threshold: _span_score(marked, threshold)),
    )
    return Bundle.seal(bundle.folder, bundle.manifest.model_copy(update={"calibration": calibration}))


def _fit_scaling(logits: Floats, targets: Floats) -> Scaling:
    """Platt scaling, held near the identity where labels are few. The labels of one choice share a scale."""
    raw, wanted = torch.tensor(logits).float(), torch.tensor(targets).float()
    leaders = torch.arange(len(COLUMNS))
    for group in (AGGRESSION, TARGET):
        leaders[group] = group.start

    def loss(change: Tensor) -> Tensor:
        return head_loss(raw * (1 + change[0, leaders]) + change[1], wanted) + 5 * change.square().sum()

    scale, offset = _minimize(loss, (2, len(COLUMNS)))
    return Scaling(scale=(1 + scale[leaders]).tolist(), offset=offset.tolist())


def _favour_macro_f1(scaling: Scaling, logits: Floats, targets: Floats) -> None:
    """OLID's three scores are read as labels and judged by macro F1, so shift them to a smooth form of it."""
    scaled = torch.tensor(logits * scaling.scale + scaling.offset).float()
    wanted = torch.tensor(targets)

    def loss(shift: Tensor) -> Tensor:
        shifted = scaled + shift
        chosen = (_TARGET_SHARPNESS * shifted[:, TARGET]).softmax(dim=1)
        total = 0.003 * shift.square().sum() - _soft_macro_f1(chosen, wanted[:, TARGET])
        for column in (OFFENSIVE, TARGETED):
            yes, truth = (_SHARPNESS * shifted[:, column]).sigmoid(), wanted[:, column]
            total = total - _soft_macro_f1(torch.stack([yes, 1 - yes], 1), torch.stack([truth, 1 - truth], 1))
        return total

    scaling.offset = (torch.tensor(scaling.offset) + _minimize(loss, (len(COLUMNS),))).tolist()


def _soft_macro_f1(chances: Tensor, truth: Tensor) -> Tensor:
    known = ~truth[:, 0].isnan()
    chances, truth = chances[known], truth[known]
    return (2 * (chances * truth).sum(dim=0) / ((chances + truth).sum(dim=0) + 1)).mean()


def _minimize(loss: Callable[[Tensor], Tensor], shape: tuple[int, ...]) -> Tensor:
    point = torch.zeros(shape, requires_grad=True)
    optimizer = torch.optim.Adam([point], lr=0.02)
    for _ in range(400):
        (point.grad,) = torch.autograd.grad(loss(point), point)
        optimizer.step()
    return point.detach()


def _widest_exit(early: Floats, late: Floats) -> list[float]:
    """The limits that let most windows out while losing few of those that the late heads would raise."""
    allowed = np.array([_LOST_HARM] * (early.shape[1] - 1) + [_LOST_AGGRESSION]) * (late >= 0.5).sum(axis=0)
    best, most = [0.0] * early.shape[1], 0
    for harm, aggression in product(
        np.arange(0.02, 0.4, 0.01).round(2), np.arange(0.05, 0.51, 0.05).round(2)
    ):
        limits = [float(harm)] * (early.shape[1] - 1) + [float(aggression)]
        exits = (early < limits).all(axis=1)
        if exits.sum() > most and ((late[exits] >= 0.5).sum(axis=0) <= allowed).all():
            best, most = limits, int(exits.sum())
    return best


def _span_score(marked: Sequence[tuple[Floats, Floats]], threshold: float) -> float:
    """Word F1, summed over posts."""
    found = [(logits >= min(threshold, float(logits.max())), truth) for logits, truth in marked]
    return float(sum(2 * (ours * truth).sum() / (ours.sum() + truth.sum()) for ours, truth in found))
