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
_REACH = 14  # Words.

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
# Some symbols stand for a letter, and an apostrophe before these endings is grammar.
_WEDGE = re.compile(r"(?<=[A-Za-z])(?!'(?i:s|t|d|m|ll|re|ve)\b)(?:[^\w\s*$@!|+]|_){1,3}(?=[A-Za-z])")
_WEDGED = re.compile(rf"(?<![A-Za-z])[A-Za-z]{{1,20}}+(?:{_WEDGE.pattern}[A-Za-z]{{1,20}}+){{1,4}}")
_WORTH_HIDING = 0.6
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

    def sentence(self, index: int) -> Window:
        """The words around one, as far as its sentence goes or a short one would. It owns none."""
        start = end = index
        while start > max(0, index - _REACH) and not self._ends_sentence(start - 1):
            start -= 1
        while end < min(len(self.words) - 1, index + _REACH) and not self._ends_sentence(end):
            end += 1
        words = self.words[start : end + 1]
        if sum(word.size for word in words) > WINDOW:
            return Window([self.words[index]], index, range(0))
        return Window(words, start, range(0))

    def _ends_sentence(self, index: int) -> bool:
        """Not for the last word."""
        gap = self.folded.text[self.places[index][1] : self.places[index + 1][0]]
        return "\n" in gap or (self.spelling(index)[0] in ".!?" and bool(gap))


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
    if _WEDGE.search(plain):
        _mend_wedged_words(reading, vocabulary)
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


def _mend_wedged_words(reading: Reading, vocabulary: Vocabulary) -> None:
    """Read "id~iot" as one word, whatever symbols or emoji are wedged in, if that word is abusive."""
    lexicon, text = vocabulary.lexicon, reading.folded.text
    starts = {start: index for index, (start, _) in enumerate(reading.places)}
    ends = {end: index for index, (_, end) in enumerate(reading.places)}
    for match in reversed(list(_WEDGED.finditer(text))):
        parts = _WEDGE.split(match[0])
        whole = "".join(parts).lower()
        is_hidden = lexicon.abuse.get(whole, 0) >= _WORTH_HIDING and whole in lexicon.writable
        is_spelling = all(len(part) > 2 and part.lower() in lexicon.writable for part in parts)  # "dumb-ass"
        if is_hidden and not is_spelling and match.start() in starts and match.end() in ends:
            span = slice(starts[match.start()], ends[match.end()] + 1)
            reading.words[span] = [vocabulary.word("".join(parts), True)]
            reading.places[span] = [match.span()]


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
