"""Wu, Fei and Ji (2020): aggression detection learned together with normalization, against an adversary."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from math import exp
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from trainer import measures
from trainer.losses import orthogonality, reverse_gradient
from trainer.papers import stages
from trainer.papers.aligning import UNKNOWN, align
from trainer.papers.batches import answered, shuffled
from trainer.papers.features import Features, View, Words
from trainer.papers.model import Model, Vocabulary
from trainer.papers.networks import (
    CLASSIFY,
    END,
    JOBS,
    LETTERS,
    NORMALIZE,
    PAD,
    POSITIONS,
    RANDOM_WIDTH,
    START,
    Inputs,
    Network,
)
from trainer.papers.options import JointOptions
from trainer.papers.pairs import MOST_WORDS, PIECE_WORDS, Pair, split
from trainer.papers.stages import Record, Stage
from trainer.papers.tasks import Labelled

# A job, and posts of one length with their labels or their normal forms.
Turn = tuple[str, list[tuple[Words, str]]]

_BATCH = {CLASSIFY: 16, NORMALIZE: 32}
_USUAL_WORDS = 20  # A post's normalization loss is the sum over its words, divided by this.
_WARM_PATIENCE = 5
_NOT_IN_WARM_START = {"normalization", "adversary", "orthogonality", "epochs", "patience", "training_share"}


def _word_means(layers: Sequence[Tensor], owners: Sequence[int | None], words: int) -> Tensor:
    """Over a word's subwords and over all layers, as ELMo's are. The last alone blurs which word it is."""
    belongs = layers[-1].new_tensor([-1 if owner is None else owner for owner in owners])
    shares = (torch.arange(words, device=belongs.device)[:, None] == belongs).float()
    return functional.normalize(shares, p=1, dim=1) @ torch.stack(list(layers)).float().mean(dim=0)


WORDS = View("words", 512, 0, _word_means)


def adversarial_losses(
    network: Network, states: Tensor, job: str, options: JointOptions
) -> dict[str, Tensor]:
    """Equations 9 and 10, weighted, and summed over the posts.

    Equation 10 is taken over features of length one, and divided by the words. On raw features it would be
    thousands of times the other losses, at the paper's weight.
    """
    shared, private = states.chunk(2, dim=2)
    losses = {}
    if options.adversary:
        guesses = network.discriminator(reverse_gradient(shared)).float().log_softmax(dim=1)
        losses["adversary"] = -options.adversary * guesses[:, JOBS.index(job)].sum()
    if options.orthogonality:
        units = (functional.normalize(part.float(), dim=2) for part in (shared, private))
        overlap = torch.vmap(orthogonality)(*units).float().sum()
        losses["orthogonality"] = options.orthogonality * overlap / states.shape[1]
    return losses


def _lessons(pairs: list[Pair]) -> list[tuple[Words, str]]:
    return [(pair.words, " ".join(pair.meant).lower()) for pair in pairs]


class JointModel(Model):
    """`main` classifies. `normalizer` is the same network, or in a pipeline one of its own."""

    def __init__(
        self, options: JointOptions, vocabulary: Vocabulary, cache: Path | None, device: torch.device
    ) -> None:
        super().__init__(options, device)
        self.options, self.vocabulary = options, vocabulary
        self.normalizes = options.normalization != "none"
        if options.vectors == "bert":
            self.features = Features(options.encoder, WORDS, cache, device)
        self._places = {word: place for place, word in enumerate(vocabulary.read, 1)}
        self._spellings = dict(enumerate([UNKNOWN, *vocabulary.written], END + 1))
        self._symbols = {word: symbol for symbol, word in self._spellings.items()}

        self._is_pipeline = options.normalization == "pipeline"
        self._warm_options = options.model_copy(
            update={"network": "shared-private"} if self._is_pipeline else {}
        )
        jobs = JOBS if options.normalization == "joint" else (CLASSIFY,)
        self.networks["main"] = self.main = self.normalizer = self._network(options, jobs)
        if self._is_pipeline:
            self.networks["normalizer"] = self.normalizer = self._network(self._warm_options, (NORMALIZE,))

    def fit(
        self, train: list[Labelled], dev: list[Labelled], pairs: list[Pair], held: list[Pair], cache: Path
    ) -> Iterator[Record]:
        options = self.options
        self._prepare([pair.words for pair in pairs + held])
        lessons = {NORMALIZE: _lessons(pairs)}

        def normalization(network: Network) -> dict[str, float]:
            found = self._normalize(network, [pair.words for pair in held])
            posts = (zip(*pair, ours, strict=True) for pair, ours in zip(held, found, strict=True))
            return {"normalization": measures.normalization_f1(posts).value}

        if self.normalizes and options.warm_epochs:
            warm = self._network(self._warm_options, (NORMALIZE,))
            stage = Stage(
                "warm start",
                warm,
                self._epochs(lessons, options.warm_epochs),
                lambda turn: self._losses(warm, turn),
                lambda: {"likelihood": self._likelihood(warm, held)} | normalization(warm),
                options.rate,
                _WARM_PATIENCE,
                options.seed,
                [
                    self._warm_options.model_dump(exclude=_NOT_IN_WARM_START),
                    self.vocabulary.read,
                    pairs,
                    held,
                ],
            )
            yield stages.run(stage, cache)
            self.normalizer.load_state_dict(warm.state_dict(), strict=False)

        is_joint = options.normalization == "joint"
        posts, checked = (self._read([post.text for post in part]) for part in (train, dev))
        self._prepare(posts + checked)
        classes = {CLASSIFY: [(words, post.label) for words, post in zip(posts, train, strict=True)]}
        stage = Stage(
            "joint" if is_joint else "classifier",
            self.main,
            self._epochs(classes | lessons if is_joint else classes, options.epochs),
            lambda turn: self._losses(self.main, turn),
            lambda: (
                {"classification": self.f1(dev, self._chances(checked))}
                | (normalization(self.main) if is_joint else {})
            ),
            options.rate,
            options.patience,
            options.seed,
            [options.model_dump(), train, dev, pairs, held],
        )
        yield stages.run(stage, cache)

    def chances(self, texts: Sequence[str]) -> list[list[float]]:
        return self._chances(self._read(texts))

    def normalize(self, posts: Sequence[Words]) -> list[Words]:
        """For each word, what stands in its place: any number of words."""
        return self._normalize(self.normalizer, posts)

    @torch.no_grad()
    def attention(self, post: Words) -> dict[str, Tensor]:
        """Of each Transformer encoder of a shared-private network."""
        self._prepare([post])
        vectors = self.main.embedding(self.inputs([post]))
        encoders: dict[str, Any] = {"shared": self.main.shared, **self.main.private}
        return {name: encoder.attention(vectors)[0].cpu() for name, encoder in encoders.items()}

    def inputs(self, posts: Sequence[Words]) -> Inputs:
        spelled = (word.encode()[:LETTERS].ljust(LETTERS, b"\0") for word in chain.from_iterable(posts))
        letters = torch.frombuffer(bytearray().join(spelled), dtype=torch.uint8).view(len(posts), -1, LETTERS)
        if self.features:
            words = self.features.stacked(posts)
        else:
            words = torch.tensor([[self._places.get(word.lower(), 0) for word in post] for post in posts])
        return Inputs(self.put(words), self.put(letters).long())

    def _network(self, options: JointOptions, jobs: tuple[str, ...]) -> Network:
        torch.manual_seed(options.seed)
        width = self.features.width if self.features else RANDOM_WIDTH
        return Network(options, jobs, width, self.vocabulary, len(self.task.classes)).to(self.device).eval()

    def _prepare(self, posts: Sequence[Words]) -> list[int]:
        return self.features.prepare(posts) if self.features else list(map(len, posts))

    def _read(self, texts: Sequence[str]) -> list[Words]:
        """What the classifier is given."""
        posts = list(map(split, texts))
        if not self._is_pipeline:
            return posts
        return [tuple(" ".join(post).split()[:MOST_WORDS]) or ("",) for post in self.normalize(posts)]

    def _epochs(self, lessons: dict[str, list[tuple[Words, str]]], count: int) -> list[list[Turn]]:
        """An epoch passes once over each job's posts, and spreads each job's turns evenly."""
        rng, epochs = Random(self.options.seed), []
        for _ in range(count):
            timed: list[tuple[float, Turn]] = []
            for job, posts in lessons.items():
                batches = shuffled(posts, [len(words) for words, _ in posts], _BATCH[job], rng)
                timed += [(index / len(batches), (job, batch)) for index, batch in enumerate(batches)]
            epochs.append([turn for _, turn in sorted(timed, key=lambda each: each[0])])
        return epochs

    def _losses(self, network: Network, turn: Turn) -> dict[str, Tensor]:
        """Over the full size of a batch, so that a post counts the same in a short one."""
        job, batch = turn
        posts, answers = zip(*batch, strict=True)
        states = network(self.inputs(posts), job)
        if job == CLASSIFY:
            losses = {job: self.class_loss(network.classifier(states), answers)}
        else:
            losses = {job: self._word_loss(network, states, answers) / _USUAL_WORDS}
        if len(network.private) == len(JOBS):
            losses |= adversarial_losses(network, states, job, self.options)
        return {name: loss / _BATCH[job] for name, loss in losses.items()}

    def _word_loss(self, network: Network, states: Tensor, sentences: Sequence[str]) -> Tensor:
        """The cross-entropy of each symbol, given the true ones before it, summed."""
        rows = list(map(self._sentence, sentences))
        symbols = self.put(pad_sequence(rows, batch_first=True, padding_value=PAD))
        logits, wanted = network.decoder(states, symbols[:, :-1]), symbols[:, 1:]
        return functional.cross_entropy(
            logits.flatten(0, 1).float(), wanted.flatten(), ignore_index=PAD, reduction="sum"
        )

    def _likelihood(self, network: Network, pairs: list[Pair]) -> float:
        """Per symbol, in percent. It shows progress in the early epochs, while F1 is still noise."""
        lessons = _lessons(pairs)
        with torch.no_grad():
            losses = [
                self._word_loss(network, network(self.inputs(posts), NORMALIZE), sentences)
                for _, batch in self._epochs({NORMALIZE: lessons}, 1)[0]
                for posts, sentences in [zip(*batch, strict=True)]
            ]
        symbols = sum(len(self._sentence(sentence)) - 1 for _, sentence in lessons)
        return 100 * exp(-float(sum(losses)) / symbols)

    def _sentence(self, text: str) -> Tensor:
        symbols = [self._symbols.get(word, self._symbols[UNKNOWN]) for word in text.split()]
        return torch.tensor([START, *symbols, END][:POSITIONS])

    def _chances(self, posts: list[Words]) -> list[list[float]]:
        def answer(batch: list[Words]) -> list[list[float]]:
            logits: Tensor = self.main.classifier(self.main(self.inputs(batch), CLASSIFY))
            return logits.softmax(dim=1).tolist()

        return answered(posts, self._prepare(posts), answer)

    def _normalize(self, network: Network, posts: Sequence[Words]) -> list[Words]:
        def answer(batch: list[Words]) -> Iterator[Words]:
            generated = network.decoder.generate(network(self.inputs(batch), NORMALIZE))
            for words, symbols in zip(batch, generated, strict=True):
                yield align(words, [self._spellings[symbol] for symbol in symbols], self._symbols)

        pieces = [post[at : at + PIECE_WORDS] for post in posts for at in range(0, len(post), PIECE_WORDS)]
        phrases = chain.from_iterable(answered(pieces, self._prepare(pieces), answer))
        return [tuple(islice(phrases, len(post))) for post in posts]
