import json
import re

import jmespath
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream.fields import getter
from stream.parse import Parser, Unreadable
from stream.settings import FieldSettings

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)
# Short, so that lone surrogates and control characters come up often.
texts = st.text(st.characters() | st.sampled_from('\ud83d\ude00\x00\ufeff\\"'), max_size=12)
keys = st.sampled_from(["id", "text", "author", "a", "b"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)


def parse(value, **fields):
    return Parser(FieldSettings(**fields)).parse(json.dumps(value).encode() if type(value) is dict else value)


def test_only_the_named_fields_go_on():
    record = {"id": 42, "text": "hi", "author": 7, "email": "a@example.org", "thread": {"id": "t1"}}
    assert parse(record) == {"id": "42", "text": "hi", "author": "7"}
    assert parse(record, extra_fields=["thread.id", "absent"])["extra"] == {"thread.id": "t1"}


def test_a_platforms_own_events_need_no_adapter():
    fields = {
        "filter": "commit.collection == 'post'",
        "id_field": "join('/', [did, commit.rkey])",
        "text_field": "commit.record.[title, summary, body]",
        "author_field": "did",
    }
    record = {"title": "Hello", "body": "world"}
    post = {"did": "d1", "commit": {"collection": "post", "rkey": "k", "record": record}}
    assert parse(post, **fields) == {"id": "d1/k", "text": "Hello\nworld", "author": "d1"}
    assert parse({"did": "d1", "commit": {"collection": "like"}}, **fields) is None


def test_a_tombstone_is_skipped():
    assert parse(None) is None


@pytest.mark.parametrize(
    ("value", "identifier", "text"),
    [
        (rb'{"id": 1, "text": "cut \ud83d"}', "1", "cut \ufffd"),
        (rb'{"id": "\udc00", "text": "\ud83d\ude00"}', "\ufffd", "😀"),
        (rb'{"id": 1, "text": "a\u0000b"}', "1", "a\0b"),
        (b'{"id": 1, "text": "a\0b"}', "1", "a\0b"),
        (b'\xef\xbb\xbf{"id": 1, "text": "hi"}', "1", "hi"),
        (b'{"id": 18446744073709551615, "text": "hi"}', "18446744073709551615", "hi"),
        (b'{"id": -9223372036854775807, "text": "hi"}', "-9223372036854775807", "hi"),
        (b'{"id": 0, "text": ""}', "0", ""),
        (b'{"id": 12.0, "text": "hi", "score": NaN}', "12", "hi"),
        (b'{"id": 12, "text": "hi", "score": 1e999}', "12", "hi"),
        (b'{"id": 1, "text": "hi", "author": {"name": "ann"}}', "1", "hi"),
    ],
)
def test_what_a_platform_could_really_send_is_a_post(value, identifier, text):
    assert parse(value) == {"id": identifier, "text": text}


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"", "not valid JSON"),
        (b'{"id": 1, "text": "private', "not valid JSON"),
        (b'["private"]', "not a JSON object"),
        (b'{"id": 1, "text": "private \xff"}', "not UTF-8"),
        (b'{"id": 1, "body": "private"}', "no text"),
        (b'{"id": 1, "text": null}', "no text"),
        (b'{"id": 1, "text": {"private": 1}}', "is an object"),
        (b'{"id": 1, "text": 5}', "is a number"),
        (b'{"text": "private"}', "no id"),
        (b'{"id": true, "text": "private"}', "is true or false"),
        (b'{"id": 340282366920938463463374607431768211455, "text": "private"}', "too large"),
        pytest.param(b"[" * 200_000, "nested too deeply", id="deep"),
        pytest.param(b'{"id": 1' + b"0" * 9000 + b', "text": "private"}', "too long", id="long number"),
    ],
)
def test_a_bad_record_is_unreadable_for_a_reason_that_holds_none_of_it(value, reason):
    with pytest.raises(Unreadable, match=reason) as caught:
        parse(value)
    assert "private" not in caught.value.reason


def test_an_expression_that_fails_does_not_quote_the_record():
    with pytest.raises(Unreadable) as caught:
        parse({"id": 1, "text": "private"}, id_field="abs(text)")
    assert "private" not in caught.value.reason


def test_an_extra_field_too_deep_to_write_is_unreadable():
    with pytest.raises(Unreadable, match="nested too deeply"):
        parse(b'{"id": 1, "text": "", "a": ' + b"[" * 300 + b"]" * 300 + b"}", extra_fields=["a"])


@quick
@given(st.integers(-(2**63), 2**64 - 1), texts)
def test_any_text_keeps_its_characters_and_any_64_bit_id_its_digits(identifier, text):
    sent = json.loads(json.dumps(text))
    post = parse({"id": identifier, "text": text})
    assert post == {"id": str(identifier), "text": re.sub("[\ud800-\udfff]", "\ufffd", sent)}


@quick
@given(
    st.fixed_dictionaries({"id": values, "text": texts | values}, optional={"author": values, "a": values})
)
def test_any_record_is_unreadable_or_a_post_that_can_be_written(record):
    try:
        post = parse(record, extra_fields=["a"])
    except Unreadable as error:
        assert error.reason.isascii()
    else:
        assert orjson.loads(orjson.dumps(post))["id"] == post["id"] != ""


@quick
@given(st.integers(0, 40), st.integers(0, 3), st.binary(max_size=4))
def test_damaged_bytes_are_unreadable_or_a_post(at, lost, noise):
    whole = '{"id": 17, "text": "caf\\u00e9 é", "a": [1]}'.encode()
    try:
        post = parse(whole[:at] + noise + whole[at + lost :])
    except Unreadable as error:
        assert "caf" not in error.reason
    else:
        assert post["text"].encode().decode() == post["text"]


@quick
@given(st.lists(keys, min_size=1, max_size=3), st.dictionaries(keys, values, max_size=3))
def test_the_fast_path_agrees_with_jmespath(path, record):
    assert getter(".".join(path))(record) is jmespath.search(".".join(path), record)
