import pytest
from hypothesis import given

from models.fold import fold
from tests.model.texts import awkward_text, quick


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("mоrоn", "moron"),
        ("ｍｏｒｏｎ 𝐦𝐨𝐫𝐨𝐧 ⓜⓞⓡⓞⓝ", "moron moron moron"),
        ("mo\u200bro\u00adn", "moron"),
        ("m̶o̶r̶ó̶n̶", "moron"),
        ("m o r o n and M.O.R.O.N", "moron and MORON"),
        ("fish &amp; chips &#128514;", "fish & chips 😂"),
        ("don’t", "don't"),
        ("ﬁne", "fine"),
    ],
)
def test_spelling_tricks_are_undone(written, plain):
    assert fold(written).text == plain


@pytest.mark.parametrize("text", ["u r a star", "1 2 3 4", "AT&T; R&D", "Plain ASCII, as is!", "🇺🇸 🖕 你好"])
def test_what_is_no_trick_stays(text):
    assert fold(text).text == text


def test_a_folded_word_points_at_all_of_its_disguise():
    text = "&quot;hi&quot; m\u200b о r o n… bye"
    folded = fold(text)
    start = folded.text.index("moron")
    assert text[slice(*folded.origin(start, start + 5))] == "m\u200b о r o n"


def test_copies_in_a_spam_wave_share_a_digest():
    digests = {fold(text).digest() for text in ("Buy now", "buy  NOW ", "bu\u200by nоw")}
    assert len(digests) == 1
    assert fold("buy cow").digest() not in digests


@quick
@given(awkward_text)
def test_each_folded_character_comes_from_its_origin_in_order(text):
    folded = fold(text)
    origins = [folded.origin(index, index + 1) for index in range(len(folded.text))]
    assert origins == sorted(origins)
    for character, (start, end) in zip(folded.text, origins, strict=True):
        assert 0 <= start < end <= len(text)
        assert character in text[start:end] + fold(text[start:end]).text
