"""`modstream score`, as a user runs it."""

import os
import statistics
import subprocess
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import orjson

from benchmarks.speed.machine import CORES, peak_megabytes, pinned
from tests.tools import MODSTREAM


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


@contextmanager
def file_of(texts):
    with TemporaryDirectory(prefix="modstream-") as folder:
        path = Path(folder) / "posts.jsonl"
        with path.open("wb") as file:
            file.writelines(orjson.dumps({"id": n, "text": text}) + b"\n" for n, text in enumerate(texts))
        yield path


def score(texts, *flags):
    """The whole command, on the first core, with no Redis unless `flags` name one."""
    with file_of(texts) as path:
        command = [*MODSTREAM, "score", path, "--device", "cpu", "--redis-url", "none", *flags]
        events = megabytes = 0
        started = time.perf_counter()
        with pinned(CORES[0]):
            process = subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=1 << 20)
        with process:
            while chunk := process.stdout.read1(1 << 20):
                events += chunk.count(b"\n")
                megabytes = max(megabytes, peak_megabytes(process))
            _, process.returncode, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        assert (process.returncode, events) == (0, path.read_bytes().count(b"\n"))
    return Usage(seconds, used.ru_utime + used.ru_stime, megabytes)


def cost(texts, *flags):
    """CPU seconds a post, less the command's start."""
    start = _start(*flags)
    return (score(texts, *flags).cpu_seconds - start) / len(texts)


@cache
def _start(*flags):
    return statistics.median(score(["hello"], *flags).cpu_seconds for _ in range(3))
