"""Write a network as a bundle. The graphs hold no weights: they point into the one weights file."""

import logging
import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import onnx
import orjson
import torch
from onnx.external_data_helper import set_external_data
from safetensors.torch import save
from torch import Tensor, nn
from torch.export import Dim

from models.bundle import GRAPHS, WEIGHTS, Bundle, save_vocabulary
from models.candidates import FEATURES
from models.manifest import Manifest
from models.network import Network
from models.words import ROW, Vocabulary
from trainer.lessons import Lesson, collate, group
from trainer.quantizing import quantize


class _Stage(nn.Module):
    def __init__(self, network: Network, stage: str) -> None:
        super().__init__()
        self.network = network
        self.stage = stage

    def forward(self, first: Tensor, second: Tensor) -> Any:
        return getattr(self.network, self.stage)(first, second)


def export(
    network: Network,
    vocabulary: Vocabulary,
    samples: Sequence[Lesson],
    recipe: str,
    folder: Path,
    like: Bundle | None = None,
) -> Bundle:
    """An uncalibrated bundle, whose int8 ranges fit `samples`.

    Tracing is slow, so the graphs of `like` are taken if its weights are laid out in the same way.
    """
    folder.mkdir(parents=True, exist_ok=True)
    batches = (
        collate(lessons, vocabulary, torch.device("cpu")) for lessons in group(samples, 1024, Random(0))
    )
    quantized = quantize(network, batches)
    (folder / WEIGHTS).write_bytes(save(quantized.state_dict()))
    save_vocabulary(vocabulary, folder)

    if (
        like
        and like.manifest.shape == network.shape
        and _header(like.folder / WEIGHTS) == _header(folder / WEIGHTS)
    ):
        for name in GRAPHS.values():
            shutil.copyfile(like.folder / name, folder / name)
    else:
        _write_graphs(quantized, folder)
    return Bundle.seal(folder, Manifest(recipe=recipe, shape=network.shape))


def _write_graphs(quantized: Network, folder: Path) -> None:
    shape, lengths = quantized.shape, torch.tensor([5, 3], dtype=torch.int32)
    examples = {
        "early": {"tokens": torch.zeros(2, 5, ROW, dtype=torch.int32), "lengths": lengths},
        "late": {"states": torch.zeros(2, 5, shape.width), "lengths": lengths},
        "rank": {"contexts": torch.zeros(2, shape.thin_width), "rows": torch.zeros(2, 1 + FEATURES)},
    }
    for stage, inputs in examples.items():
        graph = _trace(_Stage(quantized, stage).eval(), inputs)
        _point_into(graph, folder / WEIGHTS)
        (folder / GRAPHS[stage]).write_bytes(graph.SerializeToString())


def _trace(stage: _Stage, inputs: dict[str, Tensor]) -> onnx.ModelProto:
    sizes = [
        {0: Dim.DYNAMIC, 1: Dim.DYNAMIC} if tensor.ndim == 3 else {0: Dim.DYNAMIC}
        for tensor in inputs.values()
    ]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # The exporter's optimizer would fold weights into new constants; ONNX Runtime does that as it loads.
        program = torch.onnx.export(
            stage,
            tuple(inputs.values()),
            input_names=list(inputs),
            dynamic_shapes=sizes,
            opset_version=21,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    # Metadata holds stack traces, with the paths of the machine that trained.
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info]
    for part in [*parts, *graph.initializer]:
        part.ClearField("metadata_props")
    return model


def _header(weights: Path) -> bytes:
    """A safetensors file is the size of its header, a JSON header, and then the raw tensors."""
    with weights.open("rb") as file:
        return file.read(int.from_bytes(file.read(8), "little"))


def _point_into(model: onnx.ModelProto, weights: Path) -> None:
    written = _header(weights)
    size, header = len(written), orjson.loads(written)
    used = {name for node in model.graph.node for name in node.input}
    for tensor in list(model.graph.initializer):
        if tensor.name not in used:
            model.graph.initializer.remove(tensor)
        elif stored := header.get(tensor.name.removeprefix("network.")):
            start, end = stored["data_offsets"]
            set_external_data(tensor, weights.name, 8 + size + start, end - start)
            tensor.ClearField("raw_data")
