from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from models.bundle import WEIGHTS
from models.errors import ModstreamError
from stream.releases import Releases, Superseded, announce, promote, read_releases, roll_back, version_of
from tests.bundles import filler
from tests.tools import read


@pytest.fixture
def versions(shelf, tmp_path):
    return [shelf.put(filler(tmp_path / str(number), number)) for number in range(3)]


def state(releases):
    return version_of(releases.current), version_of(releases.previous), set(releases.rolled_back)


def test_rollbacks_walk_back_to_the_shipped_model_and_compaction_changes_nothing(
    kafka, settings, shelf, versions
):
    a, b, c = versions
    for version, replaces in ((a, None), (b, a), (c, b)):
        announce(settings, shelf, version, replaces)
    roll_back(settings, shelf)
    roll_back(settings, shelf)
    with pytest.raises(Superseded, match="rolled back"):
        announce(settings, shelf, c, a)
    promote(settings, shelf, c)
    roll_back(settings, shelf)
    roll_back(settings, shelf)
    with pytest.raises(ModstreamError, match="no release to roll back"):
        roll_back(settings, shelf)

    records = read(kafka, settings.releases_topic)
    expected = [
        (a, None, set()),
        (b, a, set()),
        (c, b, set()),
        (b, a, {c}),
        (a, None, {b, c}),
        (c, a, {b}),
        (a, None, {b, c}),
        (None, None, {a, b, c}),
    ]
    assert len(records) == len(expected)
    for count, wanted in enumerate(expected, 1):
        kept = {record.key: record for record in records[:count]}.values()
        compacted = sorted(kept, key=lambda record: record.offset)
        assert state(Releases(records[:count])) == state(Releases(compacted)) == wanted
    assert len(compacted) < len(records)


def test_nothing_is_announced_that_is_damaged_or_was_compared_with_another_model(settings, shelf, versions):
    a, b, c = versions
    announce(settings, shelf, a, None)
    with pytest.raises(Superseded, match=f"{a} has taken the place of shipped"):
        announce(settings, shelf, b, None)
    shelf.store.remove(f"bundles/{c}/{WEIGHTS}")
    with pytest.raises(ModstreamError, match=WEIGHTS):
        announce(settings, shelf, c, a)
    assert len(read_releases(settings).history) == 1


def test_publishers_that_race_leave_one_whole_current_release(settings, shelf, tmp_path):
    bundles = [filler(tmp_path / str(number), number) for number in range(2)]

    def publish(bundle):
        with suppress(Superseded):
            announce(settings, shelf, shelf.put(bundle), None)
        shelf.prune(read_releases(settings).protected, settings.keep_models)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(publish, bundles * 2))
    releases = read_releases(settings)
    assert releases.current.model == releases.history[-1].model
    for each in releases.history:
        with shelf.open(each.model, each.sha256) as bundle:
            assert bundle.version in {bundles[0].version, bundles[1].version}
