"""What runs the network, and which one to take."""

from ctypes.util import find_library
from importlib.util import find_spec
from typing import Any, Literal, Protocol

from models.bundle import Bundle
from models.errors import ModstreamError
from models.packing import Floats, Ints

Device = Literal["auto", "cpu", "cuda"]
States = Any  # The shared layer's output. It stays on the device, and takes NumPy arrays as indexes.


class Engine(Protocol):
    """The three stages of `Network`, on NumPy arrays. Calls block."""

    name: str  # Engines of one name give the same scores.
    device: str
    batch_tokens: int

    def empty_states(self, tokens: int) -> States: ...

    def early(self, tokens: Ints, lengths: Ints) -> tuple[States, Floats, Floats]: ...

    def late(self, states: States, lengths: Ints) -> tuple[Floats, Floats]: ...

    def rank(self, contexts: Floats, rows: Floats) -> Floats: ...


def open_engine(bundle: Bundle, device: Device, threads: int | None) -> Engine:
    if device != "cpu":
        obstacle = _why_no_gpu()
        if obstacle is None:
            from models.torch_engine import TorchEngine

            return TorchEngine(bundle, "cuda")
        if device == "cuda":
            raise ModstreamError(f"the device is set to cuda, but {obstacle}")
    from models.onnx_engine import OnnxEngine

    return OnnxEngine(bundle, threads)


def _why_no_gpu() -> str | None:
    """Torch takes seconds to import, so it is asked last."""
    if find_library("cuda") is None and find_library("nvcuda") is None:
        return "no NVIDIA driver is installed"
    if find_spec("torch") is None:
        return "torch is not installed: install modstream's `torch` extra"
    import torch

    return None if torch.cuda.is_available() else "torch finds no GPU"
