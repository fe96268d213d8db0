import asyncio

from stream.health import Health
from stream.metrics import Metrics
from stream.source import Source
from tests.worker.rig import PATIENCE


def test_an_idle_worker_takes_a_lone_record_and_a_busy_one_fills_its_batch(rig):
    # Longer than the setting allows, so that a batch that waits is never seen.
    settings = rig.settings.model_copy(update={"batch_size": 5, "batch_wait": 10 * PATIENCE})

    async def sizes():
        source = Source(settings, Metrics(), Health(PATIENCE))
        await source.start()
        source.subscribe([rig.input])
        try:
            rig.send(1)
            first = await source.read()
            reading = asyncio.create_task(source.read())
            for _ in range(5):
                await asyncio.to_thread(rig.send, 1)
            return len(first.records), len((await reading).records)
        finally:
            await source.close()

    assert asyncio.run(asyncio.wait_for(sizes(), PATIENCE)) == (1, 5)
