import gzip
import socket

import orjson
import pytest

from tests.tools import succeeds
from tests.web.server import running
from tests.worker.rig import PATIENCE, made_up, until

MODERATE = "/v1/moderate"
INSULT = {"id": 42, "text": "shut up, you 1d10t", "author": "a9"}


def timeless(event):
    return event | {"scored_at": None}


def test_a_list_gets_the_events_of_score_in_order(server):
    posts = [INSULT, {"id": "e", "text": ""}, *map(made_up, range(70))]
    printed = succeeds("score", "-", input=b"\n".join(map(orjson.dumps, posts)).decode())
    expected = [timeless(orjson.loads(line)) for line in printed.splitlines()]
    assert [timeless(event) for event in server.ask(MODERATE, posts).body] == expected
    assert timeless(server.ask(MODERATE, INSULT).body) == expected[0]
    assert expected[0]["decision"] == "review"
    assert server.ask(MODERATE, []).body == []


def test_a_post_with_no_id_gets_its_place_and_private_fields_stay_out(server):
    events = server.ask(MODERATE, [{"text": "hi"}, {"text": "ho", "email": "a@example.com"}]).body
    assert [event["post"] for event in events] == [{"id": "1", "text": "hi"}, {"id": "2", "text": "ho"}]


def test_a_text_too_long_to_score_goes_to_review(server):
    event = server.ask(MODERATE, {"text": "a" * 100_001}).body
    assert (event["status"], event["decision"]) == ("unscored", "review")


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b'\xef\xbb\xbf{"text": "hi \\ud83d"}', {"Content-Type": "application/x-www-form-urlencoded"}),
        (gzip.compress('{"text": "hi \ufffd"}'.encode()), {"Content-Encoding": "gzip"}),
    ],
    ids=["mark and half an emoji", "gzip"],
)
def test_a_body_as_clients_send_it_is_read(server, body, headers):
    assert server.ask(MODERATE, body, headers).body["post"]["text"] == "hi \ufffd"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "not valid JSON at character 0"),
        (b'{"text": "caf\xe9"}', "not UTF-8 at byte 13"),
        (b"[" * 100_000, "nested too deeply"),
        (b'"hello"', "not a JSON object"),
        ({"body": "hello"}, "no text at 'text'"),
        ([INSULT, {"text": 5}], "post 2 of 2: the text at 'text' is a number, not a string"),
    ],
    ids=range(6),
)
def test_a_bad_body_is_refused_with_its_cause(server, body, message):
    answer = server.ask(MODERATE, body)
    assert answer.status == 400
    assert answer.body == {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}


def test_a_request_over_a_limit_is_refused(server):
    assert server.ask(MODERATE, [{"text": ""}] * 1000).status == 200
    assert server.ask(MODERATE, [{"text": ""}] * 1001).status == 413
    padded = b'{"text": "hi"}'.ljust(1_000_000)
    assert server.ask(MODERATE, padded).status == 200
    # From the header alone: this body never comes.
    assert server.ask(MODERATE, b"", {"Content-Length": "1000001"}).status == 413
    assert server.ask(MODERATE, iter([padded, b" "])).status == 413
    assert server.ask(MODERATE, gzip.compress(padded * 20), {"Content-Encoding": "gzip"}).status == 413
    assert server.ask(MODERATE, b"not gzip", {"Content-Encoding": "gzip"}).status == 400


def test_a_wrong_method_or_path_is_refused_in_json(server):
    answer = server.ask(MODERATE)
    assert (answer.status, answer.headers["Allow"]) == (405, "POST")
    assert server.ask("/v2/moderate", INSULT).body["error"]["status"] == "NOT_FOUND"


def test_metrics_count_requests_and_posts_and_hold_no_text(server):
    def counts():
        return [
            server.metric("modstream_http_requests_total", route="moderate", status="200"),
            server.metric("modstream_http_requests_total", route="moderate", status="400"),
            server.metric("modstream_posts_total", decision="review"),
        ]

    before = counts()
    server.ask(MODERATE, [INSULT] * 3)
    server.ask(MODERATE, {})
    server.ask("/1d10t")
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [1, 1, 3]
    assert "1d10t" not in server.get("/metrics")[1] + server.log.read_text()
    assert server.get("/healthz") == server.get("/readyz") == (200, "ok\n")


def test_it_takes_the_workers_settings_and_finishes_a_request_when_stopped(redis_server, tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text('[terms]\nblock = ["zorblax"]\n')
    settings = {"policy": policy, "redis_url": redis_server.url, "redis_timeout": 30}
    with running(tmp_path, text_field="body", filter="kind == 'comment'", **settings) as server:
        assert [server.ask(MODERATE, {"body": "a z0rblax"}).body["decision"] for _ in "12"] == ["block"] * 2
        assert server.metric("modstream_cache_hits_total") == 1
        assert (
            "body" in server.ask("/openapi.json").body["components"]["schemas"]["IncomingPost"]["description"]
        )

        # While Redis is frozen, the request cannot end.
        redis_server.freeze()
        with server.connect() as connection:
            connection.request("POST", MODERATE, b'{"body": "good night"}')
            until(lambda: server.metric("modstream_http_waiting_posts"), "the post waits")
            server.process.terminate()
            until(lambda: is_closed(server.port), "the port closes")
            redis_server.resume()
            assert orjson.loads(connection.getresponse().read())["decision"] == "allow"
        assert server.wait() == 0


def is_closed(port):
    with socket.socket() as probe:
        probe.settimeout(PATIENCE)
        return probe.connect_ex(("127.0.0.1", port)) != 0
