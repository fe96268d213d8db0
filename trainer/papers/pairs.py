"""Posts with their normal forms: Lexnorm15's, and more made with a slang dictionary."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from models.errors import ModstreamError
from models.slurs import has_slur
from trainer import lexnorm
from trainer.corpus import Corpus, Row
from trainer.papers.features import Words
from trainer.papers.options import JointOptions
from trainer.papers.tasks import hold_back, share_of, untested

MOST_WORDS = 100  # The rest of a post is not read.
PIECE_WORDS = 40  # About Lexnorm15's longest post. A longer one is normalized in pieces.
_RAREST_COPY = 5  # The decoder learns to write a rarer word only if some edit writes it.
# As Lexnorm15 is split: links, handles, hashtags, contractions and runs of punctuation are one word each.
_WORD = re.compile(r"https?://\S+|[@#]?\w+(?:['’]\w+)*|[^\w\s@#]+|\S")


class Pair(NamedTuple):
    words: Words
    meant: Words  # For each word, any number of words.

    @classmethod
    def of(cls, row: Row) -> Pair:
        return cls(tuple(row["input"][:MOST_WORDS]), tuple(row["output"][:MOST_WORDS]))


def split(text: str) -> Words:
    return tuple(word[0] for word in islice(_WORD.finditer(html.unescape(text)), MOST_WORDS)) or ("",)


def gather(corpus: Corpus, options: JointOptions, posts: Sequence[Words]) -> tuple[list[Pair], list[Pair]]:
    """Pairs for training and for development. Only the former has any that are made from `posts`."""
    train, dev = hold_back(map(Pair.of, untested(corpus, "lexnorm15", "train")))
    if not train:
        raise ModstreamError("lexnorm15 has too few rows to train on")
    train = share_of(train, options.normalization_share, options.seed)
    if options.augment:
        slang = _slang(corpus, train)
        short = [post for post in posts if len(post) <= PIECE_WORDS]
        made = [Pair(post, tuple(slang.get(word.lower(), word) for word in post)) for post in short]
        edited = [pair for pair in made if pair.meant != pair.words]
        train += share_of(edited, options.normalization_share, options.seed)
    return train, dev


def writable(pairs: Sequence[Pair]) -> list[str]:
    """The decoder's words. No slur is among them, so that it cannot write one."""
    tokens = [(word.lower(), meant.lower()) for pair in pairs for word, meant in zip(*pair, strict=True)]
    edited = {part for word, meant in tokens if word != meant for part in meant.split()}
    common = frequent((part for _, meant in tokens for part in meant.split()), _RAREST_COPY)
    return sorted(word for word in {*edited, *common} if not has_slur(word))


def frequent(words: Iterable[str], times: int) -> list[str]:
    return sorted(word for word, count in Counter(map(str.lower, words)).items() if count >= times)


def _slang(corpus: Corpus, corrected: list[Pair]) -> dict[str, str]:
    """Where Lexnorm15 has the word, its usual reading wins: "im" is not "instant message"."""
    readings: dict[str, Counter[str]] = defaultdict(Counter)
    for pair in corrected:
        for word, meant in zip(*pair, strict=True):
            readings[word.lower()][meant.lower()] += 1
    slang = {
        word: readings[word].most_common(1)[0][0] if word in readings else meant
        for word, meant in lexnorm.read_dictionaries(corpus, ["dict_slang_ekphrasis"])
    }
    return {word: meant for word, meant in slang.items() if meant not in (word, "")}
