import gzip

import orjson
import pytest

from models.errors import ModstreamError
from stream.parse import Parser
from stream.send import MAX_IN_FLIGHT, Shaper
from stream.settings import FieldSettings, load_settings
from tests.tools import fails, modstream, read, succeeds


@pytest.fixture
def arrived(kafka, settings_with_topics):
    """The posts on the input topic, as a worker in this environment would read them."""

    def posts():
        parser = Parser(load_settings())
        records = read(kafka, settings_with_topics.input_topics[0])
        return sorted((parser.parse(record.value) for record in records), key=lambda post: post["text"])

    return posts


def test_posts_from_several_files_arrive_under_their_ids(kafka, settings_with_topics, arrived, tmp_path):
    (tmp_path / "a.csv").write_text("\ufeffID;Text;Author\r\n7;one;ann\r\n")
    (tmp_path / "b.txt").write_text("three\n")
    output = succeeds("send", tmp_path / "a.csv", tmp_path / "b.txt", "-", input='{"id": 8, "text": "two"}\n')
    assert output.startswith("sent 3 posts")
    assert arrived() == [
        {"id": "7", "text": "one", "author": "ann"},
        {"id": "row-1", "text": "three"},
        {"id": "8", "text": "two"},
    ]
    assert {record.key for record in read(kafka, settings_with_topics.input_topics[0])} == {
        b"7",
        b"8",
        b"row-1",
    }


def test_a_file_longer_than_the_window_arrives_once(arrived, tmp_path):
    texts = [f"post {n:05}" for n in range(MAX_IN_FLIGHT + 500)]
    (tmp_path / "posts.txt").write_text("\n".join(texts))
    succeeds("send", tmp_path / "posts.txt")
    assert [post["text"] for post in arrived()] == texts


def test_typed_posts_and_foreign_columns_take_the_workers_shape(arrived, tmp_path, monkeypatch):
    monkeypatch.setenv("MODSTREAM_ID_FIELD", "comment.key")
    monkeypatch.setenv("MODSTREAM_TEXT_FIELD", "comment.body")
    (tmp_path / "tweets.csv").write_text("id,tweet\n1,from a file\n")
    succeeds("send", "--text", "typed")
    succeeds("send", tmp_path / "tweets.csv", "--text-field", "tweet")
    assert [post["text"] for post in arrived()] == ["from a file", "typed"]


def test_a_platforms_record_is_sent_whole(kafka, settings_with_topics, monkeypatch):
    monkeypatch.setenv("MODSTREAM_TEXT_FIELD", "[title, body]")
    monkeypatch.setenv("MODSTREAM_FILTER", "kind == 'comment'")
    record = {"id": 2**63, "kind": "comment", "title": "Hi", "body": "there", "thread": {"id": 4}}
    succeeds("send", "-", input=orjson.dumps(record).decode())
    assert "the filter leaves it out" in fails("send", "--text", "hello")
    assert [orjson.loads(each.value) for each in read(kafka, settings_with_topics.input_topics[0])] == [
        record
    ]


@pytest.mark.parametrize(
    "expression", ["body", "a.b.c", "Comment text", "[title, body]", "edited || original"]
)
def test_a_typed_post_reads_back_under(expression):
    fields, post = FieldSettings(text_field=expression), {"id": "1", "text": "hello"}
    assert Parser(fields).post(Shaper([fields]).shape(post, {})) == post


def test_a_mapping_that_cannot_be_filled_in_is_refused():
    with pytest.raises(ModstreamError, match="would not read this post"):
        Shaper([FieldSettings(text_field="blocks[0].text")]).shape({"id": "1", "text": "hello"}, {})


def test_bad_and_oversized_rows_are_reported_and_the_rest_sent(arrived):
    huge = orjson.dumps({"id": "big", "text": "x" * 2_000_000}).decode()
    result = modstream("send", "-", input=f'{{"text": "one"}}\n{{broken\n{huge}\n{{"text": "two"}}\n')
    assert result.returncode == 1
    assert "line 2" in result.stderr
    assert "post big: too large" in result.stderr
    assert "2 of 4 rows not sent" in result.stderr
    assert [post["text"] for post in arrived()] == ["one", "two"]


def test_what_comes_before_the_damage_in_a_file_is_sent_and_counted(arrived, tmp_path):
    (tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(b'{"text": "one"}\n') + b"\x1f\x8b\x08")
    result = modstream("send", tmp_path / "cut.jsonl.gz")
    assert (result.returncode, result.stdout[:11]) == (1, "sent 1 post")
    assert [post["text"] for post in arrived()] == ["one"]


def test_a_missing_topic_is_one_line(kafka_env):
    assert "topics create" in fails("send", "--text", "hello")


def test_a_post_given_as_a_file_gets_a_hint():
    assert "--text" in fails("send", "hello there")


def test_a_filter_flag_keeps_the_configured_fields(kafka, settings_with_topics, monkeypatch):
    monkeypatch.setenv("MODSTREAM_TEXT_FIELD", "body")
    lines = '{"id": 1, "kind": "post", "body": "hello"}\n{"id": 2, "kind": "like"}\n'
    assert succeeds("send", "-", "--filter", "kind == 'post'", input=lines).startswith("sent 1 post")
