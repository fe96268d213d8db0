"""Keeps Python's garbage collector away from what will never be garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting() -> Iterator[None]:
    """For imports, and whatever else stays until the process ends: no later collection walks through it.

    Not for a model that may be swapped, which would then never be freed.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
