"""Learn which words exist, which are standard spellings, and which go with abuse."""

import re
from collections import Counter
from collections.abc import Container, Iterable

from models.fold import fold
from models.lexicon import COMMON, Lexicon
from models.slurs import has_slur
from trainer.example import Example
from trainer.lexnorm import Rewrites

_WORD = re.compile(r"(?<![\w@#*/$!])[a-z]+(?:'[a-z]+)?(?![\w*$@])")
_STRETCHED = re.compile(r"(.)\1\1")
_RAREST = 3
_USUAL_ABUSE, _PRIOR_POSTS = 0.3, 5


def learn_lexicon(
    examples: Iterable[Example], rewrites: Rewrites, kept: dict[str, int], subwords: Container[str]
) -> Lexicon:
    """`subwords` is the tokenizer's vocabulary, whose whole words are taken to be well spelled."""
    counts: Counter[str] = Counter()
    judged: Counter[str] = Counter()
    abusive: Counter[str] = Counter()
    for example in examples:
        words = set(_WORD.findall(fold(example.text).text.lower()))
        counts.update(words)
        if (harm := example.harm) is not None:
            judged.update(words)
            abusive.update(words if harm > 0.5 else ())
    known = {word: count for word, count in sorted(counts.items()) if count >= _RAREST}
    abuse = {
        word: round((abusive[word] + _USUAL_ABUSE * _PRIOR_POSTS) / (judged[word] + _PRIOR_POSTS), 2)
        for word in known
    }

    def is_standard(word: str) -> bool:
        listed = rewrites.get(word, [])
        if sum(seen for _, seen, _ in listed) > kept.get(word, 0) or _STRETCHED.search(word):
            return False
        if has_slur(word):
            return known[word] >= COMMON // 2
        if word in subwords:
            return len(word) > 3 or known[word] >= (2 * COMMON if len(word) == 3 else 20 * COMMON)
        return len(word) > 2 and known[word] >= (
            10 * COMMON if listed else {3: 10 * COMMON, 4: 3 * COMMON}.get(len(word), COMMON // 2)
        )

    return Lexicon(
        counts=known,
        abuse={word: share for word, share in abuse.items() if share > 0.5},
        standard=sorted(filter(is_standard, known), key=lambda word: -known[word]),
        rewrites=rewrites,
        kept=kept,
    )
