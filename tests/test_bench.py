"""That the benchmark still runs, and measures what it says. No speed is asserted."""

import gzip
import subprocess
import sys

import orjson
import pytest

from tests.worker.rig import PATIENCE, ROOT, made_up

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark needs Linux")


def test_a_wave_is_nine_repeats_in_ten_and_each_turn_samples_other_posts():
    from benchmarks.speed.posts import evenly, wave

    assert (len(wave(range(50))), set(wave(range(50)))) == (500, set(range(50)))
    assert [evenly(range(30), 3, turn) for turn in (0, 1)] == [[0, 10, 20], [1, 11, 21]]


def test_a_section_that_fails_leaves_the_others_tables_in_the_page(tmp_path):
    (tmp_path / "offenseval2020").mkdir()
    lines = b"".join(orjson.dumps(made_up(number)) + b"\n" for number in range(20))
    (tmp_path / "offenseval2020/test_a.jsonl.gz").write_bytes(gzip.compress(lines))
    (page := tmp_path / "page.md").write_text(
        "<!-- traffic -->\nkept\n<!-- end -->\n<!-- whole -->\nreplaced\n<!-- end -->\n"
    )
    options = ["--repeats", "1", "--out", tmp_path / "out", "--page", page]
    command = [sys.executable, "-m", "benchmarks.speed", tmp_path, "traffic", "whole", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1 and done.stderr.endswith("these sections failed: traffic\n")
    assert "kept" in page.read_text() and "replaced" not in page.read_text()
    assert "\n| 20 | " in page.read_text()


def test_every_post_through_a_worker_is_counted(kafka, tmp_path):
    from benchmarks.speed.line import line

    texts = [made_up(number)["text"] for number in range(30)]
    with line((kafka, None, tmp_path), batch_wait=0) as running:
        backlog = running.work_off(texts)
        _, waits = running.trickle(texts, 1000)
        assert running.workers[0].metric("modstream_posts_total") == 6 + 2 * len(texts)
    assert len(waits) == len(texts) and min(waits) > 0
    assert backlog.bytes_out > backlog.bytes_in > len(min(texts, key=len))
