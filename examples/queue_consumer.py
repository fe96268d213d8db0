"""Copies flagged posts into a SQLite table, each once, however often Kafka delivers it.

It needs only kafka-python: `python queue_consumer.py localhost:9092 posts.flagged queue.db`.
"""

import json
import sqlite3
import sys

from kafka import KafkaConsumer


def main(bootstrap: str, topic: str, database: str) -> None:
    queue = sqlite3.connect(database)
    queue.execute("CREATE TABLE IF NOT EXISTS queue (event_id TEXT PRIMARY KEY, post_id, risk, text)")
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=bootstrap,
        group_id="moderation-queue",
        auto_offset_reset="earliest",
        enable_auto_commit=False,
    )
    try:
        while True:
            fetched = consumer.poll(timeout_ms=1000)
            events = [json.loads(record.value) for records in fetched.values() for record in records]
            # A redelivery has the same event_id, so the key drops it. An unscored post has no risk.
            rows = [(e["event_id"], e["post"]["id"], e.get("risk"), e["post"]["text"]) for e in events]
            with queue:
                queue.executemany("INSERT OR IGNORE INTO queue VALUES (?, ?, ?, ?)", rows)
            # Only after the rows are stored: a crash in between repeats them, and loses none.
            if rows:
                consumer.commit()
    except KeyboardInterrupt:
        consumer.close()


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
