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
LONGEST_WORD = 96  # The tokenizer gives up on a word of more than 100 characters.
LINK = (
    r"(?:[A-Za-z]{2,8}+://|www\.|(?:[\w-]{1,40}+\.){1,4}[a-z]{2,12}+(?::\d{1,5})?[/?](?=\w))\S{1,400}"
    r"|(?<!\w)/?[ru]/\w{2,30}"  # Reddit's forums and users.
)
_ADDRESS = re.compile(rf"^(?:{LINK})|@[\w-]+\.\w|\.(?:com|org|net|edu|gov|io|co|uk|ly|tv|me|info)\b")
_PARTS = re.compile(r"[^\W_]+")
_CAMEL_HUMPS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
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
        self.opening, self.closing = (_rows(self._subwords(name), "") for name in ("[CLS]", "[SEP]"))

    def phrase(self, text: str) -> Word:
        """The words of `text`, standing in for the single word that hid them."""
        words = [self.word(part, False) for part in text.split()]
        return Word(
            b"".join(word.tokens for word in words), sum(word.size for word in words), (), True, False
        )

    def _word(self, text: str, altered: bool) -> Word:
        is_spelled = False
        if not any(map(str.isalnum, text)):
            spoken = _read_symbols(text)
        elif text[0] in "@#":
            spoken = self._read_name(text)
        elif _ADDRESS.search(text):
            spoken = self._read_link(text)
        else:
            spoken, is_spelled = text, any(map(str.isalpha, text))
        ids = self._subwords(spoken) or self._subwords("[UNK]")
        is_editable = is_spelled and len(text) < LONGEST_WORD
        candidates = find_candidates(self.lexicon, text, altered) if is_editable else ()
        is_rare = is_spelled and self.lexicon.counts.get(text.lower(), 0) < COMMON
        return Word(_rows(ids, text), len(ids), candidates, is_spelled, is_rare)

    def _subwords(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def _read_name(self, name: str) -> str:
        """A hashtag or handle as the words in it. A handle's other parts say nothing, and are left out."""
        if (
            name[0] == "@"
            and name[1:].lower() not in self.lexicon.counts
            and (hidden := self._abuse_in(name))
        ):
            return hidden  # "@sshole"
        words = self._words_in(name)
        if name[0] == "#":
            return " ".join(words) or name
        known = [word for word in words if word != "user" and self.lexicon.counts.get(word, 0) >= COMMON]
        return " ".join(["user", *known])

    def _read_link(self, link: str) -> str:
        parts = [self._abuse_in(part) or part.lower() for part in _PARTS.findall(link)]
        words = [word for word in parts if len(word) > 2 and word in self.lexicon.writable]
        return " ".join(["url", *(word for word in words if word not in _IN_EVERY_LINK)])

    def _words_in(self, name: str) -> list[str]:
        words = []
        for part in _PARTS.findall(name):
            for hump in map(str.lower, _CAMEL_HUMPS.findall(self._abuse_in(part) or part)):
                words += [hump] if hump in self.lexicon.writable else self.lexicon.pieces(hump) or [hump]
        return words

    def _abuse_in(self, part: str) -> str | None:
        """The abusive word that a part of a name or link spells with digits or symbols."""
        if part.isalpha() or sum(map(str.isalpha, part)) < 2:
            return None
        return next(filter(self.lexicon.is_abusive, self.lexicon.respelled(part.lower())), None)


def _read_symbols(run: str) -> str:
    """An emoji by its name, and a run of one symbol as that symbol: the character CNN sees the rest."""
    known = EMOJI_DATA.get(run) or EMOJI_DATA.get(run[0])
    return str(known["en"]).strip(":").replace("_", " ") if known else run[0]


def _rows(ids: list[int], text: str) -> bytes:
    spelling = array("H", list(text.encode()[:CHARACTERS].ljust(CHARACTERS, b"\0"))).tobytes()
    return b"".join(array("H", [token]).tobytes() + spelling for token in ids)
