import pytest

from models.moderator import Moderator


@pytest.fixture(scope="session")
def moderator():
    return Moderator.load(device="cpu")
