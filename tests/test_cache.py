import pytest
import redis

from models.errors import ModstreamError
from stream.cache import REST_SECONDS, Cache
from stream.settings import CacheSettings
from tests.samples import verdict

VERDICTS = {
    "a private remark": verdict(0.1),
    "u fool": verdict(0.9, edits=[{"start": 0, "end": 1, "to": "you"}]),
}
TEXTS = list(VERDICTS)


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def cache(redis_server, clock):
    return Cache(CacheSettings(redis_url=redis_server.url, redis_timeout=1, cache_seconds=60), clock)


@pytest.fixture
def client(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        yield client


def test_a_verdict_comes_back_only_for_the_model_that_gave_it(cache):
    cache.write("model-1", VERDICTS)
    assert cache.read("model-1", [*TEXTS, "new"]) == VERDICTS
    assert cache.read("model-2", TEXTS) == {}


def test_redis_holds_no_post_and_forgets_each_verdict(cache, client):
    cache.write("model", VERDICTS)
    keys = client.keys()
    assert len(keys) == 2
    for key in keys:
        assert 0 < client.ttl(key) <= 60
        assert not any(word in key + client.get(key) for word in (b"private", b"fool"))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda client, key, other: client.set(key, b"\xff garbage"),
        lambda client, key, other: client.set(key, b""),
        lambda client, key, other: client.set(key, b'{"status": "scored"}'),
        lambda client, key, other: client.set(key, other),
        lambda client, key, other: client.set(key, client.get(key).replace(b'"risk":0.', b'"risk":1.')),
        lambda client, key, other: (client.delete(key), client.rpush(key, b"a list")),
    ],
    ids=["bytes", "empty", "other JSON", "another post's verdict", "changed score", "wrong type"],
)
def test_garbage_under_our_keys_is_a_miss_and_is_written_over(cache, client, spoil):
    cache.write("model", VERDICTS)
    keys = client.keys()
    for key, other in zip(keys, client.mget(keys[::-1]), strict=True):
        spoil(client, key, other)
    assert cache.read("model", TEXTS) == {}
    cache.write("model", VERDICTS)
    assert cache.read("model", TEXTS) == VERDICTS


@pytest.mark.parametrize(("fault", "mend"), [("kill", "start"), ("freeze", "resume")])
def test_a_lost_redis_is_tried_once_a_rest_and_comes_back_by_itself(cache, clock, redis_server, fault, mend):
    cache.write("model", VERDICTS)
    getattr(redis_server, fault)()
    for _ in range(20):
        assert cache.read("model", TEXTS) == {}
        cache.write("model", VERDICTS)
    assert (cache.up, cache.errors) == (False, 1)

    getattr(redis_server, mend)()
    clock.now += REST_SECONDS
    assert cache.read("model", ["new"]) == {}
    cache.write("model", VERDICTS)
    assert cache.read("model", TEXTS) == VERDICTS
    assert cache.up


def test_a_full_redis_is_still_read(cache, client, clock):
    cache.write("model", VERDICTS)
    limits = client.config_get("maxmemory", "maxmemory-policy")
    client.config_set("maxmemory-policy", "noeviction", "maxmemory", 1)
    try:
        cache.write("model", {"new": verdict()})
        assert cache.read("model", [*TEXTS, "new"]) == VERDICTS
        assert not cache.up
    finally:
        for name, value in limits.items():
            client.config_set(name, value)
    clock.now += REST_SECONDS
    cache.write("model", {"new": verdict()})
    assert cache.read("model", ["new"]) == {"new": verdict()}
    assert cache.up


def test_the_password_may_come_from_a_file(redis_server, client, tmp_path):
    (file := tmp_path / "password").write_text("right\n")
    client.execute_command("ACL", "SETUSER", "cache", "on", ">right", "~modstream:*", "+@all")
    url = redis_server.url.replace("redis://", "redis://cache@")
    wrong = Cache(CacheSettings(redis_url=url, redis_password="wrong"))
    right = Cache(CacheSettings(redis_url=url, redis_password_file=file, redis_timeout=5))
    right.write("model", VERDICTS)
    assert right.read("model", TEXTS) == VERDICTS
    assert (wrong.read("model", TEXTS), wrong.up) == ({}, False)


@pytest.mark.parametrize("url", ["redis://:secret@127.0.0.1:secret", "redis://127.0.0.1?secret=1"])
def test_a_bad_url_is_refused_without_being_shown(url):
    with pytest.raises(ModstreamError, match="redis_url") as caught:
        Cache(CacheSettings(redis_url=url))
    assert "secret" not in str(caught.value)
