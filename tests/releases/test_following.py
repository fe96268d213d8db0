import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from models.bundle import GRAPHS, SHIPPED, WEIGHTS, Bundle
from models.moderator import Moderator
from stream.cache import Cache
from stream.following import following
from stream.labeller import Labeller
from stream.metrics import Metrics
from stream.policy import PolicyFile
from stream.releases import promote
from stream.settings import CacheSettings
from stream.shelf import manifest_hash
from tests.bundles import variant
from tests.tools import write
from tests.worker.rig import until

POST = {"id": "1", "text": "what a lovely day"}


def served(labeller):
    (event,) = labeller.label([POST]).events
    return event["model"], event["decision"]


def value(metrics, name):
    return metrics.registry.get_sample_value(f"modstream_{name}")


def record(bundle, **changes):
    whole = {"model": bundle.version, "sha256": manifest_hash(bundle), "replaces": None}
    return {"schema_version": 1, "action": "release", "at": datetime.now(UTC), **whole, **changes}


def test_a_damaged_release_is_refused_by_old_and_new_readers_and_taken_once_it_is_mended(
    kafka, settings, shelf, strict, lax
):
    promote(settings, shelf, shelf.put(strict))
    weights = f"bundles/{shelf.put(lax)}/{WEIGHTS}"
    shelf.store.write(weights, shelf.store.read(weights)[:-1])
    old, new = Metrics(), Metrics()
    with following(settings, old) as running:
        write(kafka, settings.releases_topic, [record(lax)])
        until(lambda: value(old, "release_behind"), "the release is refused")
        with following(settings, new) as late:
            assert served(running) == served(late) == (strict.version, "review")
            assert value(new, "release_behind") == 1
        shelf.put(lax)
        until(lambda: not value(old, "release_behind"), "the release is taken")
        assert served(running) == (lax.version, "allow")
    assert value(old, "releases_refused_total") == value(new, "releases_refused_total") == 1
    assert value(old, "model_swaps_total") == 1


def test_no_record_makes_a_reader_load_what_is_not_a_working_bundle_of_its_own_store(
    kafka, settings, shelf, strict, tmp_path
):
    unrunnable = variant(tmp_path / "unrunnable", 0, {GRAPHS["late"]: b"no graph"})
    stored = variant(tmp_path / "stored", 1)
    for bundle in (unrunnable, stored):
        shelf.put(bundle)
    beside = shutil.copytree(strict.folder, Path(settings.model_store) / strict.version)
    records = [
        b"not JSON",
        record(stored, schema_version=2),
        record(stored, sha256="0" * 64),
        record(unrunnable),
        record(strict, model=f"../{strict.version}"),
        record(strict, model=str(beside)),
        record(strict, store=str(beside.parent), url=beside.as_uri()),
    ]
    metrics = Metrics()
    with following(settings, metrics) as labeller:
        for number, each in enumerate(records, 1):
            write(kafka, settings.releases_topic, [each])
            until(lambda n=number: value(metrics, "releases_refused_total") == n, f"{number} are refused")
        assert served(labeller)[0] == Bundle.open(SHIPPED).version
        assert (value(metrics, "release_behind"), value(metrics, "model_swaps_total")) == (1, 0)
        promote(settings, shelf, stored.version)
        until(lambda: not value(metrics, "release_behind"), "a good release is taken")
        assert served(labeller)[0] == stored.version


def test_a_pinned_model_wins_over_any_release_and_needs_no_topic(settings, shelf, strict, lax):
    promote(settings, shelf, shelf.put(strict))
    for topic in (settings.releases_topic, "absent"):
        pinned = settings.model_copy(update={"model": lax.folder, "releases_topic": topic})
        with following(pinned, Metrics()) as labeller:
            assert served(labeller) == (lax.version, "allow")


def test_a_batch_keeps_its_model_and_the_cache_keeps_versions_apart(redis_server, strict, lax):
    first, second = (Moderator.load(bundle.folder, "cpu") for bundle in (strict, lax))

    class SwapsMidBatch(Cache):
        def read(self, scorer, texts):
            labeller.moderator = second
            return super().read(scorer, texts)

    cache = SwapsMidBatch(CacheSettings(redis_url=redis_server.url, redis_timeout=5))
    labeller = Labeller(first, PolicyFile(None), cache)
    assert served(labeller) == (strict.version, "review")
    assert served(labeller) == (lax.version, "allow")
    labeller.moderator = first
    again = labeller.label([POST])
    assert (again.cache_hits, again.events[0]["risk"]) == (1, pytest.approx(1, abs=0.01))
