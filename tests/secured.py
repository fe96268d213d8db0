"""A Kafka with TLS, mutual TLS and SASL listeners, and a Redis with TLS and a password.

Both are always local processes. Their plain ports stay open, for the tests' own reading and writing.
"""

import trustme
from cryptography.hazmat.primitives import serialization

from deploy.local.servers import HOST, Kafka, Redis, free_port

USER = "moderation"
PASSWORD = "correct-horse-battery"
KEY_PASSWORD = "staple-of-the-key"


def write_certificates(folder):
    authority, other = trustme.CA(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    other.cert_pem.write_to_path(folder / "other-ca.pem")
    _write(authority.issue_cert(HOST), folder / "server")
    _write(authority.issue_cert("client.test"), folder / "client", KEY_PASSWORD)
    _write(other.issue_cert("client.test"), folder / "stranger")
    (folder / "server.both").write_text(
        (folder / "server.key").read_text() + (folder / "server.pem").read_text()
    )
    return folder


def _write(leaf, stem, password=None):
    leaf.cert_chain_pems[0].write_to_path(stem.with_suffix(".pem"))
    key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None)
    lock = (
        serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    )
    stem.with_suffix(".key").write_bytes(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
    )


def secured_kafka(folder, certificates):
    modules = "org.apache.kafka.common.security"
    plain = f'{modules}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates / "server.both",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl_clear.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.sasl.plain.sasl.jaas.config": plain,
    }
    for name in ("sasl.scram-sha-256", "sasl.scram-sha-512", "sasl_clear.scram-sha-256"):
        properties[f"listener.name.{name}.sasl.jaas.config"] = f"{modules}.scram.ScramLoginModule required;"
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
    listeners = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL", "SASL_CLEAR": "SASL_PLAINTEXT"}
    return Kafka(folder, properties, listeners, users)


def secured_redis(folder, certificates):
    port = free_port()
    options = {
        "--requirepass": PASSWORD,
        "--tls-port": port,
        "--tls-cert-file": certificates / "server.pem",
        "--tls-key-file": certificates / "server.key",
        "--tls-auth-clients": "no",
    }
    server = Redis(folder, [str(word) for pair in options.items() for word in pair])
    server.tls_url = f"rediss://{HOST}:{port}/0?ssl_ca_certs={certificates / 'ca.pem'}"
    return server
