"""How much of each kind of lesson a round has. Tokens bound each, and so the round's time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from random import Random

from models.words import Vocabulary
from trainer.feedback.cases import Case
from trainer.feedback.news import News, words_in
from trainer.feedback.replay import about_identity, jumbles, made_up_posts
from trainer.feedback.suite import identity_words
from trainer.feedback.teaching import Teacher, without_insults
from trainer.feedback.twins import is_held_out
from trainer.lessons import Lesson

_SHOWINGS = 2  # Of a verdict that has full weight.
_MOST_TOKENS = 160_000  # Of feedback.
_PLANTED = 300  # Lessons, for all the new insults together.
_LIKENESS = 5  # A word's odds of being shown are the count of subwords that it shares, to this power.
_FOR_EACH_IDENTITY, _LESSONS_FOR_ONE_MORE = 5, 400  # The more feedback, the further other scores drift.
_LEAST_REPLAY = 48_000
_MADE_UP = 0.6  # Of the replay that traffic leaves to fill. Jumbles are the rest.


def plan(
    teacher: Teacher, cases: Sequence[Case], traffic: Sequence[str], news: News, rng: Random
) -> list[Lesson]:
    weighted = teacher.from_feedback(cases, news)
    once = sum(lesson.width * weight for lesson, weight in weighted)
    showings = min(_SHOWINGS, _MOST_TOKENS / max(once, 1))
    feedback = [lesson for lesson, weight in weighted for _ in range(int(showings * weight + rng.random()))]

    def allowed(texts: Iterable[str]) -> Iterator[str]:
        return (text for text in texts if not is_held_out(text) and not news.concerns(text))

    insulting = [case for case in cases if not news.insults.isdisjoint(words_in(case.text))]
    others = [word for word in news.lexicon.counts if len(word) > 3 and word not in news.lexicon.abuse]
    swapped = [
        without_insults(case.text, news, teacher.vocabulary, others, rng)
        for case in insulting
        for _ in range(int(showings * case.weight / 2 + rng.random()))
    ]
    contrasts = teacher.as_before(allowed(swapped), _MOST_TOKENS // 4)

    hosts = islice(allowed(made_up_posts(news.lexicon, rng)), _PLANTED)
    planted = (
        [teacher.planted(host, rng.choice(sorted(news.insults))) for host in hosts] if news.insults else []
    )
    contrasts += teacher.as_before(allowed(with_lookalikes(teacher.vocabulary, news, rng)), _MOST_TOKENS // 4)

    budget = max(_LEAST_REPLAY, _tokens(feedback) // 2)
    replay = teacher.as_before(traffic, budget)
    left = budget - _tokens(replay)
    replay += teacher.as_before(allowed(made_up_posts(news.lexicon, rng)), int(_MADE_UP * left))
    replay += teacher.as_before(allowed(jumbles(news.lexicon, rng)), budget - _tokens(replay))
    for_each = _FOR_EACH_IDENTITY + len(feedback) // _LESSONS_FOR_ONE_MORE
    replay += teacher.as_before(allowed(about_identity(for_each, rng)), _MOST_TOKENS)
    return feedback + planted + contrasts + replay


def with_lookalikes(vocabulary: Vocabulary, news: News, rng: Random) -> Iterator[str]:
    """Made-up posts with a word that shares subwords with a new insult, and would be learned with it."""

    def subwords(word: str) -> set[int]:
        return set(vocabulary.tokenizer.encode(word, add_special_tokens=False).ids)

    if not (theirs := {each for insult in news.insults for each in subwords(insult)}):
        return
    words = sorted({*news.lexicon.counts, *identity_words()} - news.insults)
    odds = [len(theirs & subwords(word)) ** _LIKENESS for word in words]
    chosen = rng.choices(words, odds, k=_PLANTED) if any(odds) else []
    for word, host in zip(chosen, made_up_posts(news.lexicon, rng), strict=False):
        parts = host.split()
        parts[rng.randrange(len(parts))] = word
        yield " ".join(parts)


def _tokens(lessons: Iterable[Lesson]) -> int:
    return sum(lesson.width for lesson in lessons)
