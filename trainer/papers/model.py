"""What both recipes' models can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from pydantic import BaseModel
from sklearn.metrics import f1_score
from torch import Tensor, nn
from torch.nn import functional

from trainer.papers.features import Features
from trainer.papers.options import Options
from trainer.papers.tasks import TASKS, Labelled


class Vocabulary(BaseModel):
    read: list[str] = []  # The words that have a random vector.
    written: list[str] = []  # The words that the decoder can write.


class Model(ABC):
    def __init__(self, options: Options, device: torch.device) -> None:
        torch.manual_seed(options.seed)
        self.task = TASKS[options.task]
        self.device = device
        self.networks = nn.ModuleDict()
        self.vocabulary = Vocabulary()
        self.features: Features | None = None

    @abstractmethod
    def chances(self, texts: Sequence[str]) -> list[list[float]]:
        """Of each of the task's classes."""

    def put(self, tensor: Tensor) -> Tensor:
        """On the device. Steps are short, so a GPU is not waited for."""
        return tensor.to(self.device, non_blocking=True)

    def label(self, chances: Sequence[float]) -> str:
        return self.task.classes[chances.index(max(chances))]

    def f1(self, posts: Sequence[Labelled], chances: Sequence[Sequence[float]]) -> float:
        truth = [post.label for post in posts]
        return 100 * float(f1_score(truth, list(map(self.label, chances)), average=self.task.averaging))

    def class_loss(self, logits: Tensor, labels: Sequence[str], weights: Tensor | None = None) -> Tensor:
        """Summed over the posts. `weights` are by class."""
        classes = self.put(torch.tensor([self.task.classes.index(label) for label in labels]))
        return functional.cross_entropy(logits.float(), classes, weights, reduction="sum")
