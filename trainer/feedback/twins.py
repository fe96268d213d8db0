"""Which texts are the same post in disguise, and which are near copies of one another."""

import re
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from zlib import crc32

from models.fold import fold
from models.lexicon import squeeze
from models.words import LINK

HELD_OUT_SHARE = 0.2

_NOT_CONTENT = re.compile(rf"{LINK}|(?<!\S)@\w+")
_CONSONANTS = str.maketrans("5$z7+869qc", "sssttbggkk")
# Vowels, and all that is written for a vowel or in place of one.
_UNSTABLE = re.compile(r"[aeiouylv0134\W_]+")
_FEWEST_WORDS = 4  # In a shorter text, one other word makes another post.


def outline(word: str) -> str:
    """What is left of a folded word in lower case, whichever way it is disguised. A number stays."""
    return word if word.isdigit() else squeeze(_UNSTABLE.sub("", word.translate(_CONSONANTS)))


def twin_key(text: str) -> str:
    """The same for a text and its disguises. It depends on no model, so a post never changes sides."""
    words = _words(text)
    return squeeze("".join(map(outline, words))) or "".join(words) or text


def is_held_out(text: str) -> bool:
    return crc32(twin_key(text).encode()) % 1000 < 1000 * HELD_OUT_SHARE


def copies(texts: Sequence[str]) -> list[tuple[int, int]]:
    """For each text, how many are its twins, and how many differ by one word at most. Both count itself."""
    keys, marks = list(map(twin_key, texts)), list(map(_marks, texts))
    twins, near = Counter(keys), Counter(mark for own in marks for mark in own)
    return [(twins[key], max(near[mark] for mark in own)) for key, own in zip(keys, marks, strict=True)]


def _marks(text: str) -> set[int]:
    """A hash of all its words, and one of all but each. Near copies have one of them in common."""
    words = [squeeze(word).strip(".,!?").encode() for word in _words(text) if not word.isdigit()]
    hashes = [int.from_bytes(blake2b(word, digest_size=8).digest()) for word in words]
    whole = sum(hashes)
    return {whole, *(whole - each for each in hashes if len(words) >= _FEWEST_WORDS)}


def _words(text: str) -> list[str]:
    return _NOT_CONTENT.sub(" ", fold(text).text.lower()).split()
