"""Posts on which a candidate is to answer as the base model does."""

from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from itertools import accumulate
from random import Random
from typing import NamedTuple

from models.lexicon import Lexicon
from stream import recent
from stream.parse import Parser, Unreadable
from stream.settings import FieldSettings, Settings
from trainer import madeup
from trainer.disguises import disguised
from trainer.example import Example
from trainer.feedback.news import News
from trainer.feedback.store import subjects
from trainer.feedback.suite import identity_words
from trainer.feedback.twins import is_held_out, twin_key

_TAIL = 10_000
_LONGEST = 2000  # Characters. One window of a post is learned from, but all of it would be scored.
_REPLAYED, _OVERHEAD = 90_000, 16  # Characters in all, and what each post costs besides its own.
_DISGUISED = 0.1


class Seen(NamedTuple):
    """A post of the site's own traffic."""

    text: str
    subjects: set[str]


class Traffic(NamedTuple):
    replayed: list[Seen]
    kept_back: list[str]  # Never trained on, so that the gate can measure the flag rate on it.
    resembling: list[str]  # Left out of both, because the base model may be wrong about it.
    redefined: list[str]  # Those of `resembling` in which an ordinary word is in dispute.
    total: int


def read_traffic(settings: Settings) -> list[Seen]:
    """The newest posts of the labelled topic."""
    parser = Parser(FieldSettings(id_field="post.id", text_field="post.text", author_field="post.author"))
    seen = []
    for record in recent.sample(settings, [settings.labelled_topic], _TAIL):
        with suppress(Unreadable):
            if (post := parser.parse(record.value)) and len(post["text"]) <= _LONGEST:
                seen.append(Seen(post["text"], subjects(post["id"], post.get("author"))))
    return sorted(seen, key=lambda post: post.text)


def sort_traffic(
    seen: Iterable[Seen], judged: Iterable[str], news: News, erased: Set[str], rng: Random
) -> Traffic:
    """Leaves out copies, what is erased, and whatever has been `judged` by a moderator."""
    keys = set(map(twin_key, judged))
    spare, kept_back, resembling = [], [], []
    for post in seen:
        if (key := twin_key(post.text)) in keys or not erased.isdisjoint(post.subjects):
            continue
        keys.add(key)
        if news.concerns(post.text):
            resembling.append(post.text)
        elif is_held_out(post.text):
            kept_back.append(post.text)
        else:
            spare.append(post)
    rng.shuffle(spare)
    sizes = accumulate(len(post.text) + _OVERHEAD for post in spare)
    replayed = [post for post, size in zip(spare, sizes, strict=True) if size <= _REPLAYED]
    total = len(spare) + len(kept_back) + len(resembling)
    return Traffic(replayed, kept_back, resembling, list(filter(news.redefines, resembling)), total)


def about_identity(count: int, rng: Random) -> Iterator[str]:
    """`count` made-up posts for each identity word. Scores near such words are the quickest to move."""
    templates = [each for each in madeup.templates() if "{identity}" in each.text]
    for word in identity_words():
        for template in rng.choices(templates, k=count):
            yield madeup.fill(Example(template.text.replace("{identity}", word)), 1, rng)[0].text


def made_up_posts(lexicon: Lexicon, rng: Random) -> Iterator[str]:
    """Without end."""
    templates = madeup.templates()
    while True:
        for template in rng.sample(templates, len(templates)):
            (post,) = madeup.fill(template, 1, rng)
            yield (disguised(post, lexicon, rng) if rng.random() < _DISGUISED else post).text


def jumbles(lexicon: Lexicon, rng: Random) -> Iterator[str]:
    """Words at random, without end. They reach the many words that neither templates nor traffic hold."""
    words = list(lexicon.counts)
    odds = list(accumulate(count**0.8 for count in lexicon.counts.values()))
    while True:
        yield " ".join(rng.choices(words, cum_weights=odds, k=rng.randint(1, 24)))
