"""Kafka and Redis for the tests: containers where a Docker engine answers, else local processes.

Both kinds have `start`, `stop`, `kill`, `restart`, `freeze` and `resume`, and keep their port and data.
"""

import functools
import os

import docker
from testcontainers.core.container import DockerContainer

from deploy.local.servers import CLUSTER_ID, HOST, Kafka, Redis


def new_kafka(folder):
    return (KafkaContainer if _use_docker() else Kafka)(folder)


def new_redis(folder):
    return (RedisContainer if _use_docker() else Redis)(folder)


@functools.cache
def _use_docker():
    if os.environ.get("TEST_SERVICES") == "local":
        return False
    try:
        return docker.from_env(timeout=5).ping()
    except docker.errors.DockerException, OSError:
        return False


class InContainer:
    """Puts a container where a `Server` has its process."""

    _container = None

    def _launch(self):
        if self._container:
            self._handle().start()
        else:
            self._container = self._define().with_bind_ports(self.port, (HOST, self.port)).start()

    def _handle(self):
        handle = self._container.get_wrapped_container()
        handle.reload()
        return handle

    def _running(self):
        return self._container is not None and self._handle().status in ("running", "paused")

    def _end(self, number):
        if self._running():
            self.resume()
            self._handle().kill(int(number))
            self._handle().wait()
            self.log.write_bytes(self._handle().logs())

    def freeze(self):
        self._handle().pause()

    def resume(self):
        if self._container and self._handle().status == "paused":
            self._handle().unpause()

    def __exit__(self, *_):
        self.kill()
        self._container.stop()


class KafkaContainer(InContainer, Kafka):
    def _define(self):
        container = DockerContainer("apache/kafka:4.1.0").with_env("CLUSTER_ID", CLUSTER_ID)
        listeners = self.properties["listeners"].replace(f"PLAINTEXT://{HOST}", "PLAINTEXT://0.0.0.0")
        for name, value in {**self.properties, "listeners": listeners}.items():
            container.with_env(f"KAFKA_{name.upper().replace('.', '_')}", value)
        return container


class RedisContainer(InContainer, Redis):
    def _define(self):
        return DockerContainer("redis:8").with_command(
            ["redis-server", "--port", str(self.port), "--save", ""]
        )
