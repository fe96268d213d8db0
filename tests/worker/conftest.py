from contextlib import ExitStack

import pytest

from tests.worker.rig import Rig

pytest.register_assert_rewrite("tests.worker.faults")


@pytest.fixture
def new_rig(kafka, redis_server, tmp_path):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Rig(kafka, redis_server, tmp_path, **options))


@pytest.fixture
def rig(new_rig):
    return new_rig()
