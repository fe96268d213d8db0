"""The joint objective: the tasks' own losses, the task adversary and the orthogonality constraint."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.heads import AGGRESSION, BINARY, TARGET
from models.network import Network, mean, present
from trainer.lessons import UNKNOWN, Batch

_PROJECTION = 16
_EARLY, _IMITATION, _SPANS, _EDITS = 0.4, 0.15, 0.4, 1.0
_ADVERSARY, _ORTHOGONALITY = 0.02, 0.02
_COLUMN_WEIGHTS = {"risk": 1.0, "offensive": 1.0, "hate": 1.0, "targeted": 0.7}  # Other columns count half.
_POSTS = 48  # Losses are sums over this, not means, so that a post counts the same in a batch of any size.


class _Reverse(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor) -> Tensor:
        return features.view_as(features)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return -gradient


def reverse_gradient(features: Tensor) -> Tensor:
    """Unchanged on the way forward, so that what is behind learns to defeat what is in front."""
    reversed_features: Tensor = _Reverse.apply(features)
    return reversed_features


def orthogonality(shared: Tensor, private: Tensor) -> Tensor:
    """The squared Frobenius norm of the product of two sets of features, a row for each token."""
    return (private.T @ shared).square().sum()


def head_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy summed over the labels that are not NaN."""
    logits, known, targets = logits.float(), ~targets.isnan(), targets.nan_to_num()
    binary = slice(len(BINARY))
    weights = known[:, binary] * logits.new_tensor([_COLUMN_WEIGHTS.get(name, 0.5) for name in BINARY])
    loss = functional.binary_cross_entropy_with_logits(
        logits[:, binary], targets[:, binary], weights, reduction="sum"
    )
    for group in (AGGRESSION, TARGET):
        loss = loss - (targets[:, group] * logits[:, group].log_softmax(dim=1)).sum()
    return loss


def edit_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy over each word's candidates and keeping it, whose logit is zero."""
    table = logits.new_full((len(batch.choices), int(batch.ranks.max()) + 2), -1e4, dtype=torch.float32)
    table[:, 0] = 0
    table[batch.owners, batch.ranks + 1] = logits.float()
    return functional.cross_entropy(table, batch.choices, ignore_index=UNKNOWN, reduction="sum")


class Objective(nn.Module):
    """The network with the parts that only training needs.

    The adversary and the constraint see small projections, so that they cannot erase what the early heads
    need. The projections are fixed: learned ones would meet the constraint by collapsing.
    """

    views: Tensor

    def __init__(self, network: Network, normalizes: bool = True) -> None:
        super().__init__()
        self.network = network
        self.normalizes = normalizes
        self.register_buffer("views", nn.init.orthogonal_(torch.empty(network.shape.width, _PROJECTION)))
        self.discriminator = nn.Sequential(nn.Linear(_PROJECTION, 32), nn.GELU(), nn.Linear(32, 1))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The weighted losses by name. A batch without labels is normalization's turn: no deep layers."""
        shared, early, contexts = self.network.early(batch.tokens, batch.lengths)
        losses = {}
        if self.normalizes and len(batch.owners):
            (logits,) = self.network.rank(
                contexts.flatten(0, 1)[batch.word_places[batch.owners]], batch.candidates
            )
            losses["edits"] = _EDITS * edit_loss(logits, batch) / _POSTS

        classifies = not bool(batch.targets.isnan().all())
        private = contexts[:, :, :_PROJECTION]
        if classifies:
            deep, late, marks = self.network.late(shared, batch.lengths)
            private = deep @ self.views
            losses["late"] = head_loss(late, batch.targets) / _POSTS
            losses["early"] = _EARLY * head_loss(early, batch.targets) / _POSTS
            # The early heads stand in for the late ones on every score, labelled or not.
            losses["imitation"] = _IMITATION * head_loss(early, _chances(late.detach())) / _POSTS
            losses["spans"] = _SPANS * _span_loss(marks.flatten()[batch.word_places], batch.marks) / _POSTS
        if not self.normalizes:
            return losses

        view = shared @ self.views
        guess = self.discriminator(reverse_gradient(mean(view, batch.lengths))).float()
        task = torch.full_like(guess, classifies)
        losses["adversary"] = _ADVERSARY * functional.binary_cross_entropy_with_logits(guess, task)
        real = present(shared, batch.lengths)
        overlap = orthogonality(_standardize(view[real]), _standardize(private[real]))
        losses["orthogonality"] = _ORTHOGONALITY * overlap.float() / _PROJECTION
        return losses


def _chances(logits: Tensor) -> Tensor:
    logits = logits.float()
    groups = [logits[:, group].softmax(dim=1) for group in (AGGRESSION, TARGET)]
    return torch.cat([logits[:, : len(BINARY)].sigmoid(), *groups], dim=1)


def _span_loss(logits: Tensor, marks: Tensor) -> Tensor:
    known = ~marks.isnan()
    return functional.binary_cross_entropy_with_logits(logits[known].float(), marks[known], reduction="sum")


def _standardize(features: Tensor) -> Tensor:
    """Centred columns of length one, so that their products are correlations."""
    return functional.normalize(features.float() - features.float().mean(dim=0), dim=0)
