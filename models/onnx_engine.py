"""The CPU engine: the bundle's int8 graphs on ONNX Runtime."""

import os
from pathlib import Path

import numpy as np

from models.bundle import GRAPHS, Bundle
from models.packing import Floats, Ints

# ONNX Runtime reads this once, as it is imported, and would otherwise send telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


class OnnxEngine:
    name = "onnx-int8"
    device = "cpu"

    def __init__(self, bundle: Bundle, threads: int | None) -> None:
        threads = threads or 1  # Batches are small, so replicas use more cores better than threads do.
        self.batch_tokens = 256 * threads
        self._width = bundle.manifest.shape.width
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # It keeps a plan for each shape that it has seen.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if not _has_vnni():
            # Else products of unsigned and signed bytes saturate. With VNNI it would only cost 70% more time.
            options.add_session_config_entry("session.x64quantprecision", "1")
        self._early, self._late, self._rank = (
            onnxruntime.InferenceSession(
                bundle.folder / name,
                options,
                providers=["CPUExecutionProvider"],
                disabled_optimizers=["SkipLayerNormFusion"],  # Slower than the two steps apart.
            )
            for name in GRAPHS.values()
        )

    def empty_states(self, tokens: int) -> Floats:
        return np.empty((tokens, self._width), np.float32)

    def early(self, tokens: Ints, lengths: Ints) -> tuple[Floats, Floats, Floats]:
        states, logits, contexts = self._early.run(None, {"tokens": tokens, "lengths": lengths})
        return states, logits, contexts

    def late(self, states: Floats, lengths: Ints) -> tuple[Floats, Floats]:
        _, logits, marks = self._late.run(None, {"states": states, "lengths": lengths})
        return logits, marks

    def rank(self, contexts: Floats, rows: Floats) -> Floats:
        logits: Floats = self._rank.run(None, {"contexts": contexts, "rows": rows})[0]
        return logits


def _has_vnni() -> bool:
    """False where it is not known."""
    processors = Path("/proc/cpuinfo")
    return processors.exists() and "_vnni" in processors.read_text()
