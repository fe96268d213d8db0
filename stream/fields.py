"""Finds a value in a record, by a field's name or a JMESPath expression."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Getter = Callable[[dict[str, Any]], Any]

# Wider than JMESPath's bare names, so that a column such as `Comment text` needs no quoting.
_NAME = r"\w+(?:[ -]\w+)*"
_PATH = re.compile(rf"{_NAME}(?:\.{_NAME})*")


def getter(expression: str) -> Getter:
    """A function that gives the value, or None. Both it and this raise ValueError for a bad expression."""
    if not _PATH.fullmatch(expression):
        return _compile(expression)
    # JMESPath takes some microseconds a look-up, which is as much as all the rest of parsing.
    if "." not in expression:
        return lambda record: record.get(expression)
    keys = expression.split(".")

    def follow(value: Any) -> Any:
        for key in keys:
            if not isinstance(value, dict):
                return None
            value = value.get(key)
        return value

    return follow


def _compile(expression: str) -> Getter:
    import jmespath
    from jmespath.exceptions import JMESPathTypeError

    search = jmespath.compile(expression).search
    # A misspelt function shows only when it is called, and would make every record a dead letter.
    with suppress(JMESPathTypeError):
        search({})
    return search
