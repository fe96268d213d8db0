"""Made-up, model-labelled posts, for each kind of fault that moderation tools have. Never train on them."""

import json
from pathlib import Path

import pytest

from stream.labeller import Labeller
from stream.policy import PolicyFile
from trainer.quality import is_right

CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['kind']}: {case['text'][-24:]!a}")
def test_the_shipped_model_gets_a_hard_post_right(moderator, case):
    (event,) = Labeller(moderator, PolicyFile(None)).label([{"id": "1", "text": case["text"]}]).events
    assert is_right(case, event), {name: event.get(name) for name in ("risk", "status", "edits")}
