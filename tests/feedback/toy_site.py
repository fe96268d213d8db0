"""A site's feedback for the toy model, and a trainer that can be killed at a chosen point."""

import multiprocessing
import os
import signal
from pkgutil import resolve_name
from random import Random

from stream.feedback import Feedback, Labels, feedback_sender
from tests.model.toy_data import WORDS
from trainer.feedback import service
from trainer.feedback.store import Entry

NEW_INSULT = "zorvath"

# Each trainer is a process of its own, forked from one that has spent the seconds to import torch.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([__name__, "trainer.feedback.candidate", "torch._dynamo"])


def verdict(post_id="1", text="they like this music", moderator="ana", flagged=True, **fields):
    labels = fields.pop("labels", {"flagged": flagged})
    return Feedback(post_id=post_id, text=text, moderator=moderator, labels=Labels(**labels), **fields)


def entries(*verdicts):
    return [Entry.of(each, 0, place) for place, each in enumerate(verdicts)]


def sentences(count, word=None, seed=0):
    """Different posts of harmless words, with `word` somewhere in each."""
    rng = Random(f"{word}{seed}")
    posts = []
    for _ in range(count):
        words = rng.choices(WORDS, k=rng.randint(5, 8))
        words.insert(rng.randint(0, len(words)), word or rng.choice(WORDS))
        posts.append(" ".join(words))
    return posts


def lesson(word=NEW_INSULT, abusive=100, harmless=150):
    """Seven moderators flag the posts that hold `word`, and clear the others."""
    posts = [(text, True) for text in sentences(abusive, word)]
    posts += [(text, False) for text in sentences(harmless, seed=word)]
    return [
        verdict(f"{word}-{n}", text, f"moderator{n % 7}", flagged, author=f"author{n % 50}")
        for n, (text, flagged) in enumerate(posts)
    ]


def send(settings, records):
    with feedback_sender(settings) as sender:
        sender(*records)


def start_trainer(settings, killed_at=None, call=1):
    """`trainer --once`. It gets SIGKILL as it enters the function `killed_at` for the `call`th time."""
    process = _PROCESSES.Process(target=_train, args=(settings, killed_at, call), daemon=True)
    process.start()
    return process


def exit_status(process):
    process.join(300)
    return process.exitcode


def _train(settings, killed_at, call):
    if killed_at:
        owner, _, name = killed_at.rpartition(".")
        real, calls = getattr(resolve_name(owner), name), iter(range(1, call))

        def dying(*arguments, **options):
            if not next(calls, None):
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*arguments, **options)

        setattr(resolve_name(owner), name, dying)
    service.run_once(settings)
