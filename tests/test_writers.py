import csv
import io
import json

import pytest
from rich.console import Console

from stream.table import EventTable
from stream.writers import writer
from tests.samples import event

HOSTILE = "you fool \x1b[2J\x1b]0;title\x07\x9b31m\r\u202e[link=x]y[/link]"


class Terminal(io.BytesIO):
    def isatty(self):
        return True


def written(format, events, out=None):
    out = out or io.BytesIO()
    writer(format, out)(events)
    return out.getvalue().decode()


def hostile_event():
    post = {"id": "\x1b[2J", "text": HOSTILE, "author": HOSTILE}
    edits = [{"start": 0, "end": 3, "to": "you"}]
    return event(HOSTILE, post=post, edits=edits, reasons=[{"rule": "term", "value": HOSTILE}])


@pytest.mark.parametrize("format", ["table", "csv", "jsonl"])
def test_a_post_cannot_steer_a_terminal(format):
    shown = written(format, [hostile_event()], Terminal()).replace("\r\n", "\n")
    assert "fool" in shown
    assert [piece for piece in ("\x1b[2J", "\x1b]", "\x07", "\x9b", "\r", "\u202e") if piece in shown] == []


def test_json_on_a_terminal_is_still_the_same_event():
    assert json.loads(written("jsonl", [hostile_event()], Terminal())) == hostile_event()


def test_the_table_marks_abusive_words_with_colour_or_brackets():
    assert "you [fool]" in written("table", [event()])
    console = Console(file=io.StringIO(), force_terminal=True, color_system="standard", no_color=False)
    EventTable(console).add([event()])
    assert "you \x1b[1;4;31mfool\x1b[0m" in console.file.getvalue()


def test_the_table_has_one_header_and_shows_the_abusive_part_of_a_long_post():
    console = Console(file=io.StringIO(), color_system=None)
    table = EventTable(console)
    table.add([event()])
    table.add([event("fine " * 1000 + "dolt" + " fine" * 1000, spans=[{"start": 5000, "end": 5004}])])
    shown = console.file.getvalue()
    assert shown.count("decision") == 1
    assert "[dolt]" in shown
    assert len(shown) < 2000


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", '"=1'])
def test_a_post_cannot_become_a_formula(text):
    post = {"id": text, "text": text, "author": text}
    (row,) = csv.DictReader(io.StringIO(written("csv", [event(text, post=post)]), newline=""))
    assert [row[column][0] for column in ("id", "text", "author", "normalized")] == ["'"] * 4


def test_csv_keeps_ordinary_text_and_guards_against_another_separator():
    texts = ['a "b", c\nd = 2', "a;=1"]
    rows = list(csv.DictReader(io.StringIO(written("csv", [event(text) for text in texts]), newline="")))
    assert [row["text"] for row in rows] == [texts[0], "a;'=1"]
    assert (rows[0]["decision"], rows[0]["risk"], rows[0]["threat"]) == ("review", "0.9", "0.3")
