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
from trainer.feedback.news import News
from trainer.feedback.store import subjects
from trainer.feedback.twins import is_held_out, twin_key

_TAIL = 10_000
_LONGEST = 2000  # Characters. One window of a post is learned from, but all of it would be scored.
_DISGUISED = 0.1


class Seen(NamedTuple):
    """A post of the site's own traffic."""

    text: str
    subjects: set[str]


class Traffic(NamedTuple):
    replayed: list[Seen]
    kept_back: list[str]  # Never trained on, so that the gate can measure the flag rate on it.
    resembling: int  # Left out of both, because the base model may be wrong about it.


def read_traffic(settings: Settings) -> list[Seen]:
    """The newest posts of the labelled topic."""
    parser = Parser(FieldSettings(id_field="post.id", text_field="post.text", author_field="post.author"))
    seen = []
    for record in recent.sample(settings, [settings.labelled_topic], _TAIL):
        with suppress(Unreadable):
            if (post := parser.parse(record.value)) and len(post["text"]) <= _LONGEST:
                seen.append(Seen(post["text"], subjects(post["id"], post.get("author"))))
    return sorted(seen, key=lambda post: post.text)


def sort_traffic(seen: Iterable[Seen], judged: Iterable[str], news: News, erased: Set[str]) -> Traffic:
    """Leaves out copies, what is erased, and whatever has been `judged` by a moderator."""
    keys = set(map(twin_key, judged))
    replayed, kept_back, resembling = [], [], 0
    for post in seen:
        if (key := twin_key(post.text)) in keys or not erased.isdisjoint(post.subjects):
            continue
        keys.add(key)
        if news.concerns(post.text):
            resembling += 1
        elif is_held_out(post.text):
            kept_back.append(post.text)
        else:
            replayed.append(post)
    return Traffic(replayed, kept_back, resembling)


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
