"""`python -m tests.worker.faulty_worker FAULT worker` is the real worker and model, with one fault put in.

Each error quotes the posts, as a library's might, so that a test can look for them in the log.
"""

import inspect
import sys
import threading

from models.moderator import Moderator
from modstream.cli import main
from stream import outputs, worker

# The text that sets off a fault.
TRIGGER = "the zebra ate my homework"


def before_the_model(check):
    moderate = Moderator.moderate

    def checked(self, texts):
        check(texts)
        return moderate(self, texts)

    Moderator.moderate = checked


def one_post():
    def check(texts):
        if TRIGGER in texts:
            raise ValueError(f"cannot score {texts}")

    before_the_model(check)


def every_post():
    broken = threading.Event()

    def check(texts):
        if TRIGGER in texts or broken.is_set():
            broken.set()
            raise RuntimeError(f"device lost while scoring {texts}")

    before_the_model(check)


def small_device():
    def check(texts):
        if len(texts) > 10:
            raise MemoryError(f"no room for {texts}")

    before_the_model(check)


def hang():
    before_the_model(lambda texts: TRIGGER in texts and threading.Event().wait())


def bug():
    labelled = outputs.Router.labelled

    def faulty(self, record, event):
        if event["post"]["text"] == TRIGGER:
            raise KeyError(record)
        return labelled(self, record, event)

    outputs.Router.labelled = faulty


def ack_before_send():
    source = inspect.getsource(worker)
    ack, wait = "        source.ack(batch)\n", "        if before:\n"
    assert source.count(ack) == source.count(wait) == 1
    exec(source.replace(ack, "").replace(wait, ack + wait), vars(worker))


if __name__ == "__main__":
    globals()[sys.argv.pop(1)]()
    main()
