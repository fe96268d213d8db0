"""From labelled posts and traffic to a candidate's bundle. This is the part of a round that needs torch."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import torch

from models.bundle import Bundle
from models.errors import ModstreamError
from models.words import Vocabulary
from stream.settings import ModelSettings
from trainer import fitting
from trainer.feedback.cases import Case
from trainer.feedback.curriculum import plan
from trainer.feedback.news import News, enlarged
from trainer.feedback.teaching import Teacher
from trainer.feedback.tuning import tune


def choose_device(settings: ModelSettings) -> torch.device:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise ModstreamError("the device is set to cuda, but torch finds no GPU")
    # Threads that have to share their cores, as with a worker, are several times slower than one.
    torch.set_num_threads(settings.threads or 1)
    return torch.device("cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu")


def make_candidate(
    base: Bundle,
    vocabulary: Vocabulary,
    cases: Sequence[Case],
    traffic: Sequence[str],
    news: News,
    device: torch.device,
    folder: Path,
    on_step: Callable[[], None],
) -> Bundle:
    fitting.console.quiet = not fitting.console.is_terminal
    rng = Random(0)
    vocabulary = enlarged(vocabulary, news, cases)
    lessons = plan(Teacher(base, vocabulary, torch.get_num_threads(), rng), cases, traffic, news, rng)
    return tune(base, vocabulary, lessons, any(case.normalized for case in cases), device, folder, on_step)
