import pytest

from stream.settings import load_settings
from stream.shelf import Shelf
from stream.store import Store
from stream.topics import create_topics
from tests.feedback.toy_model import write_model
from trainer.feedback.store import FeedbackStore


@pytest.fixture(scope="package")
def toy(tmp_path_factory):
    """The folder of a tiny bundle."""
    return write_model(tmp_path_factory.mktemp("toy")).folder


@pytest.fixture
def settings(kafka_env, toy):
    """For a trainer whose base is the toy model."""
    settings = load_settings(model=toy)
    create_topics(settings, partitions=2)
    return settings


@pytest.fixture
def shelf(settings):
    return Shelf.from_settings(settings)


@pytest.fixture
def new_store(tmp_path):
    """Each call is another process's view of one feedback store."""

    def opened():
        store = FeedbackStore(Store(str(tmp_path)))
        store.refresh()
        return store

    return opened
