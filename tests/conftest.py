import os
import signal
import uuid

import pytest
import redis
import structlog

from stream.settings import load_settings
from stream.topics import create_topics
from tests import services

pytest.register_assert_rewrite("tests.tools")
# Tests run side by side, and torch's threads are many times slower on cores that they share.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _logs_as_before():
    """A command that is run in this process sends the logs to its own test's output, which is then closed."""
    yield
    structlog.reset_defaults()


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch, tmp_path_factory):
    """A developer's own settings must never point a test at their cluster, nor a default at their store."""
    for name in list(os.environ):
        if name.upper().startswith("MODSTREAM_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("MODSTREAM_MODEL_STORE", str(tmp_path_factory.getbasetemp() / uuid.uuid4().hex))


@pytest.fixture(scope="session")
def _session_kafka(tmp_path_factory):
    with services.new_kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def _session_redis(tmp_path_factory):
    with services.new_redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def kafka(_session_kafka):
    """The session's broker, running again if an earlier test killed or froze it."""
    _session_kafka.start()
    return _session_kafka


@pytest.fixture
def redis_server(_session_redis):
    """The session's Redis, running and empty."""
    _session_redis.start()
    with redis.Redis.from_url(_session_redis.url) as client:
        client.flushall()
    return _session_redis


@pytest.fixture
def prefix():
    """Keeps one test's topics and group apart from the others'."""
    return f"t{uuid.uuid4().hex[:8]}."


@pytest.fixture
def kafka_env(kafka, prefix, monkeypatch):
    """Points settings, in this process and its children, at the broker. No topic exists yet."""
    env = {
        "MODSTREAM_KAFKA_BOOTSTRAP": kafka.bootstrap,
        "MODSTREAM_TOPIC_PREFIX": prefix,
        "MODSTREAM_GROUP": f"{prefix}workers",
        "MODSTREAM_HTTP_PORT": "0",
    }
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    return env


@pytest.fixture
def settings_with_topics(kafka_env):
    """The settings that `kafka_env` makes, once their topics exist."""
    settings = load_settings()
    create_topics(settings, partitions=3)
    return settings


def pytest_collection_modifyitems(items):
    """The slowest file starts first, or the other processes would end long before it."""
    items.sort(key=lambda item: item.path.name != "test_faults.py")


def _fail_skips_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped in CI: {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skips_in_ci((yield))
