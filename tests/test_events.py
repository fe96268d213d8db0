import copy
import re
from pathlib import Path

import orjson
import pytest

from models.verdict import apply_edits
from stream.events import Event, encode, event_adapter
from tests.samples import event

LIMIT = 10_000


def test_an_event_that_fits_is_unchanged():
    assert orjson.loads(encode(event(), LIMIT)) == event()


def many_edits():
    text = "u 😀 " * 20_000
    edits = [{"start": at, "end": at + 1, "to": "you"} for at in range(0, len(text), 4)]
    return event(text, edits=edits, normalized=apply_edits(text, edits))


@pytest.mark.parametrize(
    "large",
    [
        event("\0" * 100_000),
        many_edits(),
        event(post={"id": "42", "text": "you fool", "extra": {"picture": "x" * 50_000}}),
        event(post={"id": "\0" * 50_000, "text": "you fool", "author": "\0" * 50_000}),
    ],
    ids=["text", "edits", "extra", "names"],
)
def test_an_oversized_event_is_shortened_and_keeps_its_verdict(large):
    before = copy.deepcopy(large)
    encoded = encode(large, LIMIT)
    short = event_adapter().validate_json(encoded)
    assert len(encoded) <= LIMIT
    assert short["truncated"]
    for field in ("event_id", "source", "risk", "categories", "decision", "reasons"):
        assert short[field] == large[field]
    assert large["post"]["text"].startswith(short["post"]["text"][:100]) and short["post"]["text"]
    assert apply_edits(short["post"]["text"], short["edits"]) == short["normalized"]
    assert large == before


def test_the_manual_shows_a_valid_event_and_names_every_field():
    page = (Path(__file__).parents[1] / "docs" / "events.md").read_text()
    example = event_adapter().validate_json(re.search(r'```json\n(\{"schema.*?)```', page, re.DOTALL)[1])
    assert apply_edits(example["post"]["text"], example["edits"]) == example["normalized"]
    assert [field for field in Event.__annotations__ if f"`{field}`" not in page] == []
