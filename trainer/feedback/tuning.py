"""Fit a candidate, starting from the base weights, and write its bundle."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.bundle import WEIGHTS, Bundle
from models.manifest import Scaling
from models.network import Heads, Network
from models.torch_engine import load_network
from models.words import Vocabulary
from trainer.export import export
from trainer.fitting import fit
from trainer.lessons import Batch, Lesson, collate, group
from trainer.losses import edit_loss, head_loss

RECIPE = "feedback"

_BATCH_TOKENS = 768
_POSTS = 32  # Losses are sums over this, so that a post counts the same in a batch of any size.
_EARLY, _SPANS = 0.5, 0.1
# The Transformer layers stay as they are: moving them gained little, and moved the scores of other posts.
_RATES = {"spelling": 5e-5, "early_heads": 5e-5, "late_heads": 1e-5}
_SUBWORD_RATE = 5e-3
# Adam takes full steps on gradients of any size. With this, a subword that is only replayed stays put.
_LEAST_GRADIENT = 1e-3
_TAGGER_RATES = {"thin": 2e-4, "tagger": 1e-3}
_RANGE_POSTS = 400


class _Objective(nn.Module):
    def __init__(self, network: Network, normalizes: bool) -> None:
        super().__init__()
        self.network = network
        self.normalizes = normalizes

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        # With dropout, the network would not give the base model's answers even before the first step.
        self.network.eval()
        shared, early, contexts = self.network.early(batch.tokens, batch.lengths)
        _, late, marks = self.network.late(shared, batch.lengths)
        known = ~batch.marks.isnan()
        losses = {
            "late": head_loss(late, batch.targets[:, 0]),
            "early": _EARLY * head_loss(early, batch.targets[:, 1]),
            "spans": _SPANS
            * functional.binary_cross_entropy_with_logits(
                marks.flatten()[batch.word_places][known].float(), batch.marks[known], reduction="sum"
            ),
        }
        if self.normalizes and len(batch.owners):
            places = batch.word_places[batch.owners]
            (logits,) = self.network.rank(contexts.flatten(0, 1)[places], batch.candidates)
            losses["edits"] = edit_loss(logits, batch)
        return {name: loss / _POSTS for name, loss in losses.items()}


def tune(
    base: Bundle,
    vocabulary: Vocabulary,
    lessons: Sequence[Lesson],
    normalizes: bool,
    device: torch.device,
    folder: Path,
    on_step: Callable[[], None],
) -> Bundle:
    """Shows each of `lessons` once. The tagger learns only if it `normalizes`."""
    network = load_network(base.folder / WEIGHTS, base.manifest.shape)
    calibration = base.manifest.calibration
    _absorb(network.early_heads, calibration.early)
    _absorb(network.late_heads, calibration.late)
    network.to(device)

    def to_batch(step: list[Lesson]) -> Batch:
        on_step()
        return collate(step, vocabulary, device)

    rng = Random(0)
    optimizers = _optimizers(network, _RATES | (_TAGGER_RATES if normalizes else {}))
    steps = group(lessons, _BATCH_TOKENS, rng)
    fit(_Objective(network, normalizes), optimizers, steps, to_batch)

    samples = rng.sample(lessons, min(len(lessons), _RANGE_POSTS))
    exported = export(network.cpu(), vocabulary, samples, RECIPE, folder, like=base)
    kept = calibration.model_copy(update={"early": Scaling(), "late": Scaling()})
    return Bundle.seal(folder, exported.manifest.model_copy(update={"calibration": kept}))


def _absorb(heads: Heads, scaling: Scaling) -> None:
    """Moves the calibration into the last layer. It is never fitted again: feedback is unlike traffic."""
    scale = torch.tensor(scaling.scale)
    heads.out.weight.mul_(scale[:, None])
    heads.out.bias.mul_(scale).add_(torch.tensor(scaling.offset))


def _optimizers(network: Network, rates: dict[str, float]) -> list[torch.optim.Optimizer]:
    """The parts that have no rate stay as they are."""
    groups = [
        {"params": list(network.get_submodule(name).requires_grad_().parameters()), "lr": rate}
        for name, rate in rates.items()
    ]
    return [
        torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True),
        torch.optim.SparseAdam(
            network.subwords.requires_grad_().parameters(), _SUBWORD_RATE, eps=_LEAST_GRADIENT
        ),
    ]
