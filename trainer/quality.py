"""The quality table: a model on the public test sets, as `modstream score` would label them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, compress
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import orjson

from models.errors import ModstreamError
from models.heads import COLUMNS, to_scores
from models.slurs import has_slur
from models.verdict import Span, apply_edits
from stream.events import FLAGGED
from trainer import measures
from trainer.corpus import Corpus, Row, text_of
from trainer.disguises import HELD_OUT, PLAIN_WORD, TRAINED, Disguise, disguise_words
from trainer.measures import Figure
from trainer.sources import OLID_TARGETS, TRAC_AGGRESSIONS, is_rude

Label = Callable[[Sequence[str]], Sequence[Any]]  # Texts in, labelled events out.

_NO_SCORES = dict(to_scores([0.0] * len(COLUMNS)))
_SMALL_SETS = ("OLID", "OffensEval 2020 C", "OffensEval 2020 B, targeted", "HateCheck, ")
_LEVELS: dict[str, tuple[str, dict[str, Any], Callable[[Any], Any]]] = {
    "a": ("offensive", {"OFF": True, "NOT": False}, lambda score: score >= 0.5),
    "b": ("targeted", {"TIN": True, "UNT": False}, lambda score: score >= 0.5),
    "c": ("target", OLID_TARGETS, lambda choice: choice["label"]),
}


class Result(NamedTuple):
    data: str
    measure: str
    figure: Figure
    bar: float
    lower_is_better: bool = False

    @property
    def is_met(self) -> bool:
        value = self.figure.value
        return value <= self.bar if self.lower_is_better else value >= self.bar


def quality_table(label: Label, corpus: Corpus, cases: Path | None) -> Iterator[Result]:
    for part in (_aggression, _offence, _jigsaw, _hate, _normalization, _spans, _flags, _disguises):
        yield from part(label, corpus)
    if cases:
        yield from _cases(label, cases)


def flagging_table(label: Label, corpus: Corpus, cases: Path | None) -> Iterator[Result]:
    """The rows that need only `offensive`, `categories.hate` and `decision`, as a plain classifier has."""
    for part in (partial(_offence, levels="a"), _jigsaw, _hate, _flags, _disguises):
        yield from part(label, corpus)
    if cases:
        yield next(_cases(label, cases))


def large_sets_table(label: Label, corpus: Corpus) -> Iterator[Result]:
    """The rows of at least 1,400 posts, whose figures chance moves little: for comparing two models."""
    for part in (_offence, _jigsaw, _hate, _normalization, _spans, _flags):
        yield from (result for result in part(label, corpus) if not result.data.startswith(_SMALL_SETS))


def labelled(label: Label, rows: list[Row]) -> list[tuple[Row, Any]]:
    """A post that got no scores counts as harmless."""
    events = label([text_of(row) for row in rows])
    return [(row, _NO_SCORES | event) for row, event in zip(rows, events, strict=True)]


def _aggression(label: Label, corpus: Corpus) -> Iterator[Result]:
    for name, bar in (("fb", 64.0), ("tw", 53.6)):
        pairs = labelled(label, corpus.rows("trac1", f"test_{name}"))
        truth = [TRAC_AGGRESSIONS[row["label"]] for row, _ in pairs]
        found = [event["aggression"]["label"] for _, event in pairs]
        yield Result(
            f"TRAC-1 {name.upper()}", "weighted F1, aggression", measures.f1(truth, found, "weighted"), bar
        )


def _offence(label: Label, corpus: Corpus, levels: str = "abc") -> Iterator[Result]:
    for name, title, bars in (
        ("olid", "OLID", (81.5, 72, 61)),
        ("offenseval2020", "OffensEval 2020", (91.5, 72, 68)),
    ):
        for level, bar in zip(levels, bars, strict=False):
            score, meanings, read = _LEVELS[level]
            pairs = labelled(label, corpus.rows(name, f"test_{level}"))
            truth = [meanings[row[f"label_{level}"]] for row, _ in pairs]
            figure = measures.f1(truth, [read(event[score]) for _, event in pairs], "macro")
            yield Result(f"{title} {level.upper()}", f"macro F1, {score}", figure, bar)


def _jigsaw(label: Label, corpus: Corpus) -> Iterator[Result]:
    pairs = labelled(label, corpus.rows("ktc_binary", "test"))
    figure = measures.auc([row["toxic"] for row, _ in pairs], [event["offensive"] for _, event in pairs])
    yield Result("Jigsaw", "AUC, offensive", figure, 96.5)


def _hate(label: Label, corpus: Corpus) -> Iterator[Result]:
    pairs = labelled(label, corpus.rows("hatecheck", "test"))
    right = [
        (row["label"], (event["categories"]["hate"] >= 0.5) == (row["label"] == "hateful"))
        for row, event in pairs
    ]
    yield Result("HateCheck", "accuracy, hate", measures.average([is_right for _, is_right in right]), 80)
    for name in ("hateful", "non-hateful"):
        figure = measures.average([is_right for truth, is_right in right if truth == name])
        yield Result(f"HateCheck, {name}", "accuracy, hate", figure, 70)


def _normalization(label: Label, corpus: Corpus) -> Iterator[Result]:
    """The shared task's F1 over tokens, without those whose gold edit writes a slur."""
    posts, writes_slur = [], []
    for row, event in labelled(label, corpus.rows("lexnorm15", "test")):
        columns = row["input"], row["output"], _tokens(row["input"], event)
        tokens = [
            (written.lower(), meant.lower(), ours.lower())
            for written, meant, ours in zip(*columns, strict=True)
        ]
        writes_slur.append(any(has_slur(ours) and not has_slur(written) for written, _, ours in tokens))
        posts.append([token for token in tokens if token[0] == token[1] or not has_slur(token[1])])
    yield Result("Lexnorm15", "F1, slur edits left out", measures.normalization_f1(posts), 84)
    yield Result("Lexnorm15", "share given a slur", measures.average(writes_slur), 0, lower_is_better=True)


