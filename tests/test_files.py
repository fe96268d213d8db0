import gzip
import os
from pathlib import Path

import pytest

from models.errors import ModstreamError
from stream.files import BATCH_POSTS, BadRow, Layout, PostFile
from stream.settings import FieldSettings

POSTS = [{"id": "1", "text": "hello, you"}, {"id": "2", "text": 'a "café"; two\nlines'}]
CSV = 'id,text\n1,"hello, you"\n2,"a ""café""; two\nlines"\n'
JSON_LINES = '{"id": 1, "text": "hello, you"}\n{"id": "2", "text": "a \\"café\\"; two\\nlines"}\n'


@pytest.fixture
def read(tmp_path):
    def read(name, content, layout=None, **fields):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with PostFile(path, FieldSettings(**fields), layout) as file:
            return list(file)

    return read


def outline(rows):
    return [row.line if isinstance(row, BadRow) else row["text"] for row in rows]


FORMS = {
    "plain.csv": CSV,
    "capitals.CSV": CSV.replace("id,text", "ID,Text "),
    "mark.csv": "\ufeff" + CSV,
    "crlf.csv": CSV.replace('"\n', '"\r\n').replace("text\n", "text\r\n"),
    "semicolons.csv": 'id;TEXT\n1;hello, you\n2;"a ""café""; two\nlines"',
    "tabs.tsv": 'id\ttext\n1\thello, you\n2\t"a ""café""; two\nlines"',
    "tabs.csv": 'text\tid\nhello, you\t1\n"a ""café""; two\nlines"\t2',
    "padded.csv": 'id, text\n1, "hello, you"\n2, "a ""café""; two\nlines"',
    "title.csv": 'Posts; "May\nFormat,text\n\n' + CSV,
    "excel.csv": "sep=,\n" + CSV + ",\n \n,\n",
    "trailing.csv": CSV.replace('"\n', '",\n'),
    "joined.csv": CSV.replace("\n2,", "\n\ufeffid,text\n2,"),
    "zipped.csv.gz": gzip.compress(CSV.encode(), mtime=0),
    "plain.jsonl": JSON_LINES,
    "windows.ndjson": "\ufeff" + JSON_LINES.replace("}\n", "}\r\n \r\n"),
    "zipped.jsonl.gz": gzip.compress(JSON_LINES.encode(), mtime=0),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_way_of_saving_gives_the_same_posts(read, name):
    assert read(name, FORMS[name]) == POSTS


def test_posts_with_no_id_are_numbered(read):
    assert read("a.txt", "one\n\ntwo, three\n") == [
        {"id": "row-1", "text": "one"},
        {"id": "row-2", "text": "two, three"},
    ]
    assert read("a.csv", 'text\n"one\nmore"\ntwo, three\n')[1] == {"id": "row-2", "text": "two, three"}


def test_columns_can_be_named_joined_and_passed_on(read):
    content = "Ref,Title,Comment text,Lang\n7,Hi, there ,en\n"
    assert read("a.csv", content, id_field="ref", text_field="comment text", extra_fields=["lang"]) == [
        {"id": "7", "text": " there ", "extra": {"lang": "en"}}
    ]
    assert outline(read("a.csv", content, text_field='[Title, "Comment text"]')) == ["Hi\n there "]


def test_tab_separated_rows_need_no_quoting(read):
    content = 'id\ttext\n1\t"Hi" she said\n2\t"starts\n3\tends"\n'
    assert outline(read("a.tsv", content)) == ['"Hi" she said', '"starts', 'ends"']


def test_a_very_long_cell_is_read_whole(read):
    assert len(read("a.csv", "id,text\n1," + "a" * 300_000)[0]["text"]) == 300_000


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("open-quote.csv", 'id,text\n1,one\n2,"private\n3,three\n'),
        ("open-quote-then-quotes.csv", 'id,text\n1,one\n2,"private\n3,"three"\n'),
        ("comma.csv", "id,text\n1,one\n2,private, words\n3,three\n"),
        ("comma-before-blank.csv", "id,text,author\n1,one,\n2,private, words,\n3,three,\n"),
        ("short.csv", "id,text\n1,one\nprivate\n3,three\n"),
        ("bytes.csv", b"id,text\n1,one\n2,private \xe9\n3,three\n"),
        ("broken.jsonl", '\n{"text": "one"}\n{"text": "private\n{"text": "three"}\n'),
        ("typed.jsonl", '\n{"text": "one"}\n{"text": 2}\n{"text": "three"}\n'),
        ("bytes.txt", b"one\n\nprivate \xe9\nthree"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_and_costs_no_other(read, name, content):
    rows = read(name, content)
    assert outline(rows) == ["one", 3, "three"]
    assert "private" not in rows[1].reason


@pytest.mark.parametrize(
    ("name", "content", "mend"),
    [
        ("a.csv", "id,tweet\n1,hi\n", "--text-field"),
        ("a.csv", "id:text\n1:hi\n", "--delimiter"),
        ("a.csv", "text,text\na,b\n", "two columns"),
        ("a.csv", CSV.encode("utf-16"), "--encoding"),
        ("a.txt", "one\ntwo\n".encode("utf-16"), "--encoding"),
        ("a.txt", "id\ttext\n1\thi\n", "--input-format"),
        ("a.txt", JSON_LINES, "--input-format"),
        ("a.xlsx", "PK", "--input-format"),
        ("a.json", '[\n{"text": "hi"}\n]', "JSON array"),
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-12], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 16 else "",
)
def test_a_file_in_doubt_is_refused_with_what_settles_it(read, name, content, mend):
    with pytest.raises(ModstreamError, match=mend):
        read(name, content)


def test_the_layout_settles_it(read):
    assert read("a.txt", CSV.encode("utf-16"), Layout("csv", encoding="utf-16")) == POSTS
    assert outline(read("a.csv", "id:text\n1:hi\n", Layout(delimiter=":"))) == ["hi"]
    assert outline(read("a.txt", "text\nhi\n", Layout("text"))) == ["text", "hi"]


def test_a_named_id_column_must_be_there(read):
    with pytest.raises(ModstreamError, match="--id-field"):
        read("a.csv", CSV, id_field="ref")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.txt"])
def test_an_empty_file_has_no_posts(read, name):
    assert read(name, "") == []


def test_the_first_batch_comes_before_a_large_file_is_read(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,text\n" + "1,some words\n" * 50 * BATCH_POSTS)
    with PostFile(path, FieldSettings()) as file:
        assert len(next(file.batches(file))) == BATCH_POSTS
        assert file.position() < file.size / 10


def test_a_post_on_a_pipe_does_not_wait_for_more():
    reading, writing = os.pipe()
    os.write(writing, b'{"id": 1, "text": "hi"}\n')
    with PostFile(Path(f"/dev/fd/{reading}"), FieldSettings()) as file:
        assert next(file.batches(file)) == [{"id": "1", "text": "hi"}]
    os.close(reading)
    os.close(writing)


def test_a_cell_that_says_text_does_not_make_its_row_the_header(read):
    export = "id,type,body\n1,text,hello\n2,image,bye\n"
    with pytest.raises(ModstreamError, match="--text-field"):
        read("chat.csv", export)
    assert outline(read("chat.csv", export, text_field="body")) == ["hello", "bye"]


def test_a_row_that_lacks_its_id_cell_is_reported(read):
    assert outline(read("posts.csv", "text,id\nhello\nthere,1\n")) == [2, "there"]


def test_quotes_in_two_tabbed_rows_do_not_join_them_across_an_empty_one(read):
    assert outline(read("posts.tsv", 'id\ttext\n1\t"hi\n2\tyou\n\n3\tbye"\n')) == ['"hi', "you", 'bye"']


def test_plain_text_read_as_json_names_the_flag(read):
    (row,) = read("posts.jsonl", "just some words\n")
    assert row.reason.endswith("(see --input-format)")
