"""The queue's rules, on its real file and with a clock that the test moves."""

import asyncio
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import ModstreamError
from models.verdict import MAX_CHARACTERS
from stream.feedback import Erasure
from stream.review.desk import HOLD_SECONDS, SAMPLE_EVERY, Desk, Stale
from stream.review.intake import draw
from stream.review.metrics import ReviewMetrics
from stream.review.store import (
    MAX_COPIES,
    REMEMBER_SECONDS,
    UNDO_SECONDS,
    erase_from,
    open_store,
    store_path,
)
from stream.review.view import pieces, view
from stream.settings import load_settings
from tests.review.page import allowed, event


class Office:
    def __init__(self, store):
        self.store, self.sent, self.now = store, [], time.time() - 60
        self.send = self.sent.append
        self.desk = Desk(store, lambda feedback: self.send(feedback), ReviewMetrics(), lambda: self.now)

    def add(self, *events):
        for each in events:
            self.store.add(each, self.now)

    def sees(self, moderator="ana"):
        case = self.desk.next_case(moderator)
        return case and case.event["post"]["text"]

    def decide(self, moderator="ana", abusive=True):
        case = self.desk.next_case(moderator)
        asyncio.run(self.desk.decide(moderator, case.post, abusive))
        return case.event["post"]["text"]

    def undo(self, moderator="ana"):
        asyncio.run(self.desk.undo(moderator, self.desk.undoable(moderator)))


@pytest.fixture
def settings(tmp_path):
    return load_settings(review_dir=tmp_path / "queue")


@pytest.fixture
def office(settings):
    with open_store(store_path(settings)) as store:
        yield Office(store)


def test_the_worst_comes_first_and_of_equals_the_oldest(office):
    unscored = event("unscored", status="unscored")
    del unscored["risk"]
    office.add(event("mild", risk=0.6), event("old"), event("new"), unscored)
    office.add(event("blocked", risk=0.2, decision="block"))
    assert [office.decide() for _ in range(5)] == ["blocked", "unscored", "old", "new", "mild"]
    assert office.sees() is None


def test_a_redelivery_or_a_new_score_is_no_new_copy(office):
    office.add(event("you fool", "1"), event("you fool", "1"), event("you fool", "1", risk=0.99))
    office.add(event("YOU FOOL", "2"))
    case = office.desk.next_case("ana")
    assert (case.copies, case.event["risk"], office.store.count_waiting(False)) == (2, 0.99, 1)


def test_a_wave_takes_bounded_room_and_gives_one_verdict(office):
    office.add(*(event("you fool", str(number)) for number in range(5 * MAX_COPIES)))
    shown = view(office.desk.next_case("ana"))
    assert (shown["copies"], shown["more_copies"]) == (MAX_COPIES, True)
    office.decide()
    office.add(event("you fool", "late"))
    assert (office.sees(), len(office.sent)) == (None, 1)


def test_samples_are_seen_however_many_worse_posts_wait(office):
    office.add(*(event(f"fool {number}") for number in range(50)), *(allowed(f"hi {n}") for n in range(5)))
    seen = [office.decide() for _ in range(2 * SAMPLE_EVERY)]
    samples = {number: text for number, text in enumerate(seen, 1) if text.startswith("hi")}
    assert samples == {SAMPLE_EVERY: "hi 0", 2 * SAMPLE_EVERY: "hi 1"}


def test_a_sample_that_is_later_flagged_joins_the_flagged(office):
    office.add(allowed("you turnip"), event("you turnip"))
    assert (office.store.count_waiting(True), office.store.count_waiting(False)) == (0, 1)
    assert office.desk.next_case("ana").event["decision"] == "review"


