"""Runs a Faust agent on a `Source`. Nothing else touches Faust's private parts.

Faust's own consumer costs about 100 µs a record, reads aborted transactions, and can commit past a record
that was never acked. Here one Faust event carries a whole `Batch`, and the `Source` alone says what is
committed. `tests/worker/test_faults.py` guards this module when Faust is upgraded.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, cast

import faust
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage, Message, ServiceT, StreamT
from mode import Service

from stream.lifetime import Lifetime
from stream.source import Batch, Source

Agent = Callable[[StreamT[Batch]], Coroutine[Any, Any, None]]

COMMIT_SECONDS = 0.5


async def run_agent(agent: Agent, source: Source, topics: list[str], lifetime: Lifetime) -> None:
    """Once `lifetime` is stopping, finishes the batches in flight, commits and leaves the group.

    The first error fails `lifetime`. The agent is never restarted, since it would go on without its batch.
    """
    app = _App(source, topics)

    async def moderate(stream: StreamT[Batch]) -> None:
        try:
            await agent(stream)
        except Exception as error:
            await app.crash(error)

    async def until_drained() -> None:
        await lifetime.stopping.wait()
        await app._fetcher.stop()
        await source.drain()

    app.agent(app.topic(*topics, schema=_Undecoded()))(moderate)
    await app.start()
    await app.wait(until_drained())
    if app.crash_reason:
        lifetime.fail(app.crash_reason)
    await app.stop()


class _Undecoded(faust.Schema[Any, Any]):
    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class _Boot(BootStrategy):
    def server(self) -> Iterable[ServiceT]:
        """No web server, producer, leader topic or tables, whose recovery drops events in a rebalance."""
        app = cast(_App, self.app)
        return [app.consumer, app.agents, app.topics, app._fetcher]


class _App(faust.App):
    BootStrategy = _Boot

    def __init__(self, source: Source, topics: list[str]) -> None:
        super().__init__(
            "modstream",
            loop=asyncio.get_running_loop(),
            # Never dialled: the source has the connection.
            broker="kafka://",
            broker_commit_interval=COMMIT_SECONDS,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        self.source = source
        # A batch spans partitions, but Faust routes each event by one.
        self.route = TP(topics[0], 0)
        self.transport.Consumer = _Consumer  # type: ignore[misc]

    async def on_first_start(self) -> None:
        """Unlike Faust's, makes no folders."""
        cast(Any, self.tables)._tables_registered.set()
        self.flow_control.resume()

    async def on_started(self) -> None:
        """There are no tables to wait for."""

    async def on_stop(self) -> None:
        """Faust's would wait for acks that a failed agent never gives."""


class _Consumer(driver.Consumer):
    app: _App

    def _new_consumer_thread(self) -> Any:
        """None is needed for heartbeats, because the event loop is never kept busy."""
        return Service(loop=self.loop)

    async def on_start(self) -> None:
        await self.app.source.start()

    async def on_stop(self) -> None:
        await self.app.source.close()

    async def subscribe(self, topics: Iterable[str]) -> None:
        await self.app.topics.on_partitions_assigned({self.app.route})
        self.app.source.subscribe(topics)

    async def _drain_messages(self, fetcher: ServiceT) -> None:
        cast(Any, fetcher)._drainer = asyncio.current_task()
        while not fetcher.should_stop:
            await self.callback(self._carrier(await self.app.source.read()))

    def _carrier(self, batch: Batch) -> Message:
        return ConsumerMessage(
            *self.app.route,
            offset=0,
            timestamp=0,
            timestamp_type=0,
            headers=None,
            key=None,
            value=cast(bytes, batch),
            checksum=None,
            serialized_value_size=0,
            generation_id=self.app.consumer_generation_id,
        )

    def ack(self, message: Message) -> bool:
        """Counts for nothing: Faust also acks an event that it skipped or that raised. See `Source.ack`."""
        return True

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        await self.app.source.commit()
        return True

    async def verify_all_partitions_active(self) -> None:
        """Liveness does this job."""

    @Service.task
    async def _watch_lag(self) -> None:
        while not self.should_stop:
            await self.sleep(1)
            await self.app.source.watch()
