import socket
import subprocess

import pytest
import redis
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from deploy.local.servers import HOST, free_port
from models.errors import ModstreamError
from stream.handshake import BrokerUnreachable
from stream.kafka import admin, preflight
from stream.settings import KafkaSettings, load_settings
from stream.topics import create_topics, describe_topics
from tests import secured
from tests.secured import KEY_PASSWORD, PASSWORD, USER
from tests.tools import MODSTREAM, fails, modstream, read, succeeds, write
from tests.worker.rig import until

TLS = {"security_protocol": "SSL", "ca_file": "ca.pem"}
MUTUAL = TLS | {"cert_file": "client.pem", "key_file": "client.key", "key_password": KEY_PASSWORD}
SASL = TLS | {"security_protocol": "SASL_SSL", "username": USER, "password": PASSWORD}
SCRAM = SASL | {"sasl_mechanism": "SCRAM-SHA-512"}
CLEAR = {"security_protocol": "SASL_PLAINTEXT", "username": USER, "password": PASSWORD}


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return secured.write_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def broker(tmp_path_factory, certificates):
    with secured.secured_kafka(tmp_path_factory.mktemp("secured"), certificates) as server:
        yield server


@pytest.fixture
def connect(broker, certificates, prefix, monkeypatch):
    """Points the environment at one of the broker's listeners."""

    def set_environment(listener, options):
        monkeypatch.setenv("MODSTREAM_KAFKA_BOOTSTRAP", broker.address(listener))
        monkeypatch.setenv("MODSTREAM_TOPIC_PREFIX", prefix)
        monkeypatch.setenv("MODSTREAM_GROUP", prefix)
        monkeypatch.setenv("MODSTREAM_HTTP_PORT", "0")
        for name, value in options.items():
            value = certificates / value if name.endswith("_file") else value
            monkeypatch.setenv(f"MODSTREAM_KAFKA_{name.upper()}", str(value))

    return set_environment


def work_until_labelled(broker, settings):
    """Runs a worker until it has labelled a post, and returns its log."""
    with subprocess.Popen([*MODSTREAM, "worker"], stderr=subprocess.PIPE, text=True) as worker:
        try:
            until(
                lambda: worker.poll() is not None or read(broker, settings.labelled_topic),
                "a post is labelled",
            )
        finally:
            worker.terminate()
        log = worker.communicate()[1]
    assert worker.returncode == 0, log
    return log


def test_every_command_works_over_sasl_and_tls_with_secrets_in_files(
    broker, connect, certificates, tmp_path, monkeypatch
):
    (certificates / "password").write_text(PASSWORD + "\n")
    connect("SASL", SCRAM | {"password": "", "password_file": "password"})
    with secured.secured_redis(tmp_path, certificates) as cache:
        monkeypatch.setenv("MODSTREAM_REDIS_URL", cache.tls_url)
        monkeypatch.setenv("MODSTREAM_REDIS_PASSWORD_FILE", str(certificates / "password"))
        monkeypatch.setenv("MODSTREAM_REDIS_TIMEOUT", "10")
        printed = succeeds("topics", "create", "--partitions", 1)
        printed += succeeds("send", "--text", "good morning")
        printed += work_until_labelled(broker, load_settings())
        with redis.Redis.from_url(cache.url, password=PASSWORD) as client:
            assert client.dbsize() == 1
    printed += succeeds("check")
    assert "good morning" in succeeds("tail", "--no-follow")
    assert PASSWORD not in printed


@pytest.mark.parametrize(
    ("listener", "options"), [("MUTUAL", MUTUAL), ("SASL", SASL)], ids=["mutual", "plain"]
)
def test_the_worker_labels_over(broker, connect, listener, options):
    connect(listener, options)
    settings = load_settings()
    create_topics(settings, partitions=1)
    write(broker, settings.input_topics[0], [{"id": 1, "text": "good morning"}])
    log = work_until_labelled(broker, settings)
    assert len(read(broker, settings.labelled_topic)) == 1
    assert PASSWORD not in log
    assert KEY_PASSWORD not in log


@pytest.mark.parametrize(
    ("listener", "options"),
    [
        ("TLS", TLS),
        ("SASL", SASL | {"sasl_mechanism": "SCRAM-SHA-256"}),
        ("SASL_CLEAR", CLEAR | {"sasl_mechanism": "SCRAM-SHA-256"}),
    ],
)
def test_topics_are_created_over(connect, listener, options):
    connect(listener, options)
    assert len(create_topics(load_settings(), partitions=1)) == 6


