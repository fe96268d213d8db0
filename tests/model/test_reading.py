from array import array

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.reading import WINDOW, read
from models.slurs import has_slur
from models.words import ROW
from tests.model.texts import awkward_text, quick


def candidates(moderator, text):
    return [
        candidate.text for word in read(text, moderator.vocabulary).words for candidate in word.candidates
    ]


@pytest.mark.parametrize(
    "written", ["m0r0n", "mor*n", "m**on", "moooron", "mroon", "m o r o n", "mоrоn", "mor.on"]
)
def test_the_hidden_word_is_a_candidate(moderator, written):
    assert "moron" in candidates(moderator, written)


def test_a_split_word_is_read_whole_but_two_words_are_not(moderator):
    assert candidates(moderator, "stu pid") == ["stupid"]
    assert len(read("my pen is red", moderator.vocabulary).words) == 4


def test_an_accent_is_no_disguise_on_a_harmless_word(moderator):
    assert candidates(moderator, "café naïve Pokémon") == []
    assert candidates(moderator, "móron") == ["moron"]


@pytest.mark.parametrize("text", ["follow-up", "4hours", "sigh*", "Mikkel", "ASB", "my_file.txt"])
def test_names_and_compounds_are_not_taken_for_disguises(moderator, text):
    (word,) = read(text, moderator.vocabulary).words
    assert not [candidate.text for candidate in word.candidates if candidate.disguise]


def test_joined_words_are_offered_apart(moderator):
    assert "what a loser" in candidates(moderator, "whataloser")


@pytest.mark.parametrize(
    "text", ["https://a.example/u/lol", "u@example.com", "@l0ser", "#l0ser", "2 4 1337", "🖕"]
)
def test_links_names_numbers_and_emoji_have_no_candidates(moderator, text):
    assert candidates(moderator, text) == []


@pytest.mark.parametrize(
    "text", ["nigga", "niggaz", "niga", "Nigel", "niger", "sniggered", "faq", "spik", "retart"]
)
def test_a_slur_is_no_candidate_for_a_word_that_does_not_disguise_it(moderator, text):
    assert not any(map(has_slur, candidates(moderator, text)))


@pytest.mark.parametrize("text", ["go Nigerrr", "Niiiger", "flame retardants", "niggardly"])
def test_stretching_or_splitting_an_innocent_word_offers_no_slur(moderator, text):
    assert not any(map(has_slur, candidates(moderator, text)))


@pytest.mark.parametrize(
    "text",
    [
        "10k",
        "4x4",
        "1st",
        "b12",
        "r/funny",
        "/u/bob",
        "a.example?q=u&r=pls",
        "a.example:80/u/pls",
        "ftp://u.r/b4",
    ],
)
def test_quantities_and_paths_are_not_uncovered(moderator, text):
    assert not [
        c for w in read(text, moderator.vocabulary).words for c in w.candidates if c.disguise or "/" in text
    ]


@pytest.mark.parametrize(
    "text", ["m0r0n.com", "@you_m0r0n", "#go_away_m0r0n", "www.a.example/" + "the-" * 70 + "moron"]
)
def test_a_word_hidden_in_a_link_or_name_is_still_read(moderator, text):
    (word,) = read(text, moderator.vocabulary).words
    assert "moron" in moderator.vocabulary.tokenizer.decode(list(array("H", word.tokens)[::ROW]))


@pytest.mark.parametrize(
    "written", ["!diot", "1 d 1 0 t", "i  d  i  o  t", "i👏d👏i👏o👏t", "i - d - i - o - t", "🇮🇩🇮🇴🇹"]
)
def test_odd_separators_and_first_letters_are_seen_through(moderator, written):
    assert "idiot" in candidates(moderator, f"you {written}")


def test_a_disguised_slur_is_uncovered(moderator):
    assert "retard" in candidates(moderator, "r3t4rd")


@quick
@given(awkward_text, st.integers(1, 30))
def test_windows_overlap_and_own_each_word_once(moderator, text, copies):
    reading = read(text * copies, moderator.vocabulary)
    windows = list(reading.windows())
    assert [index for window in windows for index in window.own] == list(range(len(reading.words)))
    for window in windows:
        assert window.first <= window.own.start <= window.own.stop <= window.first + len(window.words)
        assert sum(word.size for word in window.words) <= WINDOW + max(
            (w.size for w in window.words), default=0
        )


def test_every_short_phrase_is_whole_in_some_window(moderator):
    reading = read("one two three " * 200, moderator.vocabulary)
    covered = [range(window.first, window.first + len(window.words)) for window in reading.windows()]
    assert all(any(start in some and start + 20 in some for some in covered) for start in range(580))


@pytest.mark.parametrize(
    ("text", "index", "first", "count"),
    [("Good day. You are a fool! Bye", 4, 3, 5), ("one\nyou fool\nthree", 2, 1, 2), ("la " * 99, 50, 36, 29)],
    ids=["stops", "lines", "endless"],
)
def test_a_words_sentence_ends_at_a_stop_a_line_break_or_its_reach(moderator, text, index, first, count):
    window = read(text, moderator.vocabulary).sentence(index)
    assert (window.first, len(window.words)) == (first, count)
