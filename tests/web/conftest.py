import uuid

import pytest

from stream.settings import load_settings
from stream.topics import create_topics
from tests.web.server import TOKEN, running


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """As it starts with no settings: no Kafka, and no token."""
    with running(tmp_path_factory.mktemp("serve")) as server:
        yield server


@pytest.fixture(scope="package")
def connected(_session_kafka, tmp_path_factory):
    """With Kafka and a token. Its `settings` name its topics."""
    _session_kafka.start()
    folder = tmp_path_factory.mktemp("serve")
    settings = {
        "kafka_bootstrap": _session_kafka.bootstrap,
        "topic_prefix": f"t{uuid.uuid4().hex[:8]}.",
        "model_store": str(folder / "store"),
        "http_token": TOKEN,
    }
    create_topics(load_settings(**settings), partitions=1)
    with running(folder, **settings) as server:
        server.settings = load_settings(**settings)
        yield server