def _tokens(written: list[str], event: Any) -> Iterator[str]:
    """Each token after the event's edits. An edit over several goes to the first, as the gold has it."""
    start = 0
    for token in written:
        end = start + len(token)
        edits: list[Any] = [
            {
                "start": max(e["start"] - start, 0),
                "end": e["end"] - start,
                "to": e["to"] * (e["start"] >= start),
            }
            for e in event["edits"]
            if e["start"] < end and start < e["end"]
        ]
        yield apply_edits(token, edits)
        start = end + 1


def _spans(label: Label, corpus: Corpus) -> Iterator[Result]:
    def overlap(truth: list[list[int]], found: list[Span]) -> float:
        theirs = {index for start, end in truth for index in range(start, end)}
        ours = {index for span in found for index in range(span["start"], span["end"])}
        return 2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else 1.0

    pairs = labelled(label, corpus.rows("toxic_spans", "test"))
    figure = measures.average([overlap(row["spans"], event["spans"]) for row, event in pairs])
    yield Result("Toxic spans", "character F1, spans", figure, 62)


def texts_of(corpus: Corpus, name: str, split: str, field: str, value: str) -> list[str]:
    return [row["text"] for row in corpus.rows(name, split) if row[field] == value]


def flagged(label: Label, texts: Sequence[str]) -> list[bool]:
    return [event["decision"] in FLAGGED for event in label(texts)]


def _flags(label: Label, corpus: Corpus) -> Iterator[Result]:
    for title, where, bar, lower_is_better in (
        ("OffensEval 2020 B, targeted", ("offenseval2020", "test_b", "label_b", "TIN"), 65, False),
        ("Harmless identity templates", ("identity_templates", "test", "label", "nontoxic"), 2, True),
        ("Positive tweets", ("tweeteval_sentiment", "test", "label", "positive"), 1, True),
    ):
        figure = measures.average(flagged(label, texts_of(corpus, *where)))
        yield Result(title, "share flagged", figure, bar, lower_is_better)


def flagged_abuse(label: Label, corpus: Corpus) -> list[str]:
    """The targeted tweets that are flagged as they were written."""
    targeted = [texts_of(corpus, name, "test_b", "label_b", "TIN") for name in ("olid", "offenseval2020")]
    abusive = list(chain(*targeted))
    return list(compress(abusive, flagged(label, abusive)))


def still_flagged(label: Label, abusive: list[str], kinds: list[Disguise], rng: Random) -> Figure:
    """With every rude word in disguise. Posts that have none, or that stay the same, are left out."""
    hidden = [new for text in abusive if (new := _hide(text, kinds, True, rng)) != text]
    return measures.average(flagged(label, hidden))


def _hide(text: str, kinds: list[Disguise], is_abusive: bool, rng: Random) -> str:
    """Disguises every rude word of an abusive post, and two words of a harmless one."""
    words = list(PLAIN_WORD.finditer(text))
    some = rng.sample(words, min(2, len(words)))
    chosen = [word for word in words if (is_rude(word[0]) if is_abusive else word in some)]
    return apply_edits(text, disguise_words(text, chosen, kinds, rng))


def _disguises(label: Label, corpus: Corpus) -> Iterator[Result]:
    abusive = flagged_abuse(label, corpus)
    harmless = texts_of(corpus, "tweeteval_sentiment", "test", "label", "positive")
    before = flagged(label, harmless)
    for name, kinds in (("trained", TRAINED), ("unseen", HELD_OUT)):
        yield Result(
            f"Abuse, {name} disguises",
            "share still flagged",
            still_flagged(label, abusive, kinds, Random(0)),
            92,
        )
        rng = Random(0)
        after = flagged(label, [_hide(text, kinds, False, rng) for text in harmless])
        rise = measures.average([new - old for old, new in zip(before, after, strict=True)])
        yield Result(f"Harmless, {name} disguises", "rise in share flagged", rise, 1, lower_is_better=True)


def _cases(label: Label, path: Path) -> Iterator[Result]:
    try:
        rows = [orjson.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    except (OSError, ValueError) as error:
        raise ModstreamError(f"cannot read the cases in {path}: {error}") from error
    pairs = labelled(label, rows)
    flags = [is_right({"flagged": row["flagged"]}, event) for row, event in pairs if "flagged" in row]
    yield Result(f"{len(flags)} hard cases", "share flagged rightly", measures.average(flags), 100)
    right = [is_right(row, event) for row, event in pairs]
    yield Result(f"{len(rows)} hard cases", "share right in all", measures.average(right), 100)


def is_right(case: Row, event: Any) -> bool:
    """Whether an event has whichever of `flagged`, `normalized` and `status` the case gives."""
    found = {**event, "flagged": event["decision"] in FLAGGED}
    return all(found.get(name) == case[name] for name in ("flagged", "normalized", "status") if name in case)
