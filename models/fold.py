"""Undo what changes how a text is spelled but not how it reads, and remember where each part came from."""

import html
import re
import unicodedata
from bisect import bisect_right
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from anyascii import anyascii
from disarm import normalize_confusables

REGIONAL = "[\U0001f1e6-\U0001f1ff]"  # Two of these letters make a flag.
_FLAGS = rf"(?<!{REGIONAL})(?:{REGIONAL}{{2}})++(?!{REGIONAL})"
_UNUSUAL = re.compile(rf"&#?\w{{2,8}};|(?=[^\t\n\r -~])(?:{_FLAGS}|.)")
# Three or more lone characters with the same separator between them: "i d i o t", "i.d.i.o.t".
_SPACED = re.compile(
    r"(?<![\w'@#/*$!.-])[A-Za-z0-9@$]([^\w']{1,3}|_)(?:[A-Za-z0-9@$!]\1){1,62}[A-Za-z0-9$](?![\w'*])"
)
_LETTERS_THAT_ARE_WORDS = frozenset("abcinruy")  # "u r a"
_BLANKS = frozenset("\u115f\u1160\u2800\u3164\uffa0")
_SKIN_TONES = frozenset(map(chr, range(0x1F3FB, 0x1F400)))

Change = tuple[int, int, str]  # A range, and what takes its place.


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
        for shifts in filter(None, reversed(self.passes)):
            start, end = _before(shifts, start)[0], _before(shifts, end - 1)[1]
        return start, end

    def digest(self) -> str:
        """The same for texts that differ only in case, spacing or what the fold undoes."""
        return blake2b(" ".join(self.text.lower().split()).encode(), digest_size=16).hexdigest()


def fold(text: str) -> Folded:
    """Resolve entities, Unicode forms, look-alike, invisible and spaced letters. Case and emoji stay."""
    plain, first = _replace(text, [(*match.span(), _plain(match[0])) for match in _UNUSUAL.finditer(text)])
    joined, second = _replace(plain, [gap for match in _SPACED.finditer(plain) for gap in _gaps(match)])
    return Folded(joined, (first, second))


def _replace(text: str, changes: list[Change]) -> tuple[str, list[Shift]]:
    parts, shifts = [], []
    done = grown = 0
    for start, end, new in changes:
        parts += [text[done:start], new]
        if len(new) != end - start:
            shifts.append(Shift(start + grown, start + grown + len(new), start, end))
            grown += len(new) - (end - start)
        done = end
    return "".join(parts) + text[done:], shifts


def _before(shifts: list[Shift], position: int) -> tuple[int, int]:
    """The range that the character at `position` had before one pass."""
    index = bisect_right(shifts, position, key=lambda shift: shift.start)
    if index:
        shift = shifts[index - 1]
        if position < shift.end:
            return shift.old_start, shift.old_end
        position += shift.old_end - shift.end
    return position, position + 1


def _gaps(spaced: re.Match[str]) -> list[Change]:
    """The separators to take out of a run of lone characters, unless it is a sentence or a number."""
    step = len(spaced[1]) + 1
    joined = spaced[0][::step]
    letters = {character for character in joined.lower() if character.isalpha()}
    if len(letters) < 2 or (len(joined) == 3 and letters <= _LETTERS_THAT_ARE_WORDS):
        return []
    return [(start, start + step - 1, "") for start in range(spaced.start() + 1, spaced.end(), step)]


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
