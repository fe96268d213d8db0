from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count

import pytest

from models.bundle import MANIFEST, WEIGHTS
from models.errors import ModstreamError
from stream.shelf import Shelf, manifest_hash
from stream.store import Missing, Store
from tests.bundles import filler


@pytest.fixture(params=["folder", "s3"])
def url(request, tmp_path, monkeypatch):
    if request.param == "s3":
        return request.getfixturevalue("s3").new_store(monkeypatch)
    return str(tmp_path / "my [models] *" / "é")


@pytest.fixture
def shelf(url):
    return Shelf(Store(url))


class Died(BaseException):
    pass


class Dying(Store):
    """Ends, as a killed process would, after so many changes."""

    def __init__(self, url, changes):
        super().__init__(url)
        self._left = changes

    def write(self, name, content):
        self._spend()
        super().write(name, content)

    def _spend(self):
        self._left -= 1
        if self._left < 0:
            raise Died


def test_files_are_written_replaced_listed_and_removed(url):
    writer, reader = Store(url), Store(url + "/")
    assert reader.names("a") == []
    for name, content in (("a/1", b"old"), ("a/10", b"other"), ("a/1", b"new"), ("ab/c", b"")):
        writer.write(name, content)
    assert (reader.names("a"), reader.read("a/1")) == (["1", "10"], b"new")
    writer.remove("a/1")
    writer.remove("a/1")
    assert reader.names("a") == ["10"]
    writer.remove("a")
    assert (reader.names("a"), reader.names("ab")) == ([], ["c"])
    with pytest.raises(Missing):
        reader.read("a/1")


def test_a_reader_never_sees_part_of_a_file(tmp_path):
    store, contents = Store(str(tmp_path)), [bytes([number]) * 2_000_000 for number in range(8)]
    store.write("file", contents[0])
    with ThreadPoolExecutor(2) as pool:
        writes = [pool.submit(store.write, "file", content) for content in contents]
        while not all(write.done() for write in writes):
            assert store.read("file") in contents
    assert [write.result() for write in writes] == [None] * 8


def test_reading_creates_nothing(tmp_path):
    shelf = Shelf(Store(str(tmp_path / "store")))
    assert (shelf.versions(), shelf.reports()) == ([], [])
    assert not (tmp_path / "store").exists()


def test_a_store_that_cannot_be_used_says_why_and_shows_no_password(tmp_path):
    with pytest.raises(ModstreamError, match="model_store") as caught:
        Store("nonsense://ann:hunter2@127.0.0.1/models")
    assert "hunter2" not in str(caught.value)
    (tmp_path / "file").touch()
    with pytest.raises(ModstreamError, match="cannot write a/b in the model store: Not a directory"):
        Store(str(tmp_path / "file")).write("a/b", b"")


def test_a_server_that_does_not_answer_is_an_error_and_not_an_empty_store(s3, monkeypatch):
    store = Store(s3.new_store(monkeypatch))
    monkeypatch.setattr("stream.store.LIST_SECONDS", 0.2)
    s3.freeze()
    try:
        with pytest.raises(ModstreamError, match="cannot list bundles"):
            Shelf(store).versions()
    finally:
        s3.resume()


def test_a_publisher_that_dies_at_any_step_leaves_no_bundle_and_the_next_one_finishes(url, shelf, tmp_path):
    bundle = filler(tmp_path / "bundle", 1)
    for changes in count():
        try:
            Shelf(Dying(url, changes)).put(bundle)
            break
        except Died:
            assert shelf.versions() == []
            with pytest.raises(ModstreamError), shelf.open(bundle.version):
                pass
    assert changes == len(bundle.manifest.hashes) + 1
    with shelf.open(bundle.version, manifest_hash(bundle)) as copy:
        assert copy.manifest == bundle.manifest
    assert not copy.folder.exists()


@pytest.mark.parametrize("name", [WEIGHTS, MANIFEST])
def test_a_changed_file_is_refused_and_putting_again_mends_it(shelf, tmp_path, name):
    bundle = filler(tmp_path / "bundle", 1)
    path = f"bundles/{shelf.put(bundle)}/{name}"
    shelf.store.write(path, shelf.store.read(path) + b" ")
    with pytest.raises(ModstreamError, match=f"bundles/{bundle.version} is"), shelf.open(bundle.version):
        pass
    with shelf.open(shelf.put(bundle)) as copy:
        assert copy.version == bundle.version


def test_pruning_spares_the_protected_the_newest_and_every_report(tmp_path):
    shelf = Shelf(Store(str(tmp_path / "store")))
    versions = [shelf.put(filler(tmp_path / str(number), number)) for number in range(5)]
    for version in (*versions, None):
        shelf.put_report({"schema_version": 1, "model": version, "decision": "refused", "reasons": []})
    assert shelf.prune({versions[1]}, 2) == [versions[0], versions[2]]
    assert shelf.versions() == [versions[1], *versions[3:]]
    assert shelf.store.names("bundles") == sorted(shelf.versions())
    assert [report["model"] for report in shelf.reports()] == [*versions, None]
    assert [report["model"] for report in shelf.reports(versions[0])] == [versions[0]]


def test_pruning_removes_an_unfinished_bundle_only_once_it_is_abandoned(url, shelf, tmp_path, monkeypatch):
    whole, unfinished = (filler(tmp_path / str(number), number) for number in range(2))
    shelf.put(whole)
    with pytest.raises(Died):
        Shelf(Dying(url, 2)).put(unfinished)
    shelf.prune((), 1)
    assert unfinished.version in shelf.store.names("bundles")
    monkeypatch.setattr("stream.store.ABANDONED_AFTER", timedelta(seconds=-5))
    shelf.prune((), 1)
    assert shelf.store.names("bundles") == [whole.version]
