import gc
import shutil
import subprocess
import sys
import weakref
from functools import partial

import numpy as np
import orjson
import pytest
import torch
from torch.overrides import TorchFunctionMode

from benchmarks.gpu import AWKWARD, WIDER_THAN_ANY_BUCKET, differences, through_a_swap
from models.buckets import Bucket, Buffers, buckets_for, smallest
from models.bundle import GRAPHS, LEXICON, MANIFEST, SHIPPED, WEIGHTS, Bundle
from models.errors import ModstreamError
from models.moderator import _WINDOWS_AT_ONCE, Moderator
from models.onnx_engine import OnnxEngine
from models.packing import Packed
from models.reading import WINDOW, read
from models.torch_engine import GPU_BATCH_TOKENS, TorchEngine, early_stage, late_stage, load_network
from tests.model.texts import made_up_posts

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="module")
def bundle():
    return Bundle.open(SHIPPED)


@pytest.fixture(scope="module")
def engine(bundle):
    return TorchEngine(bundle, DEVICE, torch.float32, bucketed=True)


def batch_of(moderator, *texts):
    vocabulary = moderator.vocabulary
    packed = Packed([read(text, vocabulary).words for text in texts], vocabulary)
    return packed.tokens[packed.index(np.arange(len(texts)), packed.lengths.max())], packed.lengths


def run(engine, tokens, lengths):
    states, *early = engine.early(tokens, lengths)
    return [states, *early, *engine.late(states, lengths)]


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        torch.testing.assert_close(torch.as_tensor(ours), torch.as_tensor(theirs), atol=1e-3, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_the_torch_engine_agrees_with_the_cpu_engine(moderator, bundle, dtype):
    on_torch = Moderator(bundle, TorchEngine(bundle, DEVICE, dtype, bucketed=True))
    texts = [*made_up_posts(100), *AWKWARD]
    found = differences(moderator.moderate(texts), on_torch.moderate(texts))
    assert not {name: value for name, (value, limit) in found.items() if value > limit}


def test_a_bucket_changes_no_result_and_keeps_nothing_of_other_batches(bundle, engine, moderator):
    batch = batch_of(moderator, "you are a fool", "hi", "what a lovely day it has been")
    expected = run(TorchEngine(bundle, DEVICE, torch.float32, bucketed=False), *batch)
    first = run(engine, *batch)
    run(engine, *batch_of(moderator, *["and now for something else"] * 4))
    engine.late(torch.full((4, 16, bundle.manifest.shape.width), torch.nan, device=DEVICE), np.full(4, 16))
    assert_same(first, expected)
    assert_same(run(engine, *batch), expected)


def test_a_word_wider_than_any_bucket_is_scored_whole(bundle, engine, moderator):
    tokens, lengths = batch_of(moderator, WIDER_THAN_ANY_BUCKET)
    assert smallest(buckets_for(GPU_BATCH_TOKENS), *tokens.shape[:2]) is None
    expected = OnnxEngine(bundle, 1).early(tokens, lengths)
    states, logits, _ = engine.early(tokens, lengths)
    assert states.shape == expected[0].shape
    assert np.abs(logits - expected[1]).max() < 0.3


def test_on_a_gpu_every_batch_of_ordinary_windows_has_a_graph():
    buckets = buckets_for(GPU_BATCH_TOKENS)
    for width in range(3, WINDOW + 3):
        assert smallest(buckets, min(GPU_BATCH_TOKENS // width, _WINDOWS_AT_ONCE), width), width
    assert smallest(buckets, 1, 3) == (4, 16)
    assert smallest(buckets, 33, 33) == (64, 48)


@pytest.mark.parametrize("stage", [early_stage, late_stage])
def test_what_a_graph_records_never_touches_the_host(bundle, stage):
    """Tensors on the meta device hold no values, so reading one, or a shape that depends on one, raises."""
    devices = set()

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            devices.update(each.device.type for each in (*args, result) if isinstance(each, torch.Tensor))
            return result

    shape, bucket = bundle.manifest.shape, Bucket(4, 16)
    network = load_network(SHIPPED / WEIGHTS, shape).to("meta", torch.float16)
    buffers = Buffers.flat([bucket], shape, torch.float16, "meta").shaped(bucket)
    with Watch():
        stage(network, buffers)
    assert devices == {"meta"}


def test_a_swap_changes_no_verdict_and_frees_the_old_engine_at_once(bundle):
    engines = []

    def load():
        engine = TorchEngine(bundle, DEVICE, bucketed=True)
        engines.append(weakref.ref(engine))
        return Moderator(bundle, engine)

    gc.disable()
    try:
        first, during, after = through_a_swap(load, ["u r a l0ser lol", "good morning"]).values()
        assert engines[0]() is None
    finally:
        gc.enable()
    assert first == during == after


@pytest.mark.parametrize("kind", [partial(OnnxEngine, threads=1), partial(TorchEngine, device=DEVICE)])
def test_padding_is_not_read_from_memory_that_nothing_wrote(bundle, moderator, kind):
    """The shared layer's batches have one length each, and so no padding. The deep layers' batch has both."""
    texts = ["shut up you stupid idiot", "have a very nice day", "you idiot"]
    _, lengths = batch_of(moderator, *texts)
    assert lengths[0] == lengths[1] > lengths[2]
    engine = kind(bundle)
    empty = engine.empty_states

    def dirty(tokens):
        states = empty(tokens)
        states[:] = np.nan
        return states

    engine.empty_states, engine.batch_tokens = dirty, 2 * lengths[0]
    verdicts = Moderator(bundle, engine).moderate(texts)
    assert [verdict["early_exit"] for verdict in verdicts] == [False, True, False]


def test_auto_takes_a_gpu_only_where_there_is_one():
    assert Moderator.load(device="auto").device == DEVICE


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
