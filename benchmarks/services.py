"""A Kafka and a Redis for one run, deleted afterwards."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from deploy.local.servers import Kafka, Redis


@contextmanager
def services(redis_options=()):
    """Gives the first three arguments of a `Rig`."""
    with tempfile.TemporaryDirectory(prefix="modstream-") as name:
        folder = Path(name)
        with Kafka(folder / "kafka") as kafka, Redis(folder / "redis", redis_options) as redis:
            yield kafka, redis, folder
