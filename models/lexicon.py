"""What training learned about words, and the known words that an odd spelling may stand for."""

import math
import re
from collections import defaultdict
from functools import cached_property
from string import ascii_lowercase

from pydantic import BaseModel
from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

COMMON = 20  # Uses in the training posts from which a word counts as ordinary English.
ABUSIVE = 0.75  # Share of abusive posts among those that hold a word, from which the word counts as abusive.

_SYMBOLS = str.maketrans("0134578@$!|+", "oieastbasiit", "._-")
_SOUNDS = str.maketrans("lvqckz69y", "iukkksggi", "'")
_REPEATS = re.compile(r"(.)\1+")
_MASKS = re.compile(r"[*#%_.@!$-]")
_LONGEST_PIECE = 14


class Lexicon(BaseModel):
    """All keys are in lower case."""

    counts: dict[str, int]
    abuse: dict[str, float]
    standard: list[str]  # Words that may be written, the most used first.
    rewrites: dict[str, list[tuple[str, int, int]]]  # Each with its count and a bit for each dictionary.
    kept: dict[str, int]  # How often the corpora left a word as it was.

    def respelled(self, word: str) -> list[str]:
        """Words that match once digits, symbols, repeats and sound-alike letters are undone."""
        plain = word.translate(_SYMBOLS)
        return sorted(self._by_skeleton.get(_skeleton(word), []), key=lambda other: other != plain)[:3]

    def unmasked(self, word: str) -> list[str]:
        """Words that match if each symbol hides one letter."""
        if not _MASKS.search(word) or not word[0].isalnum():
            return []
        pattern = ".".join(re.escape(part.translate(_SYMBOLS)) for part in _MASKS.split(word))
        return self._likeliest(re.findall(f"\n({pattern})(?=\n)", self._by_length.get(len(word), "")))

    def one_edit_away(self, word: str) -> list[str]:
        """The first letter may be dropped or swapped with the next, but is seldom mistyped."""
        word = word.translate(_SYMBOLS)
        near = self.writable & {word[1:], word[1::-1] + word[2:]}
        for length in range(len(word) - 1, len(word) + 2):
            alike = self._by_start.get((word[:1], length), ())
            near |= {
                each[0] for each in extract(word, alike, scorer=OSA.distance, score_cutoff=1, limit=None)
            }
        letters = set(ascii_lowercase + word)
        return self._likeliest([other for other in near if other != word and letters.issuperset(other)])

    def pieces(self, word: str) -> list[str]:
        """The likeliest way to read `word` as common words written together; empty if there is none."""
        word = word.translate(_SYMBOLS)
        costs = self._piece_costs
        best: dict[int, tuple[float, list[str]]] = {0: (0.0, [])}
        for start in range(len(word)):
            if start not in best:
                continue
            so_far, before = best[start]
            for end in range(start + 1, min(start + _LONGEST_PIECE, len(word)) + 1):
                cost = costs.get(word[start:end])
                if cost is not None and (end not in best or so_far + cost < best[end][0]):
                    best[end] = (so_far + cost, [*before, word[start:end]])
        found = best[len(word)][1] if len(word) in best else []
        return found if 2.3 * len(found) <= len(word) else []

    def abusiveness(self, words: str) -> float:
        return max((self.abuse.get(word, 0.0) for word in words.split()), default=0.0)

    def is_abusive(self, words: str) -> bool:
        return self.abusiveness(words) >= ABUSIVE

    @cached_property
    def writable(self) -> frozenset[str]:
        return frozenset(self.standard)

    def _likeliest(self, words: list[str]) -> list[str]:
        """The three most used, where abusive words, which people have reason to hide, count more."""

        def weight(word: str) -> tuple[int, str]:
            return -self.counts[word] * (30 if self.is_abusive(word) else 1), word

        return sorted(words, key=weight)[:3]

    @cached_property
    def _by_skeleton(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for word, skeleton in zip(
            self.standard, _skeleton("\n".join(self.standard)).split("\n"), strict=True
        ):
            index[skeleton].append(word)
        return dict(index)

    @cached_property
    def _by_start(self) -> dict[tuple[str, int], list[str]]:
        index = defaultdict(list)
        for word in self.standard:
            index[word[0], len(word)].append(word)
        return dict(index)

    @cached_property
    def _by_length(self) -> dict[int, str]:
        index = defaultdict(list)
        for word in self.standard:
            index[len(word)].append(word)
        return {length: "\n" + "\n".join(words) + "\n" for length, words in index.items()}

    @cached_property
    def _piece_costs(self) -> dict[str, float]:
        total = math.log(sum(self.counts.values()) + 1)
        least = {1: math.inf, 2: 40 * COMMON, 3: 4 * COMMON}
        return {
            word: total - math.log(count) - 1
            for word, count in self.counts.items()
            if count >= least.get(len(word), COMMON) or word in ("a", "i", "u", "r")
        }


def squeeze(word: str) -> str:
    """`word` with each run of one letter cut to a single one."""
    return _REPEATS.sub(lambda match: match[1], word)


def _skeleton(word: str) -> str:
    return squeeze(word.translate(_SYMBOLS).replace("ph", "f").translate(_SOUNDS))
