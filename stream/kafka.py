"""Every connection to Kafka gets its options here, and its failures put into one line."""

import re
import ssl
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import kafka.errors
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from models.errors import ModstreamError
from stream.handshake import BrokerUnreachable, greet_any
from stream.settings import KafkaSettings

_ADDRESS = re.compile(
    r"(?:\[(?P<v6>[0-9a-fA-F:]+)\]|(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?))(?::(?P<port>\d+))?"
)


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    """Keyword arguments for any client of kafka-python or aiokafka."""
    return {"bootstrap_servers": _bootstrap(settings), **_security(settings)}


def preflight(settings: KafkaSettings, topics: Iterable[str]) -> None:
    """Raises ModstreamError unless a broker lets us in and has `topics`.

    Like `admin`, `producer` and `consumer` it blocks, and cannot be called on a running event loop.
    """
    with admin(settings) as client:
        described = client.describe_topics(list(topics))
    for topic in described:
        name, error = topic["name"], kafka.errors.for_code(topic["error_code"])
        if error is kafka.errors.TopicAuthorizationFailedError:
            raise ModstreamError(f"Kafka's ACLs keep this user from the topic {name}")
        if error in (kafka.errors.UnknownTopicOrPartitionError, kafka.errors.InvalidTopicError):
            raise ModstreamError(
                f"there is no topic {name}: check the name, or run `modstream topics create`"
            )


@contextmanager
def admin(settings: KafkaSettings) -> Iterator[KafkaAdminClient]:
    with _connected(settings) as options, closing(KafkaAdminClient(**options)) as client:
        yield client


@contextmanager
def producer(settings: KafkaSettings, **overrides: Any) -> Iterator[KafkaProducer]:
    """Idempotent. Leaving the block drops what is not yet sent: flush first, and check each result."""
    with _connected(settings) as options:
        client = KafkaProducer(**options | {"allow_auto_create_topics": False} | overrides)
        try:
            yield client
        finally:
            client.close(timeout=0)


@contextmanager
def consumer(settings: KafkaSettings, **overrides: Any) -> Iterator[KafkaConsumer]:
    """Reads committed records only. It joins no group and commits nothing, unless `overrides` say so."""
    defaults = {
        "isolation_level": "read_committed",
        "enable_auto_commit": False,
        "allow_auto_create_topics": False,
        "auto_offset_reset": "earliest",
        # By default it may sleep on for 30 s after a broker is back.
        "reconnect_backoff_max_ms": 2000,
    }
    with _connected(settings) as options, closing(KafkaConsumer(**options | defaults | overrides)) as client:
        yield client


@contextmanager
def _connected(settings: KafkaSettings) -> Iterator[dict[str, Any]]:
    greet_any(_addresses(settings), _security(settings), settings.kafka_timeout)
    options = client_options(settings) | {"bootstrap_timeout_ms": settings.kafka_timeout * 1000}
    if settings.kafka_api_version:
        options["api_version"] = tuple(int(part) for part in settings.kafka_api_version.split("."))
    try:
        yield options
    except kafka.errors.KafkaTimeoutError, kafka.errors.KafkaConnectionError:
        raise BrokerUnreachable(
            f"Kafka at {settings.kafka_bootstrap} stopped answering, "
            "or advertises an address that cannot be reached from here"
        ) from None
    except kafka.errors.KafkaError as error:
        # The producer names the broker's error only within the message of a general one.
        kind = re.findall(r"\w+Error", f"{type(error).__name__} {error}") or [type(error).__name__]
        raise ModstreamError(f"Kafka refused the request: {kind[-1]}") from None


def _addresses(settings: KafkaSettings) -> list[tuple[str, int]]:
    addresses = []
    for each in settings.kafka_bootstrap.split(","):
        found = _ADDRESS.fullmatch(each.strip())
        if not found or not 0 < (port := int(found["port"] or 9092)) < 65536:
            raise ModstreamError(
                "bad setting: kafka_bootstrap: must be host:port, with commas between several"
            )
        addresses.append((found["v6"] or found["host"], port))
    return addresses


def _bootstrap(settings: KafkaSettings) -> list[str]:
    return [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in _addresses(settings)]


def _security(settings: KafkaSettings) -> dict[str, Any]:
    protocol = settings.kafka_security_protocol
    context = _tls(settings) if "SSL" in protocol else None
    options: dict[str, Any] = {"security_protocol": protocol, "ssl_context": context}
    if settings.kafka_password:
        options["sasl_mechanism"] = settings.kafka_sasl_mechanism
        options["sasl_plain_username"] = settings.kafka_username
        options["sasl_plain_password"] = settings.kafka_password.get_secret_value()
    return options


def _tls(settings: KafkaSettings) -> ssl.SSLContext:
    """Always verifies the broker's certificate and host name."""
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
    except OSError:
        raise ModstreamError(f"cannot read a PEM certificate from {settings.kafka_ca_file}") from None
    if settings.kafka_cert_file:
        # With no password at all, OpenSSL would ask for one on the terminal.
        password = settings.kafka_key_password.get_secret_value() if settings.kafka_key_password else ""
        try:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, password)
        except OSError:
            raise ModstreamError(
                f"cannot use the certificate {settings.kafka_cert_file}: "
                "it must be PEM, and kafka_key_file and kafka_key_password must go with it"
            ) from None
    return context
