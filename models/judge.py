"""Take windows through the network: shared layer, edits, then the deep layers for those that need them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.candidates import Candidate
from models.engine import Engine, States
from models.heads import COLUMNS, alarms, probabilities
from models.manifest import Calibration
from models.packing import Floats, Ints, Packed
from models.words import Vocabulary, Word


class Judgement(NamedTuple):
    """A row or an item for each window. Logits of the heads are calibrated."""

    logits: Floats
    early_logits: Floats
    picks: list[dict[int, Candidate]]  # By the word's place in the window.
    marks: list[Floats | None]  # Each word's span logit; None after an early exit.


@dataclass
class Judge:
    engine: Engine
    vocabulary: Vocabulary
    calibration: Calibration

    def judge(self, windows: Sequence[Sequence[Word]]) -> Judgement:
        """No window may be empty. Memory grows with their tokens, by about 2 kB each."""
        packed = Packed(windows, self.vocabulary)
        states, early, contexts = self._early(packed)
        picks = self._pick(packed, contexts)
        judgement = Judgement(early.copy(), early, picks, [None] * len(windows))

        disguised = np.array([any(pick.disguise for pick in chosen.values()) for chosen in picks])
        in_doubt = (alarms(probabilities(early)) >= self.calibration.exit_below).any(axis=1)
        deep = np.flatnonzero(in_doubt & ~disguised)
        self._late(packed, states, deep, judgement, deep)

        if disguised.any():
            again = np.flatnonzero(disguised)
            packed = Packed(
                [self._uncovered(windows[index], picks[index]) for index in again.tolist()], self.vocabulary
            )
            self._late(packed, self._early(packed)[0], np.arange(len(again)), judgement, again)
        if not np.isfinite(judgement.logits).all():
            raise FloatingPointError("the network gave a score that is not a number")
        return judgement

    def _early(self, packed: Packed) -> tuple[States, Floats, Floats]:
        states = self.engine.empty_states(len(packed.tokens))
        states[0] = 0  # Padding. It may be that no batch writes it, and a mask does not hide a stray NaN.
        logits = np.empty((len(packed.lengths), len(COLUMNS)), np.float32)
        contexts = np.empty(0, np.float32)
        for batch, index in packed.batches(np.arange(len(logits)), self.engine.batch_tokens):
            states[index], logits[batch], found = self.engine.early(
                packed.tokens[index], packed.lengths[batch]
            )
            if not len(contexts):
                contexts = np.empty((len(packed.tokens), found.shape[-1]), np.float32)
            contexts[index] = found
        return states, logits * self.calibration.early.scale + self.calibration.early.offset, contexts

    def _late(self, packed: Packed, states: States, windows: Ints, judgement: Judgement, rows: Ints) -> None:
        """Score `windows` of `packed` with the deep layers, into `rows` of `judgement`."""
        logits = np.empty((len(packed.lengths), len(COLUMNS)), np.float32)
        marks = np.empty(len(packed.tokens), np.float32)
        for batch, index in packed.batches(windows, self.engine.batch_tokens):
            logits[batch], marks[index] = self.engine.late(states[index], packed.lengths[batch])
        judgement.logits[rows] = logits[windows] * self.calibration.late.scale + self.calibration.late.offset
        word_marks = marks[packed.word_starts]
        bounds = [*packed.first_words.tolist(), len(word_marks)]
        for window, row in zip(windows.tolist(), rows.tolist(), strict=True):
            judgement.marks[row] = word_marks[bounds[window] : bounds[window + 1]]

    def _pick(self, packed: Packed, contexts: Floats) -> list[dict[int, Candidate]]:
        """For each word, the best of the candidates that beat keeping it."""
        picks: list[dict[int, Candidate]] = [{} for _ in packed.lengths]
        rows, owners, ranks = packed.choices()
        if not len(rows):
            return picks
        logits = self.engine.rank(contexts[packed.word_starts[owners]], rows)
        winners = np.flatnonzero(logits > 0)
        winners = winners[np.argsort(logits[winners], kind="stable")]
        words = owners[winners]
        windows = packed.word_windows[words]
        places = words - packed.first_words[windows]
        for word, window, place, rank in np.column_stack([words, windows, places, ranks[winners]]).tolist():
            picks[window][place] = packed.words[word].candidates[rank]
        return picks

    def _uncovered(self, words: Sequence[Word], picks: dict[int, Candidate]) -> list[Word]:
        """Slang stays, since the network learned it as written. So does a word that might be abusive but was
        given a harmless reading, so that a wrong edit cannot hide abuse.
        """
        plain = {
            place: self.vocabulary.phrase(pick.text)
            for place, pick in picks.items()
            if pick.disguise and (pick.is_abusive or not any(c.is_abusive for c in words[place].candidates))
        }
        return [plain.get(place, word) for place, word in enumerate(words)]
