"""Verdicts in Redis, so that a wave of copies skips the model."""

import time
from collections.abc import Callable, Mapping, Sequence
from hashlib import blake2b
from importlib.metadata import version

import orjson
import redis
import structlog
from redis.backoff import NoBackoff
from redis.retry import Retry

from models.errors import ModstreamError
from models.verdict import Verdict
from stream.memo import digest
from stream.settings import CacheSettings

log = structlog.get_logger()

KEY_PREFIX = b"modstream:"
# After a fault Redis is left alone this long, so that a frozen one costs one timeout and not one a batch.
REST_SECONDS = 5.0
_CHECK_BYTES = 8


class Cache:
    """Never raises once built: whatever goes wrong with Redis is a miss, and is counted in `errors`.

    Redis gets a hash of each text, and of its words only those that the edits write.
    """

    def __init__(self, settings: CacheSettings, clock: Callable[[], float] = time.monotonic) -> None:
        """Does not connect."""
        assert settings.redis_url
        password = settings.redis_password
        try:
            self._redis = redis.Redis.from_url(
                settings.redis_url.get_secret_value(),
                password=password.get_secret_value() if password else None,
                socket_timeout=settings.redis_timeout,
                socket_connect_timeout=settings.redis_timeout,
                retry=Retry(NoBackoff(), 0),
            )
            self._redis.connection_pool.make_connection()
        except ValueError, TypeError, redis.RedisError:
            raise ModstreamError("bad setting: redis_url: not a valid Redis URL") from None
        self._seconds = settings.cache_seconds
        self._package = version("modstream")
        self._clock = clock
        self._read_after = self._write_after = 0.0
        self._failing: set[str] = set()
        self.errors = 0

    @property
    def up(self) -> bool:
        """Whether the last read and the last write both worked."""
        return not self._failing

    def read(self, scorer: str, texts: Sequence[str]) -> dict[str, Verdict]:
        """The verdicts that are known, in one round trip. `scorer` names the bundle and the engine."""
        if not texts or self._clock() < self._read_after:
            return {}
        keys = self._keys(scorer, texts)
        try:
            values = self._redis.mget(keys)
        except (redis.RedisError, OSError) as error:
            self._failed("read", error)
            return {}
        self._worked("read")
        return {
            text: orjson.loads(value[_CHECK_BYTES:])
            for text, key, value in zip(texts, keys, values, strict=True)
            if isinstance(value, bytes) and value[:_CHECK_BYTES] == _check(key, value[_CHECK_BYTES:])
        }

    def write(self, scorer: str, verdicts: Mapping[str, Verdict]) -> None:
        """One round trip."""
        if not verdicts or self._clock() < self._write_after:
            return
        pipeline = self._redis.pipeline(transaction=False)
        for key, verdict in zip(self._keys(scorer, list(verdicts)), verdicts.values(), strict=True):
            body = orjson.dumps(verdict)
            pipeline.set(key, _check(key, body) + body, ex=self._seconds)
        try:
            pipeline.execute()
        except (redis.RedisError, OSError) as error:
            self._failed("write", error)
        else:
            self._worked("write")

    def _keys(self, scorer: str, texts: Sequence[str]) -> list[bytes]:
        scope = f"{self._package}\n{scorer}"
        return [KEY_PREFIX + digest(scope, text) for text in texts]

    def _failed(self, operation: str, error: Exception) -> None:
        if self.up:
            # Only the kind: redis-py's messages quote the command.
            log.warning("cache failed; going on without it", operation=operation, error=type(error).__name__)
        self._failing.add(operation)
        self.errors += 1
        self._write_after = self._clock() + REST_SECONDS
        # A Redis that is full or read-only refuses writes, and is still worth reading.
        if operation == "read" or not isinstance(error, redis.ResponseError):
            self._read_after = self._write_after

    def _worked(self, operation: str) -> None:
        if self._failing == {operation}:
            log.info("cache is back")
        self._failing.discard(operation)


def _check(key: bytes, body: bytes) -> bytes:
    """Tells our own value for this key from anything else, more cheaply than validating it would."""
    return blake2b(key + body, digest_size=_CHECK_BYTES).digest()
