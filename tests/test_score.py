import contextlib
import csv
import json
import os
import pty
import signal
import subprocess

import pytest

from models.moderator import Moderator
from modstream.cli import COMMANDS
from tests.tools import MODSTREAM, fails, modstream

TEXTS = ["what a lovely day ☀", "shut up, you 1d10t", "=1+1"]
LINES = "".join(json.dumps({"id": number, "text": text}) + "\n" for number, text in enumerate(TEXTS))


def imports(*arguments):
    done = modstream(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_piped_posts_come_out_in_order_with_the_models_scores():
    done = modstream("score", "-", "--device", "cpu", input=LINES)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    risks = [verdict["scores"]["risk"] for verdict in Moderator.load(None, "cpu", 1).moderate(TEXTS)]
    assert (done.returncode, done.stderr) == (0, "")
    assert [event["post"]["text"] for event in events] == TEXTS
    assert [event["risk"] for event in events] == pytest.approx(risks, abs=0.002)


def test_a_bad_row_fails_the_command_but_the_rest_are_written(tmp_path):
    (tmp_path / "in.csv").write_text('Ref;Comment\n1;hello\n2;"broken\n3;=1+1\n')
    (tmp_path / "settings.toml").write_text('text_field = "comment"')
    done = modstream(
        "score", "in.csv", "-o", "out.csv", "--config", "settings.toml", "--id-field", "ref", cwd=tmp_path
    )
    with (tmp_path / "out.csv").open(newline="") as file:
        assert [(row["id"], row["text"]) for row in csv.DictReader(file)] == [("1", "hello"), ("3", "'=1+1")]
    assert done.returncode == 1
    assert "in.csv: line 3" in done.stderr


def test_a_terminal_gets_a_table():
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([*MODSTREAM, "score", "--text", "hello \x1b[2J"], stdout=theirs) as process:
        os.close(theirs)
        # Linux ends a terminal's output with an error.
        with contextlib.suppress(OSError):
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    assert process.returncode == 0
    assert b"decision" in shown and b"hello" in shown and b"\x1b[2J" not in shown


def test_a_lost_cache_leaves_the_output_clean(redis_server):
    redis_server.kill()
    done = modstream("score", "-", "--redis-url", redis_server.url, input=LINES)
    assert [json.loads(line)["post"]["text"] for line in done.stdout.splitlines()] == TEXTS
    assert (done.returncode, "cache failed" in done.stderr) == (0, True)


@pytest.mark.parametrize("ending", ["closed pipe", "interrupt"])
def test_a_live_pipe_is_answered_at_once_and_ends_quietly(ending):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*MODSTREAM, "score", "-", "--device", "cpu"], **pipes, bufsize=0) as process:
        process.stdin.write(b'{"id": 1, "text": "hello"}\n')
        assert json.loads(process.stdout.readline())["post"]["id"] == "1"
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(b'{"id": 2, "text": "hello"}\n')
        assert process.wait(timeout=60) != 0
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "--text"),
        (["you fool"], "--text"),
        (["absent.csv"], "absent.csv"),
        (["in.jsonl", "--threads", "none"], "threads"),
        (["in.jsonl", "--output", "in.jsonl"], "overwrite"),
        (["in.jsonl", "--output", "absent/out.csv"], "cannot write"),
    ],
)
def test_a_mistake_is_one_line_and_a_failure(tmp_path, arguments, named):
    (tmp_path / "in.jsonl").write_text(LINES)
    assert named in fails("score", *arguments, cwd=tmp_path)
    assert (tmp_path / "in.jsonl").read_text() == LINES


def test_help_and_score_load_only_what_they_use():
    unused = {"aiokafka", "confluent_kafka", "faust", "kafka", "redis", "torch"}
    assert not imports("--help") & (unused | {"numpy", "pydantic"})
    assert not imports("score", "--text", "hello", "--device", "cpu") & unused


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_help_loads_nothing_heavy(command):
    assert not imports(command, "--help") & {"faust", "kafka", "onnxruntime", "torch"}


def test_a_file_that_cannot_be_read_leaves_the_earlier_output(tmp_path):
    (posts := tmp_path / "posts.csv").write_text("a,b\n1,2\n")
    (output := tmp_path / "labelled.csv").write_text("earlier")
    assert "--text-field" in fails("score", posts, "-o", output)
    assert output.read_text() == "earlier"
