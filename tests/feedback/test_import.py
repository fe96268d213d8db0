import time

import orjson
import pytest

from models.errors import ModstreamError
from stream.files import BadRow, Layout
from stream.settings import load_settings
from tests.feedback.toy_site import verdict
from tests.tools import modstream
from trainer.feedback.importing import read_entries
from trainer.feedback.store import Entry, FeedbackStore


def test_a_table_reads_as_the_same_feedback_as_json_lines(tmp_path):
    wanted = [
        verdict("7", "you; a zorvath", "ana", labels={"flagged": True, "target": "individual"}, author="a9"),
        verdict("8", "fine", "ben", flagged=False, appeal=True),
    ]
    (tmp_path / "a.jsonl").write_bytes(b"\n".join(each.encode() for each in wanted))
    (tmp_path / "a.csv").write_text(
        "\ufeffExported on Monday\r\nPost ID;Text;Moderator;labels.flagged;Target;Author;Appeal;Queue\r\n"
        '7;"you; a zorvath";;TRUE;Individual;a9;;x\r\n8;fine;ben;0,0;;;yes;x\r\n'
    )
    for name in ("a.jsonl", "a.csv"):
        assert [entry.feedback for entry in read_entries(tmp_path / name, Layout(), "ana")] == wanted


def test_posts_with_no_id_in_two_files_do_not_clash(tmp_path):
    ids = set()
    for text in ("one", "two"):
        (tmp_path / "a.csv").write_text(f"text,flagged\n{text},1\n")
        (entry,) = read_entries(tmp_path / "a.csv", Layout(), "ana")
        ids.add(entry.feedback.post_id)
    assert len(ids) == 2
    assert list(read_entries(tmp_path / "a.csv", Layout(), None)) == [
        BadRow(2, "moderator: Field required (see --moderator)")
    ]


def test_importing_a_file_again_undoes_no_correction(new_store, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(verdict().encode())
    new_store().add(read_entries(tmp_path / "a.jsonl", Layout(), None))
    assert new_store().add([Entry.of(verdict(withdrawn=True), time.time(), 0)]) == 1
    assert new_store().add(read_entries(tmp_path / "a.jsonl", Layout(), None)) == 0
    assert [entry.feedback.withdrawn for entry in new_store().entries()] == [True]


def test_import_needs_no_kafka_keeps_the_good_rows_and_names_the_bad(tmp_path):
    rows = [verdict(1).encode(), orjson.dumps({"text": "x", "moderator": "ana"}), verdict(1).encode()]
    (tmp_path / "old.jsonl").write_bytes(b"\n".join(rows))
    done = modstream("trainer", "--import", tmp_path / "old.jsonl", "--kafka-bootstrap", "not an address")
    assert (done.returncode, done.stdout) == (1, "1 stored, 1 repeated\n")
    assert "line 2: labels: give at least one" in done.stderr
    assert len(FeedbackStore.from_settings(load_settings()).entries()) == 1


@pytest.mark.parametrize("written", ["46389", "20270103", "03/01/2027"])
def test_a_date_that_could_be_misread_is_refused_with_the_form_to_use(tmp_path, written):
    (tmp_path / "a.csv").write_text(f"text,flagged,decided_at\nfool,1,{written}\n")
    (row,) = read_entries(tmp_path / "a.csv", Layout(), "ana")
    assert row.reason.startswith("decided_at: must be written as 2027-01-02")


def test_a_file_that_evaluate_reads_can_be_imported_and_one_with_no_labels_is_refused_once(tmp_path):
    (tmp_path / "a.csv").write_text("text,Label\nfool,Abusive\nhello,0\n")
    entries = read_entries(tmp_path / "a.csv", Layout(), "ana")
    assert [entry.feedback.labels.flagged for entry in entries] == [True, False]
    (tmp_path / "a.csv").write_text("text,verdict\nfool,1\n")
    with pytest.raises(ModstreamError, match="no column holds a label"):
        list(read_entries(tmp_path / "a.csv", Layout(), "ana"))


def test_import_says_what_it_left_out(tmp_path):
    (tmp_path / "a.csv").write_text("text,flagged,decided_at,user\nfool,1,2026-01-02,u1\nfool,0,,u1\n")
    assert modstream("trainer", "--import", tmp_path / "a.csv", "--moderator", "ana").stdout.splitlines() == [
        "1 stored, 0 repeated",
        "1 left out: erased, or the moderator has a verdict with a later decided_at",
        "Columns left out: 'user'",
    ]
