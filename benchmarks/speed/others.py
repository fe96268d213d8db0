"""The benchmarks that have modules of their own."""

import subprocess
import sys

from benchmarks.speed.command import file_of
from benchmarks.speed.figures import number, table
from benchmarks.speed.machine import CORES, pinned
from stream import demo_feedback
from stream.releases import read_releases
from tests.worker.rig import Rig
from trainer.corpus import Corpus


def http(run):
    """HTTP"""
    with file_of(run.posts.tweets) as path:
        return f"```text\n{_call('serve', path, '--repeats', run.repeats)}```\n"


def swap(run):
    """A model swap"""
    return _call("swap", "--rounds", run.repeats, "--rate", run.posts.size(1000))


def retraining(run):
    """A round of retraining"""
    from benchmarks.retraining import INSULT, everyday, judge, label, train

    tweets, size = everyday(Corpus(run.data)), run.posts.size
    verdicts = [(each.text, True) for each in demo_feedback.verdicts(INSULT, size(200), 0)]
    verdicts += [(text, False) for text in tweets[: size(300)]]
    with Rig(*run.servers) as rig, pinned(CORES[0]):
        worker = rig.worker()
        label(rig, tweets[300 : 300 + size(3000)])
        worker.stop()
        judge(rig, verdicts)
        seconds = train(rig)
        released = "yes" if read_releases(rig.settings).current else "no"
    return table(["verdicts", "seconds", "released"], [[len(verdicts), number(seconds), released]])


def _call(name, *arguments):
    """One that ends without a crash and misses its bar still has figures to show."""
    with pinned(*CORES):
        command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode and (not done.stdout or "Traceback" in done.stderr):
        raise RuntimeError(f"benchmarks.{name} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + ("\nThis misses its bar.\n" if done.returncode else "")
