"""The normalization corpora and dictionaries, without the pairs that would write a slur."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from models.slurs import has_slur
from models.verdict import Edit
from trainer.corpus import Corpus, Row
from trainer.example import Example

_DICTIONARIES = ("dict_slang_ekphrasis", "dict_unimelb", "dict_utdallas")
_LONGEST_EXPANSION = 6  # Words.
_RAREST_REWRITE = 0.02  # Of a word's uses.

Rewrites = dict[str, list[tuple[str, int, int]]]


def read_posts(corpus: Corpus) -> list[Example]:
    """The older set leaves abbreviations alone, so what it does not edit is not taken to be right."""
    return [to_example(row) for row in corpus.rows("lexnorm15", "train")] + [
        replace(to_example(row), all_edits=False) for row in corpus.rows("lexnorm12", "all")
    ]


def to_example(row: Row) -> Example:
    edits: list[Edit] = []
    start = 0
    for written, meant in zip(row["input"], row["output"], strict=True):
        if written.lower() != meant.lower() and not has_slur(meant.lower()):
            edits.append({"start": start, "end": start + len(written), "to": meant.lower()})
        start += len(written) + 1
    return Example(" ".join(row["input"]), edits=edits, all_edits=True)


def read_dictionaries(corpus: Corpus, names: Iterable[str] = _DICTIONARIES) -> dict[tuple[str, str], int]:
    """For each pair of a spelling and its meaning, a bit for each dictionary that lists it."""
    pairs: dict[tuple[str, str], int] = defaultdict(int)
    for bit, name in enumerate(names):
        for row in corpus.rows(name, "all"):
            written, meant = " ".join(row["input"]).lower(), " ".join(row["output"]).lower().strip()
            is_plain = meant.replace(" ", "").replace("'", "").isalpha() and meant.isascii()
            if (
                is_plain
                and written != meant
                and len(meant.split()) <= _LONGEST_EXPANSION
                and not has_slur(meant)
            ):
                pairs[written, meant] |= 1 << bit
    return pairs


def learn_rewrites(
    examples: Iterable[Example], dictionary: dict[tuple[str, str], int]
) -> tuple[Rewrites, dict[str, int]]:
    """Each word's known rewrites, and how often each word was kept."""
    seen: Counter[tuple[str, str]] = Counter()
    kept: Counter[str] = Counter()
    for example in examples:
        kept.update(example.text.lower().split() if example.all_edits else ())
        for edit in example.edits:
            written = example.text[edit["start"] : edit["end"]].lower()
            if edit["to"]:
                kept[written] -= example.all_edits
                seen[written, edit["to"]] += 1
    rewrites = defaultdict(list)
    for written, meant in sorted({*seen, *dictionary}):
        times = seen[written, meant]
        if times >= _RAREST_REWRITE * kept[written] or (not times and kept[written] < 3):
            rewrites[written].append((meant, times, dictionary.get((written, meant), 0)))
    return dict(rewrites), {
        word: times for word, times in kept.items() if times > 0 and word[0].isalnum() and "/" not in word
    }
