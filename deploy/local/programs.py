"""Finds Kafka's jars and other programs, and fetches them once into the user's cache."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from models.errors import ModstreamError

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "modstream"


def kafka_classpath() -> str:
    jars = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not shutil.which("java") or not (jars.exists() or shutil.which("mvn")):
        raise ModstreamError("a local Kafka needs Java 25 and Maven 3.10 on the PATH")
    # Renamed into place, so that an interrupted download is never taken for a whole one.
    with _fetching(), tempfile.TemporaryDirectory(dir=CACHE) as folder:
        if not jars.exists():
            partial = Path(folder) / "jars"
            goal = "dependency:copy-dependencies"
            run("mvn", "--batch-mode", "--quiet", "--file", str(POM), goal, f"-DoutputDirectory={partial}")
            partial.rename(jars)
    return str(jars / "*")


def redis_server() -> str:
    if program := find_or_fetch("redis-server", package="redis-server"):
        return program
    raise ModstreamError(
        "a local Redis needs redis-server: `apt-get install redis-server` or `brew install redis`"
    )


def find_or_fetch(name: str, package: str) -> str | None:
    """A program from the PATH, or else from conda-forge. None if there is nothing to fetch it with."""
    if installed := shutil.which(name):
        return installed
    prefix = CACHE / name
    program = prefix / "bin" / name
    with _fetching():
        if not program.exists():
            conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
            if not conda:
                return None
            channel = ["--override-channels", "--channel", "conda-forge"]
            run(conda, "create", "--quiet", "--yes", "--prefix", str(prefix), *channel, package)
    return str(program)


@contextmanager
def _fetching() -> Iterator[None]:
    """One process at a time."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "fetching.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def run(*command: str) -> None:
    """Runs a command to its end, and shows what it printed only if it fails."""
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
