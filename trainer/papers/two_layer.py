"""Hanahata and Aono (2020): an MLP on a late layer of BERT, and a BiLSTM on its first."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import emoji
import torch
from torch import Tensor, nn

from trainer.papers import stages
from trainer.papers.batches import answered, shuffled
from trainer.papers.features import Features, View, Words
from trainer.papers.model import Model
from trainer.papers.options import TwoLayerOptions
from trainer.papers.recurrent import BiLstm
from trainer.papers.stages import Record, Stage
from trainer.papers.tasks import Labelled

_TOKENS = 25
_BATCH = 32
_DROPPED = re.compile(r"[@#]|\bURL\b")

# The mean of the last layer but one, and then the first layer's vector for each token.
LAYERS = View("two-layer", _TOKENS, 1, lambda layers, *_: torch.cat([layers[-1].mean(0)[None], layers[1]]))
_ROWS: dict[str, int | slice] = {"mlp": 0, "lstm": slice(1, None)}


def preprocess(text: str) -> Words:
    named = emoji.replace_emoji(_DROPPED.sub("", text), lambda _, data: f" {data['en'].strip(':')} ")
    return tuple(named.replace("_", " ").split()[:_TOKENS]) or ("",)


class TwoLayerModel(Model):
    features: Features

    def __init__(self, options: TwoLayerOptions, cache: Path | None, device: torch.device) -> None:
        super().__init__(options, device)
        self.options = options
        self.features = Features(options.encoder, LAYERS, cache, device)
        inputs, width, classes = self.features.width, options.width, len(self.task.classes)
        branches = {
            "mlp": nn.Sequential(
                nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(options.dropout), nn.Linear(width, classes)
            ),
            "lstm": BiLstm(inputs, width, classes, options.dropout),
        }
        self.networks.update(
            {name: branches[name] for name in branches if options.branches in (name, "both")}
        )
        self.networks.to(device).eval()

    def fit(self, train: list[Labelled], dev: list[Labelled], cache: Path) -> Iterator[Record]:
        """Each branch learns alone, and has its own best epoch."""
        for branch in self.networks:
            yield stages.run(self._stage(branch, train, dev), cache)

    def chances(self, texts: Sequence[str]) -> list[list[float]]:
        """The sum of the branches' chances, scaled to add up to 1."""
        return self._chances(list(self.networks), list(map(preprocess, texts)))

    def _stage(
        self, branch: str, train: list[Labelled], dev: list[Labelled]
    ) -> Stage[list[tuple[Words, str]]]:
        options, rng = self.options, Random(self.options.seed)
        posts = [(preprocess(text), label) for text, label in train]
        held = [preprocess(post.text) for post in dev]
        lengths = self.features.prepare([words for words, _ in posts])
        self.features.prepare(held)
        weights = self._balance(train) if options.balanced else None

        def losses(batch: list[tuple[Words, str]]) -> dict[str, Tensor]:
            words, labels = zip(*batch, strict=True)
            return {branch: self.class_loss(self._logits(branch, words), labels, weights) / _BATCH}

        return Stage(
            branch,
            self.networks[branch],
            [shuffled(posts, lengths, _BATCH, rng) for _ in range(options.epochs)],
            losses,
            lambda: {"classification": self.f1(dev, self._chances([branch], held))},
            options.rate,
            options.patience,
            options.seed,
            [options.model_dump(exclude={"branches"}), train, dev],
        )

    def _balance(self, train: list[Labelled]) -> Tensor:
        counts = Counter(post.label for post in train)
        shares = [len(counts) * max(counts[name], 1) / len(train) for name in self.task.classes]
        return self.put(torch.tensor(shares).reciprocal())

    def _chances(self, branches: list[str], posts: list[Words]) -> list[list[float]]:
        def answer(batch: list[Words]) -> list[list[float]]:
            return torch.stack([self._logits(name, batch).softmax(1) for name in branches]).mean(0).tolist()

        return answered(posts, self.features.prepare(posts), answer)

    def _logits(self, branch: str, posts: Sequence[Words]) -> Tensor:
        logits: Tensor = self.networks[branch](self.features.stacked(posts)[:, _ROWS[branch]])
        return logits
