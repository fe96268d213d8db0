"""Finds out why a broker will not talk to us.

Both Kafka libraries retry a failed bootstrap and then report a timeout, whatever the cause was.
One bare connection shows the cause, and at once.
"""

import asyncio
import logging
import socket
import ssl
from collections.abc import Mapping, Sequence
from typing import Any

from aiokafka import errors
from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest

from models.errors import ModstreamError

# Without a handler, Python would print aiokafka's own account of a failure beside our one line.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())


class BrokerUnreachable(ModstreamError):
    """No broker answers. Unlike a refused password or certificate, this may pass by itself."""


def greet_any(addresses: Sequence[tuple[str, int]], security: Mapping[str, Any], seconds: float) -> None:
    """Returns once one broker has let us in and answered. Raises ModstreamError. Not for a running loop."""
    unreachable = []
    # A loop of its own, which leaves the thread's current one alone.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        for host, port in addresses:
            try:
                return runner.run(_greet(host, port, security, seconds))
            except (OSError, errors.KafkaError) as error:
                cause = error.__cause__ if isinstance(error, errors.KafkaError) and error.__cause__ else error
            broker = f"Kafka at {host}:{port}"
            if refusal := _refusal(cause, security):
                raise ModstreamError(f"{broker} {refusal}")
            unreachable.append(f"cannot reach {broker}: {_silence(cause, security, seconds)}")
    raise BrokerUnreachable(unreachable[0])


async def _greet(host: str, port: int, security: Mapping[str, Any], seconds: float) -> None:
    connection = await create_conn(host, port, request_timeout_ms=seconds * 1000, **security)
    try:
        # A broker that wants SASL hangs up only now.
        await connection.send(MetadataRequest([]))
    finally:
        await connection.close()


def _refusal(cause: BaseException, security: Mapping[str, Any]) -> str | None:
    match cause:
        case ssl.SSLCertVerificationError(verify_message=why):
            return f"has a certificate that is not trusted ({why}): check kafka_ca_file and the host's name"
        case ssl.SSLError(reason=str(why)) if "ALERT" in why:
            return f"refused our TLS handshake ({why}): check kafka_cert_file"
        case errors.IllegalSaslStateError():
            return "does not use SASL: check kafka_security_protocol"
        case errors.UnsupportedSaslMechanismError():
            return f"does not offer {security['sasl_mechanism']}: check kafka_sasl_mechanism"
        case errors.SaslAuthenticationFailed():
            return f"refused the user name or password, sent by {security['sasl_mechanism']}"
    return None


def _silence(cause: BaseException, security: Mapping[str, Any], seconds: float) -> str:
    match cause:
        case TimeoutError():
            return f"no answer in {seconds:g} seconds"
        case socket.gaierror():
            return "the host's name is unknown; check kafka_bootstrap"
        case ConnectionResetError() | BrokenPipeError() | EOFError() | ssl.SSLError() | errors.KafkaError():
            wanted = "a client certificate or " if security["ssl_context"] else ""
            protocol = security["security_protocol"]
            return f"it hung up, and may want {wanted}another kafka_security_protocol than {protocol}"
    return "no connection; check that it is running, and kafka_bootstrap"
