"""Lay windows out as arrays: all their tokens end to end, and batches as indexes into those."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.candidates import FEATURES
from models.words import ROW, Vocabulary, Word

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]


class Choices(NamedTuple):
    """Every candidate of every word, in the order of the words."""

    rows: Floats  # The tagger's input for each candidate.
    owners: Ints  # The word of each candidate.
    ranks: Ints  # Its place among that word's candidates.


class Packed:
    """Words are numbered through all the windows. Token 0 is padding."""

    def __init__(self, windows: Sequence[Sequence[Word]], vocabulary: Vocabulary) -> None:
        parts = [bytes(2 * ROW)]
        for words in windows:
            parts += [vocabulary.opening, *[word.tokens for word in words], vocabulary.closing]
        self.tokens = np.frombuffer(b"".join(parts), np.uint16).reshape(-1, ROW).astype(np.int32)
        self.words = list(chain.from_iterable(windows))

        counts = np.array([len(words) for words in windows])
        self.first_words = np.cumsum(counts) - counts
        self.word_windows = np.repeat(np.arange(len(windows)), counts)
        sizes = np.array([word.size for word in self.words])
        self.word_starts = np.cumsum(sizes) - sizes + 2 * self.word_windows + 2
        self.starts = self.word_starts[self.first_words] - 1
        self.lengths = np.diff(self.starts, append=len(self.tokens)).astype(np.int32)

    def index(self, windows: Ints, width: int) -> Ints:
        """The token numbers of some windows, a row each, padded to `width`."""
        steps = np.arange(width)
        return np.where(steps < self.lengths[windows, None], self.starts[windows, None] + steps, 0)

    def batches(self, windows: Ints, budget: int) -> Iterator[tuple[Ints, Ints]]:
        """Those windows, longest first, in batches of at most `budget` tokens, each with its index."""
        order = windows[np.argsort(-self.lengths[windows], kind="stable")]
        while len(order):
            width = int(self.lengths[order[0]])
            batch, order = np.split(order, [max(1, budget // width)])
            yield batch, self.index(batch, width)

    def choices(self) -> Choices:
        counts = np.array([len(word.candidates) for word in self.words])
        owners = np.repeat(np.arange(len(counts)), counts)
        rows = bytearray().join([candidate.row for word in self.words for candidate in word.candidates])
        ranks = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
        return Choices(np.frombuffer(rows, np.float32).reshape(-1, 1 + FEATURES), owners, ranks)
