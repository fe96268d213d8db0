"""`modstream serve` as a process of its own. For the tests and the benchmark."""

import os
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Any, NamedTuple

import orjson

from tests.tools import MODSTREAM
from tests.worker.rig import PATIENCE, Worker

TOKEN = "a-token-for-the-tests"
ANALYZE = "/v1alpha1/comments:analyze"


class Answer(NamedTuple):
    status: int
    body: Any
    headers: Any

    @property
    def message(self):
        return self.body["error"]["message"]


class Server(Worker):
    token = None

    @property
    def port(self):
        return self.logged("listening")[0]["port"]

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def connect(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE))

    def ask(self, path, body=None, headers=None, *, anonymous=False):
        """A POST if there is a body, which goes as JSON if it is an object or a list."""
        login = {"Authorization": f"Bearer {self.token}"} if self.token and not anonymous else {}
        encoded = orjson.dumps(body) if isinstance(body, dict | list) else body
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, encoded, login | (headers or {}))
            response = connection.getresponse()
            return Answer(response.status, orjson.loads(response.read()), response.headers)


@contextmanager
def running(folder, **settings):
    settings = {"http_port": 0, "device": "cpu", "model_store": folder / "store"} | settings
    env = {name: value for name, value in os.environ.items() if not name.startswith("MODSTREAM_")}
    env |= {f"MODSTREAM_{name.upper()}": str(value) for name, value in settings.items()}
    server = Server([*MODSTREAM, "serve"], env, folder / "serve.log")
    server.token = settings.get("http_token")
    try:
        yield server.ready()
    finally:
        server.kill()
