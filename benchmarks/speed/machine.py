"""Cores, clocks and memory, on Linux."""

import gc
import os
import re
import time
from contextlib import contextmanager
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0))
# What is timed has the first core, or the first two. The broker and the clients have these.
OTHERS = CORES[2:] or CORES[-1:]


@contextmanager
def pinned(*cores):
    """This thread, and for good whatever it starts meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def timed(function, *arguments):
    """CPU seconds on the first core, and the result. The garbage of other sections is not charged to it."""
    gc.disable()
    try:
        with pinned(CORES[0]):
            started = time.process_time()
            result = function(*arguments)
            return time.process_time() - started, result
    finally:
        gc.enable()


def cpu_seconds(process):
    """Of all its threads, so far."""
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(process):
    """Resident, so far; 0 once it has ended. `getrusage` would count the parent's memory at the fork."""
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def describe():
    facts = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text()))
    family = f" (family {facts['cpu family']}, model {facts['model']})" if "cpu family" in facts else ""
    return f"{len(CORES)} cores of {facts.get('model name', os.uname().machine)}{family}"
