import os
import re

from deploy.local.servers import HOST, free_port
from stream.demo import POSTS
from tests.tools import fails, succeeds


def test_the_demo_labels_every_post_whatever_the_users_own_settings(tmp_path):
    # A module that shadows torch, so that importing it fails as it would on a base install.
    (tmp_path / "torch.py").write_text("raise ImportError")
    env = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "PATH": "",
        "COLUMNS": "200",
        "MODSTREAM_KAFKA_BOOTSTRAP": f"{HOST}:{free_port()}",
        "MODSTREAM_KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
        "MODSTREAM_REDIS_URL": "not a URL",
        "MODSTREAM_TEXT_FIELD": "body",
        "MODSTREAM_CONFIG": str(tmp_path / "missing.toml"),
    }
    output = succeeds("demo", env=env)
    assert f"posts.labelled: {len(POSTS)} events" in output
    assert "shut up, you 1d10t" in output.replace("[", "").replace("]", "")
    assert "posts.dead: 1 " in output
    assert "not valid JSON" in output


def test_a_worker_that_cannot_start_ends_the_demo_with_its_reason(tmp_path, monkeypatch):
    monkeypatch.setenv("MODSTREAM_MODEL", str(tmp_path))
    assert str(tmp_path) in fails("demo")


def test_the_demo_of_learning_teaches_a_running_worker_a_new_insult():
    """The one test of a round on the shipped model."""
    output = succeeds("demo", "--learn", env=os.environ | {"COLUMNS": "200"})
    before, after = output.split("Released feedback-")
    assert decisions(before).count("review") < 3
    assert decisions(after) == ["review"] * 3 + ["allow"] * 2


def decisions(output):
    return re.findall(r"\b(allow|review)\b", output)
