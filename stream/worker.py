"""The worker: parse, look up, score, decide, send, ack."""

import asyncio
from collections.abc import AsyncIterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import structlog
from aiokafka import ConsumerRecord

from stream import logs, startup
from stream.following import following
from stream.health import Health, serve_health
from stream.labeller import Labeller
from stream.lifetime import Lifetime
from stream.metrics import Metrics
from stream.outputs import Output, Router, source_of
from stream.parse import Parser, Unreadable
from stream.settings import Settings
from stream.sink import Sink, open_sink
from stream.source import Batch, Source
from stream.transport import run_agent

log = structlog.get_logger()


async def moderate(batches: AsyncIterable[Batch], pipeline: Pipeline, source: Source, sink: Sink) -> None:
    """The agent. While one batch is labelled, the one before it is sent and the one after it is read."""
    # One thread, so that batches are labelled in the order in which they were read.
    thread = ThreadPoolExecutor(1, "label")

    async def carry(batch: Batch, before: asyncio.Task[None] | None) -> None:
        outputs = await asyncio.wrap_future(thread.submit(pipeline.process, batch.records))
        if before:
            await before
        with pipeline.metrics.stage_seconds.labels("send").time():
            await sink.deliver(outputs)
        # Only now may its offsets be committed. After an error a batch is never acked, and is read again.
        source.ack(batch)

    async with asyncio.TaskGroup() as tasks:
        last = None
        async for batch in batches:
            last = tasks.create_task(carry(batch, last))


class Pipeline:
    def __init__(self, settings: Settings, max_bytes: int, labeller: Labeller, metrics: Metrics) -> None:
        self.labeller = labeller
        self.metrics = metrics
        self._parser = Parser(settings)
        self._router = Router(settings, max_bytes)

    def process(self, records: Sequence[ConsumerRecord]) -> list[Output]:
        """Everything that must be delivered for these records. Blocks."""
        metrics = self.metrics
        outputs, posts, readable = [], [], []
        with metrics.stage_seconds.labels("parse").time():
            for record in records:
                try:
                    post = self._parser.parse(record.value)
                except Unreadable as error:
                    outputs.append(self._router.dead(record, error.reason))
                    metrics.dead_letters.inc()
                    continue
                if post:
                    posts.append(post)
                    readable.append(record)
                else:
                    metrics.skipped.labels("tombstone" if record.value is None else "filtered").inc()
        # Looks each text up in the cache, scores the rest, and decides by the policy.
        labelled = self.labeller.label(posts, [source_of(record) for record in readable])
        with metrics.stage_seconds.labels("encode").time():
            for record, event in zip(readable, labelled.events, strict=True):
                outputs += self._router.labelled(record, event)
        metrics.batch_size.observe(len(records))
        metrics.count(labelled)
        metrics.describe(self.labeller)
        return outputs


def run(settings: Settings) -> None:
    """Labels posts until SIGTERM or SIGINT. Raises ModstreamError. For a process's main thread only."""
    logs.configure()
    startup.wait_for_kafka(settings)
    max_bytes = startup.message_limit(settings)
    metrics = Metrics()
    lifetime = Lifetime(settings.shutdown_timeout)

    async def serve(pipeline: Pipeline) -> None:
        health = Health(settings.stall_timeout)
        metrics.stalled_seconds.set_function(health.stalled_seconds)
        async with (
            serve_health(settings, health, metrics.registry),
            open_sink(settings, max_bytes) as sink,
        ):
            source = Source(settings, metrics, health)
            agent = partial(moderate, pipeline=pipeline, source=source, sink=sink)
            await run_agent(agent, source, settings.input_topics, lifetime)

    with following(settings, metrics) as labeller:
        startup.place_new_group(settings)
        lifetime.run(partial(serve, Pipeline(settings, max_bytes, labeller, metrics)))
    log.info("stopped")
