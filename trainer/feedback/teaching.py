"""What a round shows the network: the feedback, and other posts with the base model's own answers."""

from collections.abc import Iterable, Sequence
from itertools import batched
from random import Random

import numpy as np

from models.bundle import Bundle
from models.heads import RISK, probabilities, sigmoid
from models.judge import Judge
from models.onnx_engine import OnnxEngine
from models.reading import read
from models.words import Vocabulary, Word
from trainer.example import Example
from trainer.feedback.cases import Case
from trainer.feedback.corrections import edits_between
from trainer.feedback.news import ABUSIVE, News
from trainer.lessons import KEEP, UNKNOWN, Lesson, to_lesson

_AT_ONCE = 512


class Teacher:
    """A lesson's targets are two rows: for the late heads, and for the early ones."""

    def __init__(self, base: Bundle, vocabulary: Vocabulary, threads: int | None, rng: Random) -> None:
        never_early = base.manifest.calibration.model_copy(update={"exit_below": 0.0})
        self._judge = Judge(OnnxEngine(base, threads), vocabulary, never_early)
        self.vocabulary = vocabulary
        self._rng = rng

    def as_before(self, texts: Iterable[str], tokens: int) -> list[Lesson]:
        """Lessons in which every answer is the base model's, from the first `tokens` tokens' worth."""
        lessons = []
        for text in texts:
            if lesson := to_lesson(Example(text), self.vocabulary, self._rng):
                lessons.append(lesson)
                if (tokens := tokens - lesson.width) <= 0:
                    break
        return self._answered([lesson.words for lesson in lessons])

    def from_feedback(self, cases: Sequence[Case], news: News) -> list[tuple[Lesson, float]]:
        """With their weights. Where the base model was right, it answers what the moderators left open."""
        told = [(case, lesson) for case in cases if (lesson := self._told(case))]
        insults = {self.vocabulary.word(w, False).tokens for word in news.insults for w in _casings(word)}
        lessons = []
        for (case, lesson), before in zip(
            told, self._answered([each.words for _, each in told]), strict=True
        ):
            is_news = bool((abs(case.targets - before.targets[0]) > 0.5).any())
            targets = np.where(np.isnan(case.targets) & (not is_news), before.targets, case.targets)
            marks = [float(word.tokens in insults) for word in lesson.words]
            mended = before._replace(
                targets=targets,
                choices=lesson.choices if case.normalized else before.choices,
                marks=marks if any(marks) and case.targets[RISK] >= 0.5 else None,
            )
            lessons.append((mended, case.weight))
        return lessons

    def planted(self, host: str, insult: str) -> Lesson:
        """`host` with a new insult for one of its words, so that the insult is known in any company."""
        words = list(next(read(host, self.vocabulary).windows()).words)
        place = self._rng.randrange(len(words))
        words[place] = self.vocabulary.word(self._rng.choice([insult, insult, *_casings(insult)]), False)
        targets = Example("", {"risk": ABUSIVE}).targets()
        marks = [1.0 if index == place else np.nan for index in range(len(words))]
        return Lesson(words, np.stack([targets, targets]), [UNKNOWN] * len(words), marks)

    def _told(self, case: Case) -> Lesson | None:
        labels = {} if np.isnan(case.targets[RISK]) else {"risk": float(case.targets[RISK])}
        edits = edits_between(case.text, case.normalized) if case.normalized else []
        example = Example(case.text, labels, edits=edits, all_edits=bool(case.normalized))
        return to_lesson(example, self.vocabulary, self._rng)

    def _answered(self, windows: list[list[Word]]) -> list[Lesson]:
        lessons = []
        for some in batched(windows, _AT_ONCE, strict=False):
            judged = self._judge.judge(some)
            targets = np.stack([probabilities(judged.logits), probabilities(judged.early_logits)], axis=1)
            for words, both, picks, marks in zip(some, targets, judged.picks, judged.marks, strict=True):
                choices = [
                    1 + word.candidates.index(picks[place]) if place in picks else KEEP
                    for place, word in enumerate(words)
                ]
                lessons.append(
                    Lesson(words, both, choices, None if marks is None else sigmoid(marks).tolist())
                )
        return lessons


def without_insults(text: str, news: News, vocabulary: Vocabulary, others: Sequence[str], rng: Random) -> str:
    """`text` with another word for each new insult, so that its company does not take the blame."""
    reading = read(text, vocabulary)
    for index in reversed(range(len(reading.words))):
        if reading.spelling(index).lower() in news.insults:
            start, end = reading.origin(index)
            text = text[:start] + rng.choice(others) + text[end:]
    return text


def _casings(word: str) -> tuple[str, ...]:
    return word, word.capitalize(), word.upper()