@pytest.mark.parametrize("command", ["worker", "topics create", "send -t hello", "tail", "check", "redrive"])
def test_a_wrong_password_is_one_line_without_it(connect, command):
    connect("SASL", SCRAM | {"password": "not-the-password"})
    line = fails(*command.split())
    assert "refused the user name or password" in line
    assert "not-the-password" not in line


@pytest.mark.parametrize(
    ("listener", "options", "advice"),
    [
        ("SASL", SASL | {"password": "not-the-password"}, "user name or password"),
        ("SASL_CLEAR", CLEAR, "kafka_sasl_mechanism"),
        ("TLS", SASL, "does not use SASL"),
        ("SASL", TLS, "kafka_security_protocol"),
        ("TLS", {}, "kafka_security_protocol"),
        ("PLAINTEXT", TLS, "kafka_security_protocol"),
        ("TLS", TLS | {"ca_file": "other-ca.pem"}, "not trusted"),
        ("TLS", {"security_protocol": "SSL"}, "not trusted"),
        ("TLS", TLS | {"ca_file": "client.key"}, "cannot read a PEM certificate"),
        ("MUTUAL", TLS, "cert"),
        ("MUTUAL", TLS | {"cert_file": "stranger.pem", "key_file": "stranger.key"}, "cert"),
        ("MUTUAL", MUTUAL | {"key_password": "not-the-password"}, "kafka_key_password"),
        ("MUTUAL", MUTUAL | {"key_password": ""}, "kafka_key_password"),
    ],
)
def test_a_mistake_is_named(connect, listener, options, advice):
    connect(listener, options)
    with pytest.raises(ModstreamError, match=advice) as caught:
        preflight(load_settings(), [])
    assert "not-the-password" not in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_certificate_for_another_host_is_refused(broker, connect):
    connect("TLS", TLS)
    with pytest.raises(ModstreamError, match="mismatch"):
        preflight(load_settings(kafka_bootstrap=broker.address("TLS").replace(HOST, "localhost")), [])


@pytest.mark.parametrize("fault", ["password", "certificate"])
def test_a_redis_that_cannot_be_used_costs_only_the_cache(certificates, tmp_path, monkeypatch, fault):
    with secured.secured_redis(tmp_path, certificates) as cache:
        password = "not-the-password" if fault == "password" else PASSWORD
        url = cache.tls_url.replace("//", f"//:{password}@")
        monkeypatch.setenv("MODSTREAM_REDIS_URL", url if fault == "password" else url.split("?")[0])
        result = modstream("score", "--text", "good morning")
        with redis.Redis.from_url(cache.url, password=PASSWORD) as client:
            assert client.dbsize() == 0
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 1)
    assert "cache failed" in result.stderr
    assert password not in result.stderr


def test_what_an_acl_forbids_is_named_and_not_taken_for_a_missing_topic(broker, connect):
    connect("SASL", SASL)
    settings = load_settings()
    create_topics(settings, partitions=1)
    # Once a topic has a rule, all that no rule allows is forbidden.
    rules = [
        ACL(
            f"User:{user}",
            "*",
            ACLOperation.READ,
            ACLPermissionType.ALLOW,
            ResourcePattern(ResourceType.TOPIC, topic),
        )
        for user, topic in ((USER, settings.input_topics[0]), ("another", settings.labelled_topic))
    ]
    with admin(KafkaSettings(kafka_bootstrap=broker.bootstrap)) as client:
        client.create_acls(rules)
    until(lambda: describe_topics(settings)[1].state == "no access", "the rules hold")
    assert "ACLs" in fails("tail")
    assert "AuthorizationFailed" in fails("send", "--text", "hello")


def test_an_absent_broker_is_one_line():
    assert "cannot reach Kafka" in fails("topics", "list", "--kafka-bootstrap", f"{HOST}:{free_port()}")


def test_a_silent_broker_times_out():
    with socket.create_server((HOST, 0)) as silent:
        settings = KafkaSettings(kafka_bootstrap=f"{HOST}:{silent.getsockname()[1]}", kafka_timeout=0.2)
        with pytest.raises(BrokerUnreachable, match="no answer"):
            preflight(settings, [])


def test_one_live_broker_in_the_list_is_enough(broker, prefix):
    settings = load_settings(kafka_bootstrap=f"{HOST}:{free_port()}, {broker.bootstrap}", topic_prefix=prefix)
    assert len(create_topics(settings, partitions=1)) == 6


@pytest.mark.parametrize(
    "address", ["kafka://ann:hunter2@127.0.0.1:1", "127.0.0.1:99999", "127.0.0.1:x", ","]
)
def test_a_malformed_address_is_refused_and_not_repeated(address):
    with pytest.raises(ModstreamError, match="must be host:port") as caught:
        preflight(KafkaSettings(kafka_bootstrap=address), [])
    assert "hunter2" not in str(caught.value)