def test_moderators_get_different_cases_and_the_first_verdict_stands(office):
    office.add(event("worst", risk=0.99), event("bad"))
    held = office.desk.next_case("ana")
    assert [office.sees(name) for name in ("ben", "cy", "ana")] == ["bad", None, "worst"]
    office.now += HOLD_SECONDS + 1
    assert office.decide("cy") == "worst"
    with pytest.raises(Stale, match="had a verdict already"):
        asyncio.run(office.desk.decide("ana", held.post, False))
    assert [each.moderator for each in office.sent] == ["cy"]


def test_two_verdicts_at_one_moment_send_one(office):
    office.add(event("bad"))
    post, answer = office.desk.next_case("ana").post, threading.Event()
    office.send = lambda feedback: (answer.wait(60), office.sent.append(feedback))

    async def race():
        first = asyncio.create_task(office.desk.decide("ana", post, True))
        await asyncio.sleep(0)
        with pytest.raises(Stale, match="on its way"):
            await office.desk.decide("ben", post, False)
        answer.set()
        await first

    asyncio.run(race())
    assert [each.moderator for each in office.sent] == ["ana"]


def test_a_skipped_case_is_left_to_the_others(office):
    office.add(event("hard"))
    office.desk.skip("ana", office.desk.next_case("ana").post)
    assert office.sees() is None
    office.desk.unskip("ana")
    assert office.sees() == "hard"
    office.desk.skip("ana", office.desk.next_case("ana").post)
    assert (office.sees(), office.sees("ben"), office.sent) == (None, "hard", [])


def test_undo_goes_back_through_ones_own_verdicts_with_ever_later_times(office):
    office.add(event("one"), event("two"), event("three"))
    assert [office.decide(name) for name in ("ana", "ana", "ben")] == ["one", "two", "three"]
    office.now -= 5
    for text in ("two", "one"):
        office.undo()
        assert (office.sees(), office.sent[-1].text, office.sent[-1].withdrawn) == (text, text, True)
    with pytest.raises(Stale, match="no verdict"):
        office.undo()
    times = [each.decided_at for each in office.sent]
    assert times == sorted(set(times))


def test_a_decided_case_loses_its_text_after_an_hour_and_is_forgotten_after_a_month(office, settings):
    office.add(event("decided turnip"), event("never reviewed", risk=0.6))
    office.decide()
    office.store.forget_decided(office.now + UNDO_SECONDS + 1)
    office.store.flush()
    assert b"decided turnip" not in on_disk(settings)
    office.add(event("decided turnip"))
    assert office.store.count_waiting(False) == 1
    office.store.forget_decided(office.now + REMEMBER_SECONDS + 1)
    office.add(event("decided turnip"))
    assert office.store.count_waiting(False) == 2


@pytest.mark.parametrize("text", [" " * 2 * MAX_CHARACTERS + "fool", "fool " * MAX_CHARACTERS, " "], ids=len)
def test_a_post_past_the_limits_of_feedback_can_still_be_decided(office, text):
    office.add(event(text, "9" * 5000, author="a" * 5000))
    office.decide()
    assert office.sees() is None
    assert office.sent[0].text.startswith(text.strip()[:4])


def on_disk(settings):
    return b"".join(path.read_bytes() for path in store_path(settings).parent.iterdir())


def test_an_erased_post_leaves_the_disk_and_a_replay_does_not_bring_it_back(office, settings):
    posts = [event("secret turnip", "post-1"), event("you fool", "post-2"), event("YOU FOOL", "post-3")]
    office.add(*posts)
    shown = office.desk.next_case("ana")
    assert [erase_from(settings, Erasure.of("post", name)) for name in ("post-1", "post-2", "post-9")] == [
        1,
        1,
        0,
    ]
    assert not any(trace in on_disk(settings) for trace in (b"secret turnip", b"post-1", b"post-2"))
    with pytest.raises(Stale, match="no longer in the queue"):
        asyncio.run(office.desk.decide("ana", shown.post, True))
    office.add(*posts)
    assert (office.decide(), office.sees()) == ("YOU FOOL", None)


