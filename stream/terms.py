"""Finds a policy's terms in a post, as whole words, however they are disguised."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from models.fold import fold

_STAND_INS = {
    "a": "4@",
    "b": "8",
    "e": "3",
    "g": "9",
    "i": "1!|",
    "l": "1|",
    "o": "0",
    "s": "5$",
    "t": "7+",
}
_LETTER = r"[^\W_]"
_WORD_BREAK = r"[\s_-]"


class Terms:
    """The fold undoes look-alike, invisible and spaced letters. This adds case, digits and stretched letters.

    The model's normalizer cannot do that for a policy, as it knows only the words that it was trained on.
    """

    def __init__(self, terms: Iterable[str], masks: bool) -> None:
        """With `masks`, a `*` stands for any letter inside a word. At its edge it may be Markdown."""
        self._by_start: defaultdict[str, dict[str, str]] = defaultdict(dict)
        # Longest first, so that a phrase wins over its first word.
        for term in sorted(terms, key=len, reverse=True):
            # Outside the Latin script, a capital and its small letter may fold to different look-alikes.
            for spelling in dict.fromkeys((term, term.lower(), term.upper(), term.title())):
                start, rest = _pattern(spelling, masks)
                self._by_start[start].setdefault(rest, term)
        # Grouped by first letter, so that a long list is not tried in full at each word.
        groups = "|".join(f"{start}(?:{'|'.join(rests)})" for start, rests in self._by_start.items())
        self._any = re.compile(rf"(?:(?<!{_LETTER})|(?=[^\w\s]))(?:{groups})", re.IGNORECASE)
        self._each = {
            re.compile(start, re.IGNORECASE): [
                (re.compile(rest, re.IGNORECASE), term) for rest, term in rests.items()
            ]
            for start, rests in self._by_start.items()
        }

    def __bool__(self) -> bool:
        return bool(self._each)

    def find(self, folded: str) -> Iterator[tuple[str, int, int]]:
        """Each term as the policy spells it, with its start and end in `folded`. Takes linear time."""
        if not self:
            return
        for match in self._any.finditer(folded):
            found = match[0]
            candidates = (pair for start, pairs in self._each.items() if start.match(found) for pair in pairs)
            term = next(term for rest, term in candidates if rest.fullmatch(found, 1))
            # A number is not a word in disguise.
            if any(map(str.isalpha, found)) or not any(map(str.isalpha, term)):
                yield term, match.start(), match.end()


def words_of(term: str) -> list[str]:
    return [word for word in re.split(_WORD_BREAK, fold(term).text.lower()) if word]


def _pattern(term: str, masks: bool) -> tuple[str, str]:
    """A pattern for the term's first character, and one for the rest."""
    words = words_of(term)
    parts: list[str] = []
    for word in words:
        if parts:
            parts.append(_WORD_BREAK + "*+")
        for letter, run in groupby(range(len(word)), key=word.__getitem__):
            places = list(run)
            for place in places:
                mask = "*" if masks and 0 < place < len(word) - 1 and letter.isalpha() else ""
                parts.append(f"[{re.escape(letter + _STAND_INS.get(letter, '') + mask)}]")
            # Three of a letter are a stretched one, but two may be another word: "god" and "good".
            if letter.isalpha():
                parts.append(f"(?:{letter}{{2,}}+)?" if len(places) == 1 else f"{letter}*+")
    # An emoji needs no space around it.
    before = rf"(?<!{_LETTER}.)" if words[0][0].isalnum() else ""
    after = f"(?!{_LETTER})" if words[-1][-1].isalnum() else ""
    return parts[0] + before, "".join(parts[1:]) + after
