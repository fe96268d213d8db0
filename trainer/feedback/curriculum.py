"""How much of each kind of lesson a round has. Tokens bound each, and so the round's time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from random import Random

from trainer.feedback.cases import Case
from trainer.feedback.news import News, words_in
from trainer.feedback.replay import about_identity, jumbles, made_up_posts
from trainer.feedback.teaching import Teacher, without_insults
from trainer.feedback.twins import is_held_out
from trainer.lessons import Lesson

_SHOWINGS = 2  # Of a verdict that has full weight.
_MOST_TOKENS = 160_000  # Of feedback.
_PLANTED = 300  # Lessons, for all the new insults together.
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

    budget = max(_LEAST_REPLAY, _tokens(feedback) // 2)
    replay = teacher.as_before(traffic, budget) + teacher.as_before(allowed(about_identity(rng)), budget)
    left = budget - _tokens(replay)
    replay += teacher.as_before(allowed(made_up_posts(news.lexicon, rng)), int(_MADE_UP * left))
    replay += teacher.as_before(allowed(jumbles(news.lexicon, rng)), budget - _tokens(replay))
    return feedback + planted + contrasts + replay


def _tokens(lessons: Iterable[Lesson]) -> int:
    return sum(lesson.width for lesson in lessons)
