"""What a word might be normalized to, with the evidence that the edit tagger weighs."""

import re
from array import array
from collections import defaultdict
from math import log1p
from typing import NamedTuple
from zlib import crc32

from rapidfuzz.distance import DamerauLevenshtein

from models.lexicon import COMMON, Lexicon, squeeze
from models.slurs import has_slur, is_reclaimed

BUCKETS = 4096  # The tagger knows a candidate by a hash of its text.
DICTIONARIES = 3
_WAYS = ("folded", "respelled", "masked", "typo", "joined")
FEATURES = DICTIONARIES + len(_WAYS) + 18
_LONGEST_TYPO = 14
_EVERYDAY = 25 * COMMON
_QUANTITY = re.compile(r"\$?\d[\d.]*(?!ss)[a-z]{1,2}\d*")  # "10k", "4x4", "1st"
# "b12", "!help", "my_file.txt".
_CODE = re.compile(r"^(?:\d.{2,3}|.{2,3}\d)$|^[!|]|\w\w[_.]\w\w")
_INNER_SYMBOL = re.compile(r"[A-Za-z][\d*]+[A-Za-z]")
_STRETCH = re.compile(r"([a-z])\1\1")


class Candidate(NamedTuple):
    text: str
    disguise: bool  # Choosing it uncovers a hidden word, rather than expanding slang.
    is_abusive: bool
    row: bytes  # float32: the hash bucket, then the features.


def find_candidates(lexicon: Lexicon, word: str, altered: bool) -> tuple[Candidate, ...]:
    """`word` is folded, and `altered` says whether the fold changed it."""
    lower = word.lower()
    if not altered and has_slur(lower) and lower.isalpha():
        return ()
    listed = {text: (seen, books) for text, seen, books in lexicon.rewrites.get(lower, ())}
    ways = _uncover(lexicon, lower, altered)
    if ways and not altered and _is_likely_meant(lexicon, word):
        ways = {text: found for text, found in ways.items() if lexicon.is_abusive(text)}
    texts = [text for text in listed | ways if not has_slur(text) or _hides(lexicon, lower, text, altered)]
    if not texts:
        return ()

    kept = lexicon.kept.get(lower, 0)
    total = kept + sum(seen for seen, _ in listed.values())
    about_word = [
        log1p(kept) / 3,
        log1p(lexicon.counts.get(lower, 0)) / 5,
        lexicon.abuse.get(lower, 0.0),
        lower in lexicon.writable,
        not lower.replace("'", "").isalpha(),
        lower[0].isdigit() or lower[-1].isdigit(),
        bool(_STRETCH.search(lower)),
        word.istitle(),
        word.isupper(),
        altered,
        min(len(word), 16) / 8,
    ]
    found = []
    for text in texts:
        seen, books = listed.get(text, (0, 0))
        parts = text.split()
        about_candidate = [
            *(books >> book & 1 for book in range(DICTIONARIES)),
            *(way in ways.get(text, ()) for way in _WAYS),
            seen / (total + 0.5),
            log1p(seen) / 3,
            log1p(min(lexicon.counts.get(part, 0) for part in parts)) / 5,
            lexicon.abusiveness(text),
            DamerauLevenshtein.normalized_similarity(lower, text),
            min(len(parts) - 1, 4) / 2,
            squeeze(lower) == squeeze(text),
        ]
        is_abusive = lexicon.is_abusive(text)
        disguise = altered or text not in listed or (len(parts) == 1 and is_abusive)
        row = array("f", [crc32(text.encode()) % BUCKETS, *about_word, *about_candidate])
        found.append(Candidate(text, disguise, is_abusive, row.tobytes()))
    return tuple(found)


def _uncover(lexicon: Lexicon, word: str, altered: bool) -> dict[str, list[str]]:
    """The known words that `word` may be hiding, each with the ways in which it was found."""
    ways = defaultdict(list)
    count = lexicon.counts.get(word, 0)
    if altered and count:
        ways[word].append("folded")
    if (
        word in lexicon.writable
        or len(word) < 3
        or _QUANTITY.fullmatch(word)
        or (count >= 5 * COMMON and word.isalpha())
    ):
        return ways
    for text in lexicon.respelled(word):
        ways[text].append("respelled")
    for text in lexicon.unmasked(word):
        ways[text].append("masked")
    if len(word) <= _LONGEST_TYPO:
        for text in lexicon.one_edit_away(word):
            if len(text) > 3:  # Nearly any three letters are one edit from a word.
                ways[text].append("typo")
    if count < COMMON and "-" not in word and len(pieces := lexicon.pieces(word)) > 1:
        ways[" ".join(pieces)].append("joined")
    return ways


def _is_likely_meant(lexicon: Lexicon, word: str) -> bool:
    """Whether a word looks like a name, code or compound: a disguise only if it hides abuse."""
    if _CODE.search(word):
        return True
    if word.isalpha():
        return not word.islower() and not _STRETCH.search(word.lower())
    parts = re.findall(r"[^\d*-]+", word.lower())
    return all(len(part) > 1 and part in lexicon.writable for part in parts) and not _INNER_SYMBOL.search(
        word
    )


def _hides(lexicon: Lexicon, word: str, slur: str, altered: bool) -> bool:
    """Whether `word` is `slur` in disguise, and not a reclaimed spelling, an abbreviation or a near miss."""
    if " " in slur:
        return all(
            len(part) > 4 and part in word
            if has_slur(part)
            else lexicon.counts.get(part, 0) > _EVERYDAY and part != "r"
            for part in slur.split()
        )
    if word == slur:
        return altered
    if re.fullmatch("".join(f"{letter}+" for letter in map(re.escape, slur)), word):
        return not is_reclaimed(slur) and (len(slur) > 4 or bool(_STRETCH.search(word)))
    letters_agree = all(
        ours == theirs or not ours.isalpha() for ours, theirs in zip(word, slur, strict=False)
    )
    return (len(word) == len(slur) and letters_agree) or "".join(filter(str.isalnum, word)) == slur
