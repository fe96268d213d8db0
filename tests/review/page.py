"""Made-up events, and a real `modstream review` with a moderator's calls."""

import os
import urllib.error
import urllib.request
from hashlib import md5

import orjson

from stream import kafka
from stream.feedback import read_record
from stream.topics import roles
from tests import samples, tools
from tests.worker.rig import Worker, until


def event(text, post_id=None, risk=0.9, author="a1", **fields):
    """Texts that differ only in case are copies."""
    return samples.event(
        text,
        post={"id": post_id or text, "text": text, "author": author},
        content_hash=md5(text.lower().encode()).hexdigest(),
        risk=risk,
        **{"spans": [], "reasons": [{"rule": "risk", "value": risk, "threshold": 0.5}]} | fields,
    )


def allowed(text, **fields):
    return event(text, risk=0.05, decision="allow", reasons=[], **fields)


def text_of(state):
    return state["case"] and "".join(state["case"]["pieces"])


class Page(Worker):
    @property
    def url(self):
        return f"http://127.0.0.1:{self.logged('listening')[0]['port']}/"

    def post(self, body, **headers):
        headers = {"Content-Type": "application/json"} | {k.replace("_", "-"): v for k, v in headers.items()}
        request = urllib.request.Request(f"{self.url}step", orjson.dumps(body), headers)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def step(self, do="look", state=None, moderator="mod-1"):
        """Acts on the case in `state`, and gives the next state."""
        post = {"post": state["undoable"] if do == "undo" else state["case"]["post"]} if state else {}
        status, answer = self.post({"do": do, "moderator": moderator} | post)
        assert status == 200, answer
        return orjson.loads(answer)

    def until_waiting(self, count):
        # A look would take hold of the first case to arrive.
        until(lambda: self.metric("modstream_review_waiting_cases") == count, f"{count} cases wait")


class Pipeline:
    """The topics around the page, with no worker."""

    def __init__(self, broker, settings, folder):
        self.broker, self.settings, self.folder = broker, settings, folder
        self.pages = []

    def start(self, **settings):
        env = os.environ | {f"MODSTREAM_{name.upper()}": str(value) for name, value in settings.items()}
        log = self.folder / f"review-{len(self.pages)}.log"
        self.pages.append(Page([*tools.MODSTREAM, "review"], env, log))
        return self.pages[-1].ready()

    def write(self, role, values, partition=None):
        topic = next(name for name, its in roles(self.settings).items() if its == role)
        with kafka.producer(self.settings) as producer:
            encoded = [orjson.dumps(value) if isinstance(value, dict) else value for value in values]
            for future in [producer.send(topic, value, b"key", partition=partition) for value in encoded]:
                future.get()

    def feedback(self):
        records = tools.read(self.broker, self.settings.feedback_topic)
        return sorted((read_record(record.value) for record in records), key=lambda each: each.decided_at)
