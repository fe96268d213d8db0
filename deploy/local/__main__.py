"""`python -m deploy.local COMMAND...` runs a command against a Kafka and a Redis that last as long as it."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from deploy.local.servers import Kafka, Redis
from models.errors import ModstreamError


def main(command: list[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Kafka and Redis...", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="modstream-") as folder,
        Kafka(Path(folder) / "kafka", port=9092) as kafka,
        Redis(Path(folder) / "redis", port=6379) as redis,
    ):
        local = {"MODSTREAM_KAFKA_BOOTSTRAP": kafka.bootstrap, "MODSTREAM_REDIS_URL": redis.url}
        print("To reach them from another terminal:")
        print("  export", *(f"{name}={value}" for name, value in local.items()), flush=True)
        elsewhere = ("MODSTREAM_KAFKA_", "MODSTREAM_REDIS_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(elsewhere)}
        with subprocess.Popen(command, env=inherited | local) as process:
            try:
                return process.wait()
            except KeyboardInterrupt:
                process.terminate()
                process.wait()
                return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
    except ModstreamError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
