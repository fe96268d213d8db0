import shutil
import subprocess
import sys

import numpy as np
import orjson
import pytest
import torch

from models.bundle import GRAPHS, LEXICON, MANIFEST, SHIPPED, WEIGHTS, Bundle
from models.errors import ModstreamError
from models.moderator import Moderator
from models.torch_engine import TorchEngine
from tests.model.texts import made_up_posts

HAS_GPU = torch.cuda.is_available()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_the_torch_engine_agrees_with_the_cpu_engine(moderator, dtype):
    bundle = Bundle.open(SHIPPED)
    on_torch = Moderator(bundle, TorchEngine(bundle, "cuda" if HAS_GPU else "cpu", dtype))
    texts = [*made_up_posts(100), "u r a l0ser lol", "so st*pid"]
    pairs = list(zip(moderator.moderate(texts), on_torch.moderate(texts), strict=True))
    gaps = [abs(ours["scores"]["risk"] - theirs["scores"]["risk"]) for ours, theirs in pairs]
    assert np.mean(gaps) < 0.01
    assert np.quantile(gaps, 0.95) < 0.04
    assert np.mean([ours["edits"] == theirs["edits"] for ours, theirs in pairs]) > 0.98


def test_auto_takes_a_gpu_only_where_there_is_one():
    assert Moderator.load(device="auto").device == ("cuda" if HAS_GPU else "cpu")


def test_cuda_without_a_gpu_is_one_line(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    command = [sys.executable, "-m", "modstream", "score", "--text", "hi", "--device", "cuda"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("modstream: the device is set to cuda, but")
    assert done.stderr.count("\n") == 1


def test_the_cpu_engine_needs_no_torch_and_turns_telemetry_off(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    script = """
import os, sys
at_import = []
def watch(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        at_import.append(os.environ["ORT_DISABLE_TELEMETRY"])
sys.addaudithook(watch)
from models.moderator import Moderator
Moderator.load(device="cpu").moderate(["hello"])
print("torch" in sys.modules, at_import[0])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "1"]


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "bundle")


@pytest.mark.parametrize("name", [MANIFEST, WEIGHTS, LEXICON, GRAPHS["late"]])
def test_a_bundle_with_a_cut_or_missing_file_is_refused(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:100])
    with pytest.raises(ModstreamError, match=f"damaged: {name}"):
        Moderator.load(copy)
    (copy / name).unlink()
    with pytest.raises(ModstreamError, match=name):
        Moderator.load(copy)


def test_a_bundle_of_a_later_format_is_refused(copy):
    (copy / MANIFEST).write_bytes(orjson.dumps({"format_version": 2}))
    with pytest.raises(ModstreamError, match="newer modstream"):
        Bundle.open(copy)


def test_the_shipped_bundle_is_small():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 30_000_000
