"""The server in this process, with a gate before the real model, so that requests pile up on cue."""

import asyncio
import threading
from contextlib import asynccontextmanager

import aiohttp
import pytest
from structlog.testing import capture_logs

from models.moderator import Moderator
from stream.labeller import Labeller, ModelBroken
from stream.settings import load_settings
from stream.web import api, replies
from stream.web.metrics import HttpMetrics
from stream.web.service import serving
from tests.web.server import ANALYZE
from tests.worker.rig import PATIENCE, made_up


@pytest.fixture(scope="module")
def moderator():
    return Moderator.load(device="cpu")


class Gated:
    def __init__(self, moderator):
        self.version, self.engine_name = moderator.version, moderator.engine_name
        self._moderator = moderator
        self.gate = threading.Event()
        self.fails_on = lambda text: False
        self.batches, self.verdicts, self.failures = [], [], []
        self.metrics = HttpMetrics()
        self.session = None

    def moderate(self, texts):
        self.batches.append(texts)
        assert self.gate.wait(PATIENCE)
        if any(map(self.fails_on, texts)):
            raise RuntimeError(texts)
        return self._moderator.moderate(texts)

    def send_feedback(self, feedback):
        self.verdicts.append(feedback)
        assert self.gate.wait(PATIENCE)

    def post(self, body, path="/v1/moderate"):
        async def ask():
            async with self.session.post(path, json=body) as response:
                return response, await response.json()

        return asyncio.create_task(ask())

    async def status(self, path):
        async with self.session.get(path) as response:
            return response.status

    async def waiting(self, posts):
        await until(lambda: self.metrics.registry.get_sample_value("modstream_http_waiting_posts") == posts)


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.005)


@asynccontextmanager
async def gated(moderator, **overrides):
    settings, rig = load_settings(http_port=0, **overrides), Gated(moderator)
    labeller = Labeller.from_settings(settings, rig)
    async with (
        serving(settings, labeller, rig.metrics, rig.send_feedback, rig.failures.append) as rig.port,
        aiohttp.ClientSession(f"http://127.0.0.1:{rig.port}") as rig.session,
    ):
        try:
            yield rig
        finally:
            rig.gate.set()


def run(moderator, scenario, **overrides):
    async def main():
        async with gated(moderator, **overrides) as rig:
            await scenario(rig)

    asyncio.run(main())


def test_requests_share_a_batch_up_to_the_queues_limit_and_the_rest_get_429(moderator):
    async def scenario(rig):
        asked = [rig.post(made_up(0))]
        await until(lambda: rig.batches)
        asked += [rig.post(made_up(number)) for number in range(1, 20)]
        await rig.waiting(20)
        refused, body = await rig.post(made_up(20))
        assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        assert body["error"]["status"] == "RESOURCE_EXHAUSTED"
        assert await rig.status("/healthz") == 200
        rig.gate.set()
        assert [(await each)[1]["post"] for each in asked] == [made_up(number) for number in range(20)]
        assert [len(batch) for batch in rig.batches] == [1, 19]
        assert (await rig.post(made_up(20)))[0].status == 200

    run(moderator, scenario, http_queue=20)


def test_a_list_longer_than_the_queue_neither_shuts_out_nor_holds_up_a_single_post(moderator):
    async def scenario(rig):
        many = rig.post([made_up(number) for number in range(200)])
        await until(lambda: rig.batches)
        one = rig.post({"text": "just me"})
        await rig.waiting(51)
        rig.gate.set()
        assert [event["post"]["id"] for event in (await many)[1]] == [str(n) for n in range(200)]
        assert (await one)[0].status == 200
        assert len(rig.batches[0]) == 32 and "just me" in rig.batches[1]

    run(moderator, scenario, http_queue=100)


def test_a_long_text_or_body_counts_as_several_and_a_client_that_leaves_frees_its_place(moderator):
    async def scenario(rig):
        gone = rig.post({"text": "word " * 400})
        await rig.waiting(11)
        gone.cancel()
        stays = rig.post(made_up(1) | {"picture": "x" * 10_000})
        await rig.waiting(16)
        rig.gate.set()
        assert (await stays)[0].status == 200
        await rig.waiting(0)

    run(moderator, scenario)


def test_liveness_fails_only_while_posts_wait_on_a_stuck_model(moderator):
    async def scenario(rig):
        assert await rig.status("/healthz") == 200
        stuck = rig.post(made_up(0))
        await until(lambda: rig.batches)
        assert [await rig.status(path) for path in ("/healthz", "/readyz")] == [503, 503]
        rig.gate.set()
        await stuck
        assert await rig.status("/healthz") == 200

    run(moderator, scenario, stall_timeout=1e-9)


def test_a_post_that_the_model_fails_on_is_never_passed_and_a_broken_model_ends_the_server(moderator):
    async def scenario(rig):
        rig.gate.set()
        rig.fails_on = lambda text: text == "poison"
        _, events = await rig.post([{"text": "poison"}, made_up(0)])
        assert [event["decision"] for event in events] == ["review", "allow"]
        comment = {"comment": {"text": "poison"}, "requestedAttributes": {"TOXICITY": {}}}
        assert (await rig.post(comment, ANALYZE))[0].status == 500
        assert rig.failures == []

        rig.fails_on = lambda text: True
        assert [(await rig.post(made_up(1)))[0].status for _ in "12"] == [503, 503]
        assert [type(failure) for failure in rig.failures] == [ModelBroken]

    run(moderator, scenario)


def test_verdicts_that_wait_for_kafka_are_bounded_and_hold_up_no_post(moderator, monkeypatch):
    monkeypatch.setattr(api, "_VERDICTS_AT_ONCE", 2)
    verdict = {"post_id": "1", "text": "hi", "moderator": "m", "labels": {"flagged": False}}

    async def scenario(rig):
        asked = [rig.post(verdict, "/v1/feedback") for _ in "12"]
        await until(lambda: len(rig.verdicts) == 2)
        assert (await rig.post(verdict, "/v1/feedback"))[0].status == 429
        asked.append(rig.post(made_up(0)))
        await until(lambda: rig.batches)
        rig.gate.set()
        assert [(await each)[0].status for each in asked] == [202, 202, 200]

    run(moderator, scenario)


def test_a_body_that_comes_too_slowly_is_given_up(moderator, monkeypatch):
    monkeypatch.setattr(replies, "BODY_SECONDS", 0.01)

    async def scenario(rig):
        reader, writer = await asyncio.open_connection("127.0.0.1", rig.port)
        writer.write(b"POST /v1/moderate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 20\r\n\r\n{")
        assert b" 408 " in await reader.readline()
        writer.write(b" " * 19)
        writer.close()

    run(moderator, scenario)


def test_an_unexpected_error_is_a_500_that_quotes_nothing_and_the_server_goes_on(moderator, monkeypatch):
    def fail(body):
        raise KeyError(body)

    async def scenario(rig):
        rig.gate.set()
        response, body = await rig.post({"text": "private"}, "/v1/feedback")
        assert response.status == 500 and "private" not in str(body)
        assert (await rig.post(made_up(0)))[0].status == 200

    monkeypatch.setattr(api, "read_feedback", fail)
    with capture_logs() as logged:
        run(moderator, scenario)
    assert "KeyError" in str(logged) and "private" not in str(logged)
