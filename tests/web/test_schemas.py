import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from stream.events import encode
from stream.feedback import read_feedback
from stream.parse import Parser, Unreadable
from stream.schemas import schema_files
from stream.settings import FieldSettings
from tests.web.server import TOKEN
from tests.worker.rig import PATIENCE, ROOT

DOCS = ROOT / "docs"
VERDICT = {"post_id": "42", "text": "u 1d10t", "moderator": "m7", "labels": {"flagged": True}}


def published(name):
    schema = json.loads((DOCS / "schemas" / f"{name}.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def is_read(read, record):
    try:
        return bool(read(record))
    except Unreadable:
        return False


def test_the_published_schemas_are_current():
    found = {path.name: path.read_text() for path in (DOCS / "schemas").iterdir()}
    assert found == schema_files(), "run: python -m stream.schemas docs/schemas"


def test_real_events_of_every_status_pass_and_have_no_field_that_the_schema_lacks(server):
    texts = ["shut up, you 1d10t", "", "Nos vemos mañana en la estación, no llegues tarde.", "a" * 100_001]
    events = server.ask("/v1/moderate", [{"text": text, "author": 9} for text in texts]).body
    schema = published("event")
    assert {event["status"] for event in events} == set(schema.schema["properties"]["status"]["enum"])
    source = {"source": {"topic": "posts.raw", "partition": 3, "offset": 1017}}
    for event in (*events, json.loads(encode(events[-1] | source, 10_000))):
        schema.validate(event)
        assert event.keys() <= schema.schema["properties"].keys()
    assert not schema.is_valid(events[0] | {"decision": "maybe"})


@pytest.mark.parametrize(
    ("post", "good"),
    [
        ({"id": "a", "text": ""}, True),
        ({"id": 42, "text": "hi", "author": None, "thread": [1]}, True),
        ({"text": "hi"}, False),
        ({"id": "", "text": "hi"}, False),
        ({"id": 42, "text": 5}, False),
    ],
)
def test_the_post_schema_agrees_with_the_worker(post, good):
    assert published("post").is_valid(post) == is_read(Parser(FieldSettings()).post, post) == good


@pytest.mark.parametrize(
    ("change", "good"),
    [
        ({}, True),
        ({"post_id": 42, "decided_at": "2020-01-02T12:00:00Z", "appeal": True}, True),
        ({"labels": {"aggression": "covert", "categories": {"threat": False}}}, True),
        ({"labels": {"flaged": True}}, False),
        ({"labels": {"target": "nobody"}}, False),
        ({"moderator": ""}, False),
    ],
)
def test_the_feedback_schema_agrees_with_the_trainer(change, good):
    assert (
        published("feedback").is_valid(VERDICT | change) == is_read(read_feedback, VERDICT | change) == good
    )


def test_schemathesis_finds_no_server_error_and_no_answer_that_openapi_lacks(connected, kafka, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{connected.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {TOKEN}", "--checks", checks),
        *("--phases", "examples,coverage,fuzzing", "--max-examples", "20", "--seed", "1"),
        *("--suppress-health-check", "all", "--request-timeout", str(PATIENCE), "--no-color"),
    ]
    scored = connected.metric("modstream_http_requests_total", route="analyze", status="200")
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=10 * PATIENCE)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"Tested: 3\b", result.stdout), result.stdout
    assert connected.metric("modstream_http_requests_total", route="analyze", status="200") > scored + 10
