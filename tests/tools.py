"""Runs commands as a user does, and reads and writes topics behind their backs."""

import subprocess
import sys

import orjson

from stream import kafka, recent
from stream.settings import KafkaSettings

MODSTREAM = [sys.executable, "-m", "modstream"]
_HUNG_SECONDS = 420  # The slowest command takes a minute alone, and over three on busy cores.


def modstream(*arguments, **options):
    command = [*MODSTREAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=_HUNG_SECONDS, **options)


def succeeds(*arguments, **options):
    """What the command printed."""
    result = modstream(*arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def fails(*arguments, **options):
    """The one line with which the command failed."""
    result = modstream(*arguments, **options)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def write(broker, topic, values, headers=None, partition=None, **options):
    with kafka.producer(KafkaSettings(kafka_bootstrap=broker.bootstrap), **options) as producer:
        for value in values:
            encoded = orjson.dumps(value) if isinstance(value, dict) else value
            producer.send(topic, encoded, key=encoded or b"gone", headers=headers, partition=partition).get()


def read(broker, topic):
    batches = recent.tail(KafkaSettings(kafka_bootstrap=broker.bootstrap), topic, None, follow=False)
    return [record for batch in batches for record in batch]
