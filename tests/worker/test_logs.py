import json
import subprocess
import sys

SCRIPT = """
import asyncio, logging, warnings
from stream import logs

logs.configure()
post = "the zebra ate my homework"

async def fail(text):
    raise ValueError(text)

async def main():
    asyncio.create_task(fail(post))
    asyncio.get_running_loop().call_soon(int, post)
    await asyncio.sleep(0.01)

asyncio.run(main())
faust, aiokafka = logging.getLogger("faust.streams"), logging.getLogger("aiokafka")
faust.warning("Waiting for %r and %s", {"text": post}, post)
faust.warning(f"Cannot decode {post!r}")
faust.warning(f"Cannot decode {post.encode()!r}")
aiokafka.error("Failed on %r", post.encode(), exc_info=KeyError(post))
aiokafka.debug("Sending %s", post)
for _ in range(100):
    aiokafka.error("Unable to connect to node %s: %s", 1, ConnectionRefusedError("refused"))
"""


def test_libraries_logs_are_json_without_posts_or_repeats():
    log = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stderr
    events = [json.loads(line)["event"] for line in log.splitlines()]
    assert "zebra" not in log
    assert "Waiting for <dict> and <str>" in events
    assert events.count("Unable to connect to node 1: refused") == 1
    assert '"error": "ValueError"' in log
