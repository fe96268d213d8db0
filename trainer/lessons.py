"""Turn examples into the tensors that the losses compare the network with."""

from collections.abc import Iterator, Sequence
from math import fsum
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from models.lexicon import Lexicon, squeeze
from models.packing import Floats, Packed
from models.reading import Reading, Window, read
from models.verdict import Edit, apply_edits
from models.words import Vocabulary, Word
from trainer.example import Example

UNKNOWN, KEEP = -1, 0  # A word's right choice; otherwise it is 1 + the rank of its candidate.
_PAD_TO = 4  # Few shapes, so that the CPU's compiled kernels are reused.


class Lesson(NamedTuple):
    """One window of an example."""

    words: list[Word]
    targets: Floats
    choices: list[int]  # For each word.
    marks: Sequence[float] | None  # For each word: 1 if it is in a span.

    @property
    def width(self) -> int:
        return -(-(sum(word.size for word in self.words) + 2) // _PAD_TO) * _PAD_TO


class Batch(NamedTuple):
    tokens: Tensor
    lengths: Tensor
    targets: Tensor
    word_places: Tensor  # Of each word's first token, among the batch's flattened tokens.
    marks: Tensor  # NaN where not known.
    choices: Tensor
    candidates: Tensor
    owners: Tensor
    ranks: Tensor


def to_lesson(example: Example, vocabulary: Vocabulary, rng: Random) -> Lesson | None:
    """None for a text with nothing to read."""
    reading = read(example.text, vocabulary)
    if not reading.words:
        return None
    window = _telling_window(reading, example, vocabulary.lexicon, rng)
    indexes = range(window.first, window.first + len(window.words))
    choices = [_right_choice(reading, index, example, vocabulary.lexicon) for index in indexes]
    marks: Sequence[float] | None = None
    if example.spans is not None:
        marks = [_overlaps(*reading.origin(index), example.spans) for index in indexes]
    elif example.labels.get("offensive") == 0 and rng.random() < 0.2:
        marks = [False] * len(indexes)
    return Lesson(window.words, example.targets(), choices, marks)


def group(lessons: Sequence[Lesson], tokens: int, rng: Random) -> list[list[Lesson]]:
    """Batches of about `tokens` tokens, of lessons alike in length, in a random order."""
    widths = [lesson.width for lesson in lessons]
    order = sorted(rng.sample(range(len(lessons)), len(lessons)), key=lambda index: -widths[index])

    def cut() -> Iterator[list[Lesson]]:
        start = 0
        while start < len(order):
            size = max(1, tokens // (widths[order[start]] + 8))
            yield [lessons[index] for index in order[start : start + size]]
            start += size

    batches = list(cut())
    rng.shuffle(batches)
    return batches


def collate(lessons: Sequence[Lesson], vocabulary: Vocabulary, device: torch.device) -> Batch:
    packed = Packed([lesson.words for lesson in lessons], vocabulary)
    width = max(lesson.width for lesson in lessons)
    windows = packed.word_windows
    arrays = (
        packed.tokens[packed.index(np.arange(len(lessons)), width)],
        packed.lengths,
        np.stack([lesson.targets for lesson in lessons]),
        windows * width + packed.word_starts - packed.starts[windows],
        np.concatenate(
            [lesson.marks or [np.nan] * len(lesson.words) for lesson in lessons], dtype=np.float32
        ),
        np.concatenate([lesson.choices for lesson in lessons]),
        *packed.choices(),
    )
    return Batch(*(torch.from_numpy(array).to(device) for array in arrays))


def _telling_window(reading: Reading, example: Example, lexicon: Lexicon, rng: Random) -> Window:
    """Any window of a harmless post will do. Of an abusive one, the one with the most abusive words."""
    windows = list(reading.windows())
    if len(windows) == 1 or not example.harm:
        return rng.choice(windows)

    def abuse(window: Window) -> float:
        indexes = range(window.first, window.first + len(window.words))
        return fsum(
            lexicon.abuse.get(word, 0.0) ** 8 for word in {reading.spelling(i).lower() for i in indexes}
        )

    return max(windows, key=abuse)


def _right_choice(reading: Reading, index: int, example: Example, lexicon: Lexicon) -> int:
    candidates = [candidate.text for candidate in reading.words[index].candidates]
    if not candidates:
        return UNKNOWN
    start, end = reading.origin(index)
    written = example.text[start:end]
    inside: list[Edit] = [
        {"start": edit["start"] - start, "end": edit["end"] - start, "to": edit["to"]}
        for edit in example.edits
        if start <= edit["start"] and edit["end"] <= end
    ]
    if inside:
        meant = " ".join(apply_edits(written, inside).lower().split())
        if meant not in candidates:
            return KEEP
        # Most harmless near misses in real posts are names, so made-up ones would make the tagger rash.
        is_typo = (
            written.isascii() and written.isalpha() and " " not in meant and len(written) <= len(meant) + 1
        )
        is_telling = example.all_edits or not is_typo or lexicon.is_abusive(meant)
        return 1 + candidates.index(meant) if is_telling else UNKNOWN
    if example.all_edits:
        return KEEP
    if _overlaps(start, end, [(edit["start"], edit["end"]) for edit in example.edits]):
        return UNKNOWN
    return KEEP if _is_likely_fine(written.lower(), candidates, example, lexicon) else UNKNOWN


def _is_likely_fine(word: str, candidates: list[str], example: Example, lexicon: Lexicon) -> bool:
    """Sets without normalization labels still show what to leave alone: names, codes and rare words."""
    if word in lexicon.rewrites or " " in word or any(squeeze(word) == squeeze(text) for text in candidates):
        return False
    if any(lexicon.is_abusive(text) for text in candidates):
        return example.harm == 0 and "*" not in word
    return "*" not in word[:-1]


def _overlaps(start: int, end: int, spans: Sequence[tuple[int, int]]) -> bool:
    return any(start < span_end and span_start < end for span_start, span_end in spans)
