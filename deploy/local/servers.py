"""One Kafka node and one Redis, each on free loopback ports with its data in a folder of its own."""

import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import redis
from kafka import KafkaAdminClient
from kafka.errors import KafkaError
from redis.backoff import NoBackoff
from redis.retry import Retry

from deploy.local import programs

HOST = "127.0.0.1"
START_SECONDS = 120
CLUSTER_ID = "bW9kc3RyZWFtLWxvY2FsAA"
JVM_OPTIONS = ["-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
ONE_NODE = {
    "node.id": "1",
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "log.cleaner.dedupe.buffer.size": str(8 << 20),
    "log.index.size.max.bytes": str(1 << 20),
    # A killed node may not register again until its old session has run out.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",
}


def free_port(preferred: int = 0) -> int:
    try:
        probe = socket.create_server((HOST, preferred))
    except OSError:
        probe = socket.create_server((HOST, 0))
    with probe:
        return int(probe.getsockname()[1])


class Server(ABC):
    """A process that comes back on the same port and data however it ended. Its output is in `log`.

    It listens on `port` if that is free, and else on any free one.
    """

    def __init__(self, folder: Path, port: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.log = folder / "server.log"
        self.port = free_port(port)
        self._process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _answers(self) -> bool: ...

    def start(self) -> None:
        """Returns once the server answers. Resumes a frozen one, and leaves a running one alone."""
        if self._running():
            self.resume()
        else:
            self._launch()
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            if not self._running() or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"{type(self).__name__} did not start: see {self.log}")
            time.sleep(0.1)

    def stop(self) -> None:
        """Shuts down in good order."""
        self.resume()
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def restart(self) -> None:
        self.stop()
        self.start()

    def freeze(self) -> None:
        """Connections stay open, and nothing answers on them."""
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def __enter__(self) -> Self:
        try:
            self.start()
        except KeyboardInterrupt:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def _launch(self) -> None:
        # Deaf to Ctrl-C, so that the server outlasts the clients that are shutting down.
        command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *self._command()]
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _signal(self, number: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(number)

    def _end(self, number: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(number)
            self._process.wait()


class Kafka(Server):
    """`listeners` maps the names of further listeners to their security protocols: see `address`."""

    def __init__(
        self,
        folder: Path,
        properties: Mapping[str, str] | None = None,
        listeners: Mapping[str, str] | None = None,
        format_options: Sequence[str] = (),
        port: int = 0,
    ) -> None:
        super().__init__(folder, port)
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self._ports = {name: free_port() for name in protocols} | {"PLAINTEXT": self.port}
        self._format_options = format_options
        self.bootstrap = self.address("PLAINTEXT")
        addresses = ",".join(f"{name}://{self.address(name)}" for name in protocols)
        self.properties = {
            **ONE_NODE,
            "listeners": addresses,
            "advertised.listeners": addresses,
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
            "controller.quorum.voters": f"1@{self.address('CONTROLLER')}",
            **(properties or {}),
        }

    def address(self, listener: str) -> str:
        return f"{HOST}:{self._ports[listener]}"

    def _command(self) -> list[str]:
        java = ["java", *JVM_OPTIONS, "-cp", programs.kafka_classpath()]
        data = self.folder.resolve() / "data"
        config = self.folder.resolve() / "server.properties"
        properties = {**self.properties, "log.dirs": data}
        config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        if not data.exists():
            options = ["--cluster-id", CLUSTER_ID, "--config", str(config), *self._format_options]
            programs.run(*java, "kafka.tools.StorageTool", "format", *options)
        return [*java, "kafka.Kafka", str(config)]

    def _answers(self) -> bool:
        try:
            socket.create_connection((HOST, self.port), timeout=1).close()
            KafkaAdminClient(bootstrap_servers=self.bootstrap, bootstrap_timeout_ms=5000).close()
        except OSError, KafkaError:
            return False
        return True


class Redis(Server):
    """Keeps nothing on disk, like a cache. `options` are further arguments of redis-server."""

    def __init__(self, folder: Path, options: Sequence[str] = (), port: int = 0) -> None:
        super().__init__(folder, port)
        self._options = options
        self.url = f"redis://{HOST}:{self.port}/0"

    def _command(self) -> list[str]:
        address = ["--bind", HOST, "--port", str(self.port)]
        return [programs.redis_server(), *address, "--save", "", *self._options]

    def _answers(self) -> bool:
        try:
            with redis.Redis(HOST, self.port, socket_timeout=1, retry=Retry(NoBackoff(), 0)) as client:
                client.ping()
        except redis.RedisError as error:
            return isinstance(error, redis.AuthenticationError)
        return True
