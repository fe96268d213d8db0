"""Gather the serving model's examples, free of test rows and split into training and development."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from random import Random
from zlib import crc32

from models.lexicon import Lexicon
from trainer import lexnorm, madeup
from trainer.corpus import Corpus, key
from trainer.disguises import disguised
from trainer.example import Example, Labels
from trainer.sources import EVERYDAY, SOURCES, SWEARING

MADE_UP, LEXNORM = "made_up", "lexnorm"
SHARES = {name: source.share for name, source in SOURCES.items()} | {MADE_UP: 32}
_DEVELOPMENT_SHARE = 0.08
_FILLINGS = 24
_DISGUISED, _PADDED, _RECASED = 0.18, 0.08, 0.1
_DRESSED, _GIVEN_IDENTITY = 0.12, 0.5
_PERSON = re.compile(
    r"\b(?:people|guys?|man|men|woman|women|girls?|boys?|kids?|folks|friends?|family|person|couple|lady|fans)\b"
)


@dataclass
class Material:
    train: dict[str, list[Example]]
    dev: dict[str, list[Example]]


def gather(corpus: Corpus) -> Material:
    tested = corpus.test_keys()
    material = Material({}, {})

    def add(name: str, examples: Iterable[Example]) -> None:
        """The hash of a text picks its side, so that copies in different sets all fall on the same one."""
        material.train[name], material.dev[name] = [], []
        for example in examples:
            if (text := key(example.text)) not in tested and text:
                is_dev = crc32(text.encode()) % 1000 < 1000 * _DEVELOPMENT_SHARE
                (material.dev if is_dev else material.train)[name].append(example)

    for name, source in SOURCES.items():
        labelled = ((row, source.labels(row)) for row in corpus.rows(name, *source.splits))
        add(name, (_example(row["text"], labels, row.get("spans")) for row, labels in labelled if labels))
    # Nothing is tuned on these few posts, so none is set aside.
    material.train[LEXNORM] = [post for post in lexnorm.read_posts(corpus) if key(post.text) not in tested]
    add(MADE_UP, madeup.templates()[: corpus.limit])
    rng = Random(0)
    for side in (material.train, material.dev):
        # A template that can spell a test row is that test's template too, so all its posts go.
        filled = [madeup.fill(template, _FILLINGS, rng) for template in side[MADE_UP]]
        side[MADE_UP] = [
            post for posts in filled if tested.isdisjoint(key(p.text) for p in posts) for post in posts
        ]
    return material


def draw(train: dict[str, list[Example]], posts: int, lexicon: Lexicon, rng: Random) -> list[Example]:
    """About `posts` examples, each set by its share and not by its size, some padded or disguised."""
    padding = [example.text for example in train["goemotions"] if example.labels.get("offensive") == 0]
    drawn = []
    for name, share in SHARES.items():
        for example in cycle(train[name], round(posts * share / sum(SHARES.values())), rng):
            if example.spans is None:
                example = _vary(example, name, rng)
            if rng.random() < _RECASED and example.text.isascii():
                example = replace(example, text=rng.choice([str.lower, str.lower, str.upper])(example.text))
            if rng.random() < _PADDED and example.spans is None and padding:
                parts = [example.text, *rng.choices(padding, k=rng.randint(1, 4))]
                example = replace(example, text=" ".join(rng.sample(parts, len(parts))))
            drawn.append(disguised(example, lexicon, rng) if rng.random() < _DISGUISED else example)
    return drawn


def _vary(example: Example, source: str, rng: Random) -> Example:
    """Add what must not decide a score: an identity in an everyday post, and one platform's trappings."""
    text = example.text
    if source in EVERYDAY and not example.harm and rng.random() < _GIVEN_IDENTITY:
        text = _PERSON.sub(
            lambda match: f"{rng.choice(madeup.slots()['identity'])} {match[0]}", text, count=1
        )
    if "@" not in text and rng.random() < _DRESSED:
        topic = rng.choice(madeup.slots()["affair"])
        text = rng.choice(["@user ", "@USER @USER ", ""]) + text + rng.choice(["", " URL", f" #{topic}"])
    return replace(example, text=text)


def cycle(examples: list[Example], count: int, rng: Random) -> list[Example]:
    """`count` examples, none used again before all have been used."""
    if not examples:
        return []
    rounds, rest = divmod(count, len(examples))
    return examples * rounds + rng.sample(examples, rest)


def _example(text: str, labels: Labels, spans: list[tuple[int, int]] | None) -> Example:
    text = text if spans is not None else text.replace("[linebreak]", "\n").replace("_x000D_", "")
    if SWEARING.search(text):
        labels = {"profanity": 0.95, **labels}
    return Example(text, labels, spans)
