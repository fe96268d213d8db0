"""Text in, verdict out. Everything that scores a post goes through `Moderator`."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import batched, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.bundle import SHIPPED, Bundle
from models.candidates import Candidate
from models.engine import Device, Engine, open_engine
from models.fold import Folded, fold
from models.heads import OFFENSIVE, RISK, probabilities, to_scores, worst
from models.judge import Judge
from models.language import is_foreign
from models.packing import Floats
from models.reading import Reading, Window, read
from models.verdict import MAX_CHARACTERS, Edit, Span, Status, Verdict

# These bound memory, whatever a call is given.
_CHARACTERS_AT_ONCE = 100_000
_WINDOWS_AT_ONCE = 1024
_DECIMALS = 4
_MARK_FROM = 0.3  # The risk or offensiveness from which a window's words are marked.
_CLOSE_UP_FROM = 0.2  # The risk from which a window's worst sentence is scored alone.


class _Scored(NamedTuple):
    window: Window
    chances: list[float]
    picks: dict[int, Candidate]
    marks: Floats | None


class Moderator:
    """For one thread at a time."""

    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        self.version = bundle.version
        self.engine_name = engine.name
        self.device = engine.device
        self.vocabulary = bundle.vocabulary()
        self._judge = Judge(engine, self.vocabulary, bundle.manifest.calibration)

    @classmethod
    def load(
        cls, bundle: Path | None = None, device: Device = "auto", threads: int | None = None
    ) -> Moderator:
        """Without a folder, the shipped model."""
        opened = Bundle.open(bundle or SHIPPED)
        return cls(opened, open_engine(opened, device, threads))

    def moderate(self, texts: Sequence[str]) -> list[Verdict]:
        """A verdict for each text, in order. Blocks, and raises whatever the engine raises."""
        return [verdict for group in _groups(texts) for verdict in self._moderate(group)]

    def _moderate(self, texts: Sequence[str]) -> Iterator[Verdict]:
        readings = [read(text, self.vocabulary) if len(text) <= MAX_CHARACTERS else None for text in texts]
        windows = [list(reading.windows()) if reading and reading.words else [] for reading in readings]
        scored = self._score([window for own in windows for window in own])
        parts = [list(islice(scored, len(own))) for own in windows]
        close_ups = [
            _close_ups(reading, own) if reading else [] for reading, own in zip(readings, parts, strict=True)
        ]
        scored = self._score([window for own in close_ups for window in own])
        for text, reading, own, closer in zip(texts, readings, parts, close_ups, strict=True):
            if reading is None:
                yield unscored(text)
            elif not own:
                yield _without_scores("empty", reading.folded)
            else:
                yield self._verdict(reading, own, list(islice(scored, len(closer))))

    def _score(self, windows: list[Window]) -> Iterator[_Scored]:
        for some in batched(windows, _WINDOWS_AT_ONCE, strict=False):
            judgement = self._judge.judge([window.words for window in some])
            chances = probabilities(judgement.logits).round(_DECIMALS).tolist()
            yield from map(_Scored, some, chances, judgement.picks, judgement.marks, strict=True)

    def _verdict(self, reading: Reading, parts: list[_Scored], close_ups: list[_Scored]) -> Verdict:
        picks = {
            part.window.first + place: pick
            for part in parts
            for place, pick in sorted(part.picks.items())
            if part.window.first + place in part.window.own
        }
        foreign = is_foreign(reading, sum(reading.words[index].is_rare for index in picks))
        chances = (
            parts[0].chances
            if len(parts) == 1
            else worst(np.array([p.chances for p in parts + close_ups]), len(parts)).round(_DECIMALS).tolist()
        )
        marked = {
            index for part in parts + close_ups for index in _marked(part, self._judge.calibration.span_above)
        }
        return {
            "status": "unsupported_language" if foreign else "scored",
            "content_hash": reading.folded.digest(),
            # The tagger knows English alone: in another language it would only misspell.
            "edits": [] if foreign else [_edit(reading, index, pick.text) for index, pick in picks.items()],
            "spans": _spans(reading, marked),
            "early_exit": all(part.marks is None for part in parts),
            "scores": to_scores(chances),
        }


def unscored(text: str) -> Verdict:
    """The verdict on a text that is too long, or that the model failed on."""
    # What is too much to fold still tells one post from another.
    folded, rest = fold(text[:MAX_CHARACTERS]), text[MAX_CHARACTERS:].encode(errors="replace")
    ending = blake2b(rest).hexdigest() if rest else ""
    return _without_scores("unscored", folded._replace(text=folded.text + ending))


def _without_scores(status: Status, folded: Folded) -> Verdict:
    return {"status": status, "content_hash": folded.digest(), "edits": [], "spans": [], "early_exit": False}


def _groups(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = characters = 0
    for end, text in enumerate(texts, 1):
        characters += len(text)
        if characters >= _CHARACTERS_AT_ONCE or end == len(texts):
            yield texts[start:end]
            start, characters = end, 0


def _close_ups(reading: Reading, parts: list[_Scored]) -> list[Window]:
    """The worst sentence of each doubtful window of a long post. Among harmless ones it would score lower."""
    if len(parts) < 2:
        return []
    return [
        reading.sentence(part.window.first + int(part.marks.argmax()))
        for part in parts
        if part.marks is not None and part.chances[RISK] >= _CLOSE_UP_FROM
    ]


def _edit(reading: Reading, index: int, to: str) -> Edit:
    """The replacement takes the capitals of the word that it replaces."""
    start, end = reading.origin(index)
    written = reading.spelling(index)
    if len(written) > 1 and written.isupper() and written.isalpha() and " " not in to:
        to = to.upper()
    elif len(written) > 1 and written[0].isupper() and written[1:].islower():
        to = to.capitalize()
    return {"start": start, "end": end, "to": to}


def _marked(part: _Scored, threshold: float) -> list[int]:
    """The abusive words of a window. If none stands out in an abusive one, the likeliest."""
    if part.marks is None or max(part.chances[RISK], part.chances[OFFENSIVE]) < _MARK_FROM:
        return []
    marks = part.marks.tolist()
    if part.chances[RISK] >= 0.5:
        threshold = min(threshold, max(marks))
    return [index for index, mark in enumerate(marks, part.window.first) if mark >= threshold]


def _spans(reading: Reading, marked: set[int]) -> list[Span]:
    spans: list[Span] = []
    for index in sorted(marked):
        start, end = reading.origin(index)
        if spans and (index - 1 in marked or start < spans[-1]["end"]):
            spans[-1]["end"] = end
        else:
            spans.append({"start": start, "end": end})
    return spans
