import pytest

from stream.shelf import Shelf
from tests.bundles import variant
from tests.s3 import S3
from tests.worker.conftest import new_rig, rig

__all__ = ["new_rig", "rig"]


@pytest.fixture(scope="package")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="package")
def strict(tmp_path_factory):
    """A model that flags everything."""
    return variant(tmp_path_factory.mktemp("models") / "strict", 30)


@pytest.fixture(scope="package")
def lax(tmp_path_factory):
    """A model that flags nothing."""
    return variant(tmp_path_factory.mktemp("models") / "lax", -30)


@pytest.fixture
def settings(settings_with_topics):
    return settings_with_topics


@pytest.fixture
def shelf(settings):
    return Shelf.from_settings(settings)
