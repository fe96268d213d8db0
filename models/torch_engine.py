"""The GPU engine: the torch module in half precision. On a CPU it runs in single precision, for checking."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from models.bundle import WEIGHTS, Bundle
from models.manifest import Shape
from models.network import Network
from models.packing import Floats, Ints


def load_network(weights: Path, shape: Shape) -> Network:
    """The network in single precision, from a bundle's int8 weights."""
    stored = load_file(weights)
    network = Network(shape)
    state = {}
    for name in network.state_dict():
        module = name.removesuffix("weight")
        if name in stored:
            state[name] = stored[name]
            continue
        weight = stored[module + "codes"] * stored[module + "steps"]
        is_embedding = name == "subwords.weight"
        state[name] = weight if is_embedding else weight.T * stored.get(module + "smoothing", 1.0)
    network.load_state_dict(state)
    return network.eval().requires_grad_(False)


class TorchEngine:
    def __init__(
        self, bundle: Bundle, device: str, dtype: torch.dtype | None = None, weights: str = WEIGHTS
    ) -> None:
        self._dtype = dtype or (torch.float32 if device == "cpu" else torch.float16)
        self.name = f"torch-{str(self._dtype).removeprefix('torch.')}"
        self.device = device
        self.batch_tokens = 1024 if device == "cpu" else 32_768
        self._network = load_network(bundle.folder / weights, bundle.manifest.shape).to(device, self._dtype)

    def empty_states(self, tokens: int) -> Tensor:
        return torch.empty(tokens, self._network.shape.width, dtype=self._dtype, device=self.device)

    def early(self, tokens: Ints, lengths: Ints) -> tuple[Tensor, Floats, Floats]:
        states, logits, contexts = self._network.early(self._put(tokens), self._put(lengths))
        return states, _fetch(logits), _fetch(contexts)

    def late(self, states: Tensor, lengths: Ints) -> tuple[Floats, Floats]:
        _, logits, marks = self._network.late(states, self._put(lengths))
        return _fetch(logits), _fetch(marks)

    def rank(self, contexts: Floats, rows: Floats) -> Floats:
        # The rows stay in single precision: half could not hold their hash buckets.
        return _fetch(self._network.rank(self._put(contexts).to(self._dtype), self._put(rows))[0])

    def _put(self, array: Floats | Ints) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _fetch(tensor: Tensor) -> Floats:
    return tensor.float().cpu().numpy()
