from datetime import UTC, datetime
from itertools import permutations

import pytest

from models.errors import ModstreamError
from stream.feedback import Erasure
from tests.feedback.toy_site import entries, verdict


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def said(store):
    return {(e.feedback.post_id, e.feedback.moderator): e.feedback.labels.flagged for e in store.entries()}


def test_a_redelivery_counts_once_and_is_not_news(new_store):
    store = new_store()
    assert store.add(entries(verdict(), verdict())) == 1
    (first,) = store.entries()
    assert store.add(entries(verdict(), verdict(), verdict())) == 0
    assert [entry.stored_at for entry in new_store().entries()] == [first.stored_at]


def test_the_later_verdict_stands_in_whatever_order_they_come(new_store):
    store = new_store()
    for post, days in enumerate(permutations([1, 2, 3])):
        for day in days:
            store.add(entries(verdict(post, flagged=day == 3, decided_at=datetime(2026, 1, day, tzinfo=UTC))))
    assert list(said(new_store()).values()) == [True] * 6


def test_of_two_verdicts_in_one_millisecond_the_second_stands_even_after_a_replay(new_store):
    both = entries(verdict(flagged=True), verdict(flagged=False))
    new_store().add(both)
    new_store().add(both[:1])
    assert said(new_store()) == {("1", "ana"): False}


def test_two_writers_lose_nothing_as_they_merge_small_files(new_store, tmp_path):
    writers = [new_store(), new_store()]
    for post in range(80):
        writers[post % 2].add(entries(verdict(post)))
    assert len(new_store().entries()) == 80
    assert len(list((tmp_path / "feedback/verdicts").iterdir())) < 40


@pytest.mark.parametrize(
    ("subject", "name", "left"),
    [
        ("post", "post-a", {("post-b", "ana")}),
        ("author", "writer-a", {("post-b", "ana")}),
        ("moderator", "ana", {("post-a", "ben")}),
    ],
)
def test_what_is_erased_leaves_the_disk_and_no_replay_brings_it_back(
    new_store, tmp_path, subject, name, left
):
    history = entries(
        verdict("post-a", flagged=False, author="writer-a"),
        verdict("post-a", author="writer-a"),
        verdict("post-a", moderator="ben"),
        verdict("post-b", author="writer-b"),
    )
    unaware = new_store()
    for entry in history:
        new_store().add([entry])
    assert len(new_store().erase(Erasure.of(subject, name))) == 2
    assert f'"{name}"'.encode() not in on_disk(tmp_path)

    assert new_store().add(history) == 0
    unaware.add(history)
    assert f'"{name}"'.encode() not in on_disk(tmp_path)
    assert set(said(new_store())) == set(said(unaware)) == left


def test_an_erasure_that_was_cut_short_is_finished_by_the_next_reader(new_store, tmp_path):
    new_store().add(entries(verdict("gone", "a secret"), verdict("kept")))
    erasure = Erasure.of("post", "gone")
    new_store().files.write(f"feedback/erased/{erasure.hash}.json", erasure.encode())
    assert set(said(new_store())) == {("kept", "ana")}
    assert b"a secret" not in on_disk(tmp_path)


def test_an_erasure_whose_write_fails_loses_nothing_and_can_be_done_again(new_store, tmp_path):
    store = new_store()
    for number in range(5):
        store.add(entries(verdict(number), verdict(number, moderator="leaver")))
    erasure = Erasure.of("moderator", "leaver")
    store.files.write(f"feedback/erased/{erasure.hash}.json", erasure.encode())
    # Files are written by way of this folder.
    (tmp_path / ".partial").rmdir()
    (tmp_path / ".partial").touch()
    with pytest.raises(ModstreamError, match="cannot write"):
        store.erase(erasure)
    (tmp_path / ".partial").unlink()
    store.erase(erasure)
    assert set(said(store)) == {(str(number), "ana") for number in range(5)}
    assert b"leaver" not in on_disk(tmp_path)


def test_other_users_cannot_read_the_verdicts(new_store, tmp_path):
    new_store().add(entries(verdict()))
    assert [path.stat().st_mode & 0o77 for path in tmp_path.rglob("*.jsonl")] == [0]


def test_a_file_of_a_newer_version_is_named_and_left_alone(new_store, tmp_path):
    new_store().add(entries(verdict()))
    (path,) = (tmp_path / "feedback/verdicts").iterdir()
    path.write_bytes(path.read_bytes().replace(b'"schema_version":1', b'"schema_version":2', 1))
    with pytest.raises(ModstreamError, match=f"{path.name} .* needs a newer modstream"):
        new_store()
    assert path.exists()