def test_an_erased_author_stays_erased_but_their_new_posts_are_moderated(office, settings):
    office.add(event("queued", author="x"), event("by another", risk=0.6))
    assert erase_from(settings, Erasure.of("author", "x")) == 1
    office.add(event("still on the topic", author="x"))
    office.now += 120
    office.add(event("queued", author="x"), event("written later", author="x"))
    assert [office.decide(), office.decide(), office.sees()] == ["written later", "by another", None]


def test_an_erased_moderator_is_tied_to_no_verdict(office):
    office.add(event("bad"))
    office.decide()
    assert office.store.erase(Erasure.of("moderator", "ana")) == 1
    assert (office.store.last_decided("ana"), office.sees("ben")) == (None, None)


def test_erasing_makes_no_queue_where_there_is_none(settings):
    assert erase_from(settings, Erasure.of("post", "1")) == 0
    assert not settings.review_dir.exists()


def test_a_file_of_another_version_or_kind_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer")) as db:
        db.execute("PRAGMA user_version = 2")
    (tmp_path / "damaged").write_text("not a database" * 100)
    for name, why in (("newer", "has format 2"), ("damaged", "not a database"), ("newer/x", "cannot write")):
        with pytest.raises(ModstreamError, match=why), open_store(tmp_path / name):
            pass


def test_the_draw_is_even_over_offsets_even_on_a_slow_topic():
    offsets = {"short": range(7, 8), "empty": range(3, 3), "long": range(20, 23)}
    drawn = Counter(each for _ in range(20_000) for each in draw(offsets, 0.1, 20))
    assert drawn.keys() == {("short", 7), ("long", 20), ("long", 21), ("long", 22)}
    assert all(1700 < count < 2300 for count in drawn.values())
    assert len(list(draw({"huge": range(10**12)}, 0.02, 20))) == 20


@given(st.text(), st.lists(st.fixed_dictionaries({"start": st.integers(-3, 30), "end": st.integers(-3, 30)})))
def test_no_spans_can_hide_or_repeat_part_of_a_post(text, spans):
    assert "".join(pieces(text, spans)) == text


def test_a_text_that_passed_a_random_check_is_shown_again_once_it_is_flagged(office):
    office.add(allowed("changed its meaning"))
    office.decide(abusive=False)
    office.add(event("changed its meaning", decision="block"))
    assert office.decide() == "changed its meaning"
    office.add(event("changed its meaning", decision="block"))
    assert office.sees() is None


def test_a_text_that_was_judged_is_shown_again_once_it_is_blocked(office):
    office.add(*(event("borderline", str(number)) for number in range(MAX_COPIES)))
    office.decide(abusive=False)
    office.add(event("borderline", "riskier", risk=0.99))
    assert office.sees() is None
    office.add(event("borderline", "blocked", decision="block"))
    assert office.desk.next_case("ana").event["post"]["id"] == "blocked"


def test_an_undo_that_is_sent_twice_withdraws_one_verdict(office):
    office.add(event("one"), event("two"))
    office.decide(), office.decide()
    post = office.desk.undoable("ana")
    asyncio.run(office.desk.undo("ana", post))
    with pytest.raises(Stale, match="no longer your last"):
        asyncio.run(office.desk.undo("ana", post))
    assert [each.text for each in office.sent if each.withdrawn] == ["two"]


def test_copies_of_a_long_post_take_the_room_of_a_few(office):
    office.add(*(event("fool " * 10_000, str(number)) for number in range(MAX_COPIES)))
    assert office.store.used_bytes() < 500_000
    assert view(office.desk.next_case("ana"))["more_copies"]


def test_erasing_whoever_flooded_a_case_leaves_anothers_copy(office):
    office.add(*(event("you fool", str(number), author="x") for number in range(2 * MAX_COPIES)))
    office.add(event("you fool", "theirs", author="y"))
    office.store.erase(Erasure.of("author", "x"))
    assert office.desk.next_case("ana").event["post"]["id"] == "theirs"
