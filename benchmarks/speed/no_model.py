"""`python -m benchmarks.speed.no_model KIND worker`: Kafka to Kafka, with a model that costs nothing.

Each kind parses, decides and writes the same events. They differ in how records get there and back.
"""

import sys

from models.moderator import Moderator
from modstream.cli import main
from stream.events import FLAGGED, encode
from stream.labeller import HARMLESS_POST, Labeller
from stream.parse import Parser
from stream.settings import load_settings


def ours():
    main()


def agent():
    """A Faust agent as its guide writes one: a record an event, a model for the post, JSON, and `send`."""
    import faust

    class Post(faust.Record):
        id: str
        text: str
        author: str

    settings = load_settings()
    labeller = _labeller()
    app = faust.App(
        settings.group,
        broker=f"kafka://{settings.kafka_bootstrap}",
        datadir=settings.model_store,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    labelled, flagged = app.topic(settings.labelled_topic), app.topic(settings.flagged_topic)

    @app.agent(app.topic(*settings.input_topics, key_type=bytes, value_type=Post))
    async def moderate(stream):
        async for record in stream.events():
            message = record.message
            source = {"topic": message.topic, "partition": message.partition, "offset": message.offset}
            (event,) = labeller.label([record.value.asdict()], [source]).events
            await labelled.send(key=record.key, value=event)
            if event["decision"] in FLAGGED:
                await flagged.send(key=record.key, value=event)

    app.main()


def client():
    """A loop on librdkafka, with no promise of delivery: about the least that this can cost in Python."""
    import confluent_kafka as ck

    settings = load_settings()
    labeller, parser = _labeller(), Parser(settings)
    options = {"bootstrap.servers": settings.kafka_bootstrap}
    producer = ck.Producer(options)
    consumer = ck.Consumer(options | {"group.id": settings.group, "auto.offset.reset": "earliest"})
    consumer.subscribe(settings.input_topics)
    while True:
        records = [record for record in consumer.consume(512, 0.05) if not record.error()]
        sources = [{"topic": r.topic(), "partition": r.partition(), "offset": r.offset()} for r in records]
        events = labeller.label([parser.parse(record.value()) for record in records], sources).events
        for record, event in zip(records, events, strict=True):
            producer.produce(settings.labelled_topic, value := encode(event), record.key())
            if event["decision"] in FLAGGED:
                producer.produce(settings.flagged_topic, value, record.key())
        producer.poll(0)


def _labeller():
    return Labeller.from_settings(load_settings(device="cpu"))


def _take_the_model_out():
    """One post in seven gets a real abusive post's verdict, and the rest a harmless one's."""
    harmless, abusive = Moderator.load(device="cpu").moderate([HARMLESS_POST, "shut up, u worthless 1d10t"])
    Moderator.moderate = lambda _, texts: [harmless if len(text) % 7 else abusive for text in texts]


if __name__ == "__main__":
    _take_the_model_out()
    globals()[sys.argv.pop(1)]()
