"""The benchmarks that are commands of their own."""

import subprocess
import sys

from benchmarks.speed.machine import CORES, pinned


def swap(run):
    """A model swap"""
    return _call("swap", "--rounds", run.repeats, "--rate", run.posts.size(1000))


def retraining(run):
    """A round of retraining"""
    return _as_printed(_call("retraining", run.data, "insult", "--no-old-sets"))


def _as_printed(text):
    return f"```text\n{text}```\n"


def _call(name, *arguments):
    """One that ends without a crash and misses its bar still has figures to show."""
    with pinned(*CORES):
        command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode and (not done.stdout or "Traceback" in done.stderr):
        raise RuntimeError(f"benchmarks.{name} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + ("\nThis misses its bar.\n" if done.returncode else "")
