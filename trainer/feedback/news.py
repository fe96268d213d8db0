"""The words about which the moderators know something that the base model does not."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.fold import fold
from models.heads import RISK
from models.lexicon import COMMON, Lexicon
from models.words import Vocabulary
from trainer.feedback.cases import Case
from trainer.feedback.corrections import edits_between
from trainer.feedback.scoring import Scorer
from trainer.feedback.twins import outline

_WORD = re.compile(r"(?<![\w@/])\w[\w*$@]+")
_ALWAYS_REPLAYED = 500  # Uses in the training posts from which no feedback keeps a word out of the replay.
_ENOUGH = 3  # Posts' worth of evidence about a word.
_DISPUTED = 0.3  # The mean gap between the moderators and the base model, in the posts that hold a word.
ABUSIVE = 0.9  # The least share of flagged posts among those that hold a new insult.


@dataclass(frozen=True)
class News:
    lexicon: Lexicon
    insults: set[str]  # Words that account for the abuse that the base model missed.
    disputed: set[str]  # Words in posts that the base model tends to get wrong, either way.
    rare: set[str]  # The outlines of the rare words in flagged posts.

    def concerns(self, text: str) -> bool:
        """Whether the base model's opinion of `text` may be just what the moderators are correcting."""
        return any(
            word in self.disputed
            or word.removesuffix("s") in self.disputed
            or (self.lexicon.counts.get(word, 0) < COMMON and _stem(word) in self.rare)
            for word in words_in(text)
        )

    def redefines(self, text: str) -> bool:
        """Whether `text` holds an ordinary word, which the base model knows, that is now in dispute."""
        return any(self.lexicon.counts.get(word, 0) >= COMMON for word in words_in(text) & self.disputed)


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(fold(text).text.lower()))


def find_news(cases: Sequence[Case], base: Scorer) -> News:
    lexicon = base.moderator.vocabulary.lexicon
    judged = [case for case in cases if not np.isnan(case.targets[RISK])]
    weights = np.array([case.weight for case in judged])
    labels = np.array([case.targets[RISK] for case in judged])
    gaps = weights * (labels - base.chances(case.text for case in judged)[:, RISK])
    places = defaultdict(list)
    for place, case in enumerate(judged):
        for word in words_in(case.text):
            if lexicon.counts.get(word, 0) < _ALWAYS_REPLAYED and not word.isdigit():
                places[word].append(place)

    rare = {
        _stem(word)
        for word, held in places.items()
        if lexicon.counts.get(word, 0) < COMMON and labels[held].max() >= 0.5
    }
    # Where there are several moderators, none of them alone can change what a word means.
    quorum = min(2, len({name for case in judged for name in case.flagged_by}))

    def is_told(held: list[int]) -> bool:
        gap = gaps[held].sum()
        behind = {
            name for at in held for name, flagged in judged[at].flagged_by.items() if flagged == (gap > 0)
        }
        return bool(abs(gap) >= _ENOUGH and len(behind) >= quorum)

    told = {word: held for word, held in places.items() if is_told(held)}
    disputed = {
        word for word, held in told.items() if abs(gaps[held].sum()) >= _DISPUTED * weights[held].sum()
    }
    suspects = {
        word: held
        for word, held in told.items()
        if np.average(labels[held], weights=weights[held]) >= ABUSIVE
    }
    # Only missed abuse counts, or the name of someone who is often insulted would become an insult.
    gaps[gaps < 0.5 * weights] = 0
    # A word that only keeps an insult company has nothing left to account for once the insult is taken.
    insults = set()
    for word in sorted(suspects, key=lambda w: (-gaps[suspects[w]].sum(), lexicon.counts.get(w, 0), w)):
        if gaps[suspects[word]].sum() >= _ENOUGH:
            insults.add(word)
            gaps[suspects[word]] = 0
    return News(lexicon, insults, disputed | insults, rare)


def enlarged(vocabulary: Vocabulary, news: News, cases: Sequence[Case]) -> Vocabulary:
    """With the new insults as words in their own right, and the moderators' corrections as candidates.

    Else the tagger would take a new insult for a slip and correct it, and could not uncover its disguises.
    """
    old = vocabulary.lexicon
    coined = [
        word
        for word in sorted(news.insults)
        if word.isalpha()
        and len(word) > 3
        and word not in old.writable
        and word not in old.rewrites
        and not any(candidate.is_abusive for candidate in vocabulary.word(word, False).candidates)
    ]
    rewrites = dict(old.rewrites)
    for (written, meant), times in _corrections(cases).items():
        listed = {text: (seen, books) for text, seen, books in rewrites.get(written, [])}
        seen, books = listed.get(meant, (0, 0))
        rewrites[written] = [
            (text, *rest) for text, rest in (listed | {meant: (seen + times, books)}).items()
        ]
    lexicon = Lexicon(
        **dict(old)
        | {
            "counts": old.counts | {word: max(COMMON, old.counts.get(word, 0)) for word in coined},
            "abuse": old.abuse | dict.fromkeys(coined, ABUSIVE),
            "standard": [*old.standard, *coined],
            "rewrites": rewrites,
        }
    )
    return Vocabulary(vocabulary.tokenizer, lexicon)


def _corrections(cases: Sequence[Case]) -> dict[tuple[str, str], int]:
    """How often each word was corrected to each other, where that is often enough."""
    counts: Counter[tuple[str, str]] = Counter()
    for case in cases:
        edits = edits_between(case.text, case.normalized) if case.normalized else []
        pairs = {(fold(case.text[e["start"] : e["end"]]).text.lower(), e["to"].lower()) for e in edits}
        counts.update(dict.fromkeys(sorted(pairs), case.weight))
    return {pair: round(count) for pair, count in counts.items() if count >= _ENOUGH and " " not in pair[0]}


def _stem(word: str) -> str:
    return outline(word).removesuffix("s")
