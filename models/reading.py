"""Cut a post into words, and the words into the overlapping windows that the network scores."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from models.fold import REGIONAL, Folded, fold
from models.lexicon import COMMON, Lexicon
from models.words import LINK, LONGEST_WORD, Vocabulary, Word

WINDOW = 96  # Tokens.
_OVERLAP = 24

# Every repeat is bounded, so that an endless word is read in pieces and in linear time.
_WORD = re.compile(
    rf"""{LINK}
    | (?<=\*)\w{{1,40}}(?=\*+(?!\w))                # *emphasis* is no mask
    | (?:[@\#$]\${{0,2}}|(?<!\S)[!|])?\w{{1,{LONGEST_WORD}}}
        (?:(?:[*$@!\#%+|']{{1,8}}|[.-])\w{{1,20}}){{0,7}}[*$]{{0,8}}
    | {REGIONAL}{{2}}
    | (\S)\1{{0,63}}""",
    re.VERBOSE,
)
_ACCENTED = re.compile(r"[A-Za-z'-]*(?:[À-ž\u0300-\u0328][A-Za-z'-]*){1,2}")
_APOSTROPHES = str.maketrans("‘’", "''")


class Window(NamedTuple):
    """`words` start at word `first` of the post. Of those, this window answers for `own`."""

    words: list[Word]
    first: int
    own: range


@dataclass(slots=True)
class Reading:
    text: str
    folded: Folded
    places: list[tuple[int, int]]  # Of each word, in the folded text.
    words: list[Word]

    def origin(self, index: int) -> tuple[int, int]:
        """Where a word stands in the original text."""
        return self.folded.origin(*self.places[index])

    def spelling(self, index: int) -> str:
        start, end = self.places[index]
        return self.folded.text[start:end]

    def windows(self) -> Iterator[Window]:
        """Together they hold every word, and each word is owned by exactly one."""
        sizes = [word.size for word in self.words]
        if sum(sizes) <= WINDOW:
            yield Window(self.words, 0, range(len(sizes)))
            return
        first = owned = 0
        while owned < len(sizes):
            end = max(first + _fitting(sizes[first : first + WINDOW], WINDOW), owned + 1)
            shared = _fitting(sizes[max(owned, end - _OVERLAP) + 1 : end][::-1], _OVERLAP)
            own_end = end if end == len(sizes) else end - shared // 2
            yield Window(self.words[first:end], first, range(owned, own_end))
            first, owned = end - shared, own_end


def read(text: str, vocabulary: Vocabulary) -> Reading:
    folded = fold(text)
    plain = folded.text
    places = [match.span() for match in _WORD.finditer(plain)]
    word = vocabulary.word
    if plain == text or plain == (written := text.translate(_APOSTROPHES)):
        words = [word(plain[start:end], False) for start, end in places]
    else:
        spellings = [plain[start:end] for start, end in places]
        originals = [written[slice(*folded.origin(start, end))] for start, end in places]
        words = [
            word(new, new != old and _is_hidden(new, old, vocabulary.lexicon))
            for new, old in zip(spellings, originals, strict=True)
        ]
    reading = Reading(text, folded, places, words)
    _mend_split_words(reading, vocabulary)
    return reading


def _is_hidden(plain: str, written: str, lexicon: Lexicon) -> bool:
    """An accent or two on a harmless word is how that word is spelled: "café"."""
    return not _ACCENTED.fullmatch(written) or lexicon.is_abusive(plain.lower())


def _mend_split_words(reading: Reading, vocabulary: Vocabulary) -> None:
    """Read "stu pid" as one word."""
    words, places = reading.words, reading.places
    rare = [index for index, word in enumerate(words) if word.is_rare]
    limit = len(words)
    for index in reversed(rare):
        for left in (index, index - 1):
            if left < 0 or left + 1 >= limit or not (words[left].is_spelled and words[left + 1].is_spelled):
                continue
            halves = reading.spelling(left), reading.spelling(left + 1)
            if _belong_together(vocabulary.lexicon, *map(str.lower, halves)):
                words[left : left + 2] = [vocabulary.word("".join(halves), True)]
                places[left : left + 2] = [(places[left][0], places[left + 1][1])]
                limit = left


def _belong_together(lexicon: Lexicon, left: str, right: str) -> bool:
    is_word = left + right in lexicon.writable and lexicon.counts[left + right] >= 2 * COMMON
    return is_word and not (left in lexicon.writable and right in lexicon.writable)


def _fitting(sizes: list[int], budget: int) -> int:
    """How many of `sizes`, from the first on, fit in `budget`."""
    for count, size in enumerate(sizes):
        budget -= size
        if budget < 0:
            return count
    return len(sizes)
