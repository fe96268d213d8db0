"""One word as the network reads it. Words repeat, so each is worked out once and remembered."""

import re
from array import array
from functools import lru_cache
from typing import NamedTuple

from emoji import EMOJI_DATA
from tokenizers import Tokenizer

from models.candidates import Candidate, find_candidates
from models.lexicon import COMMON, Lexicon

CHARACTERS = 16  # Bytes of a word that the character CNN sees.
ROW = 1 + CHARACTERS  # A token is its subword id followed by those bytes, all uint16.
_REMEMBERED = 60_000
_MOST_TOKENS = 64
_ADDRESS = re.compile(r"://|^www\.|@[\w-]+\.\w|\.(?:com|org|net|edu|gov|io|co|uk|ly|tv|me)\b|\.\w+/", re.I)
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_LINK_WORDS = re.compile(r"[a-z]{3,}")
_IN_EVERY_LINK = frozenset(["http", "https", "www", "com", "org", "net", "html"])


class Word(NamedTuple):
    tokens: bytes
    size: int  # In tokens.
    candidates: tuple[Candidate, ...]
    is_spelled: bool  # Made of letters: no link, handle, hashtag, number, emoji or punctuation.
    is_rare: bool  # Spelled, but not ordinary English.


class Vocabulary:
    """`word(text, altered)` takes a folded word, and whether the fold changed it."""

    def __init__(self, tokenizer: Tokenizer, lexicon: Lexicon) -> None:
        self.tokenizer = tokenizer
        self.lexicon = lexicon
        self.word = lru_cache(maxsize=_REMEMBERED)(self._word)
        self.opening, self.closing = (
            _rows(tokenizer.encode(name, add_special_tokens=False).ids, "") for name in ("[CLS]", "[SEP]")
        )

    def phrase(self, text: str) -> Word:
        """The words of `text`, standing in for the single word that hid them."""
        words = [self.word(part, False) for part in text.split()]
        return Word(
            b"".join(word.tokens for word in words), sum(word.size for word in words), (), True, False
        )

    def _word(self, text: str, altered: bool) -> Word:
        is_spelled = False
        if text[0] in "@#" and text[1:2] not in ("", "@", "#"):
            spoken = self._read_name(text)
        elif not any(map(str.isalnum, text)):
            spoken = _read_symbols(text)
        elif _ADDRESS.search(text):
            spoken = self._read_link(text)
        else:
            spoken, is_spelled = text, any(map(str.isalpha, text))
        ids = self.tokenizer.encode(spoken, add_special_tokens=False).ids[:_MOST_TOKENS]
        ids = ids or self.tokenizer.encode("[UNK]", add_special_tokens=False).ids
        candidates = find_candidates(self.lexicon, text, altered) if is_spelled else ()
        is_rare = is_spelled and self.lexicon.counts.get(text.lower(), 0) < COMMON
        return Word(_rows(ids, text), len(ids), candidates, is_spelled, is_rare)

    def _read_name(self, name: str) -> str:
        """A hashtag or handle as the words in it. A handle's other parts say nothing, and are left out."""
        counts = self.lexicon.counts
        lower = name.lower()
        if lower[1:] not in counts and (
            hidden := self.lexicon.respelled(lower) or self.lexicon.respelled(lower[1:])
        ):
            return hidden[0]  # "@sshole", "#1d10t"
        words = []
        for part in map(str.lower, _NAME_PARTS.findall(name)):
            words += [part] if part in self.lexicon.writable else self.lexicon.pieces(part) or [part]
        if name[0] == "#":
            return " ".join(words) or name
        return " ".join(
            ["user", *(word for word in words if word != "user" and counts.get(word, 0) >= COMMON)]
        )

    def _read_link(self, link: str) -> str:
        words = [word for word in _LINK_WORDS.findall(link.lower()) if word not in _IN_EVERY_LINK]
        return " ".join(["url", *(word for word in words if word in self.lexicon.writable)])


def _read_symbols(run: str) -> str:
    """An emoji by its name, and a run of one symbol as that symbol: the character CNN sees the rest."""
    known = EMOJI_DATA.get(run) or EMOJI_DATA.get(run[0])
    return str(known["en"]).strip(":").replace("_", " ") if known else run[0]


def _rows(ids: list[int], text: str) -> bytes:
    spelling = array("H", list(text.encode()[:CHARACTERS].ljust(CHARACTERS, b"\0"))).tobytes()
    return b"".join(array("H", [token]).tobytes() + spelling for token in ids)
