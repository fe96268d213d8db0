"""Undo what changes how a text is spelled but not how it reads, and remember where each part came from."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from anyascii import anyascii
from disarm import normalize_confusables

FLAG = "[\U0001f1e6-\U0001f1ff]{2}"
_UNUSUAL = re.compile(rf"&#?\w{{2,8}};|{FLAG}|[^\t\n\r -~]")
# Three or more lone characters with the same separator between them: "i d i o t", "i.d.i.o.t".
_SPACED = re.compile(
    r"(?<![\w'@#/*$!.-])[A-Za-z0-9@$]([ ._*/~,+-]|\. )(?:[A-Za-z0-9@$!]\1)+[A-Za-z0-9$](?![\w'*])"
)
_LETTERS_THAT_ARE_WORDS = frozenset("abcinoruxy")
_BLANKS = frozenset("\u115f\u1160\u2800\u3164\uffa0")
_SKIN_TONES = frozenset(map(chr, range(0x1F3FB, 0x1F400)))


class Shift(NamedTuple):
    """A replacement that changed the length: where it stands now, and where it stood before."""

    start: int
    end: int
    old_start: int
    old_end: int


class Folded(NamedTuple):
    text: str
    passes: tuple[list[Shift], ...]

    def origin(self, start: int, end: int) -> tuple[int, int]:
        """The range of the original text that `text[start:end]`, which is not empty, came from."""
        for shifts in reversed(self.passes):
            start, end = _before(shifts, start)[0], _before(shifts, end - 1)[1]
        return start, end

    def digest(self) -> str:
        """The same for texts that differ only in case, spacing or what the fold undoes."""
        return blake2b(" ".join(self.text.lower().split()).encode(), digest_size=16).hexdigest()


def fold(text: str) -> Folded:
    """Resolve entities, Unicode forms, look-alike, invisible and spaced letters. Case and emoji stay."""
    plain, first = _replace(_UNUSUAL, lambda match: _plain(match[0]), text)
    joined, second = _replace(_SPACED, _join, plain)
    return Folded(joined, tuple(shifts for shifts in (first, second) if shifts))


def _replace(
    pattern: re.Pattern[str], by: Callable[[re.Match[str]], str], text: str
) -> tuple[str, list[Shift]]:
    shifts: list[Shift] = []

    def record(match: re.Match[str]) -> str:
        new = by(match)
        start, end = match.span()
        if len(new) != end - start:
            moved = start + (shifts[-1].end - shifts[-1].old_end if shifts else 0)
            shifts.append(Shift(moved, moved + len(new), start, end))
        return new

    return pattern.sub(record, text), shifts


def _before(shifts: list[Shift], position: int) -> tuple[int, int]:
    """The range that the character at `position` had before one pass."""
    index = bisect_right(shifts, position, key=lambda shift: shift.start)
    if index:
        shift = shifts[index - 1]
        if position < shift.end:
            return shift.old_start, shift.old_end
        position += shift.old_end - shift.end
    return position, position + 1


def _join(match: re.Match[str]) -> str:
    joined = match[0][:: len(match[1]) + 1]
    letters = [character for character in joined.lower() if character.isalpha()]
    is_sentence = _LETTERS_THAT_ARE_WORDS.issuperset(letters)  # "u r a"
    return match[0] if is_sentence or 2 * len(letters) <= len(joined) else joined


@lru_cache(maxsize=8192)
def _plain(piece: str) -> str:
    if piece[0] == "&":
        return "".join(map(_plain_character, html.unescape(piece)))
    return _plain_character(piece) if len(piece) == 1 else piece


def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if character.isspace() or character in _BLANKS:
        return " "
    if category in ("Cc", "Cf", "Cs", "Me", "Mn") or character in _SKIN_TONES:
        return ""
    if character.isascii():
        return character
    name = unicodedata.name(character, "")
    if category[0] == "L":
        bare = unicodedata.normalize("NFKD", character)[0]
        alike: str = normalize_confusables(bare)
        if "LIGATURE" not in name and alike.isascii() and alike.isalpha():
            return alike
    if category[0] == "P" or category == "Nd" or name.startswith("FULLWIDTH") or _is_latin(name):
        return anyascii(character)[:3]
    return character


def _is_latin(name: str) -> bool:
    """Circled, squared and other letters that Unicode files as symbols count too."""
    return ("LATIN" in name and "CROSS" not in name) or name.startswith("REGIONAL INDICATOR")
