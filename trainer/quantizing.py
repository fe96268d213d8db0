"""Put the network's large products in static int8, as modules that export to ONNX Runtime's operators.

Activation ranges are fixed here, or taken token by token, so that a score never depends on its batch.
`models.torch_engine.load_network` turns the stored buffers back into weights.
"""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

from models.network import Attention, Dense, DenseAfterGelu, Network, Subwords
from trainer.lessons import Batch

_SMOOTHING = 0.7  # How much of a channel's range moves from the activations into the weights.
_GELU_FLOOR = 0.17  # GELU never goes further below zero.
_GELU_ZERO = 16


class Int8Product(nn.Module):
    """Weights are symmetric by output column: `codes` times `steps`."""

    codes: Tensor
    steps: Tensor
    bias: Tensor
    zero: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, zero: int) -> None:
        super().__init__()
        codes, steps = _quantize_rows(weight)
        self.register_buffer("codes", codes.T.contiguous())
        self.register_buffer("steps", steps[:, 0].contiguous())
        self.register_buffer("bias", bias.detach().clone())
        self.register_buffer("zero", torch.tensor(zero, dtype=torch.uint8))

    def multiply(self, inputs: Tensor, step: Tensor, bias: Tensor | None) -> Tensor:
        operands = [inputs, self.codes, step, self.steps, self.zero, None, bias]
        shape = [*inputs.shape[:-1], len(self.steps)]
        return symbolic(
            "com.microsoft::MatMulIntegerToFloat", operands, dtype=torch.float32, shape=shape, version=1
        )


class Int8Dense(Int8Product):
    smoothing: Tensor
    step: Tensor

    def __init__(self, dense: Dense, peaks: Tensor) -> None:
        """`peaks` is the largest size seen in each input channel."""
        weight = dense.weight.detach()
        peaks = peaks.clamp(min=1e-3)
        spread = peaks**_SMOOTHING / weight.abs().amax(dim=0).clamp(min=1e-3) ** (1 - _SMOOTHING)
        super().__init__(weight * spread, dense.bias, 128)
        self.register_buffer("smoothing", 1 / spread)
        self.register_buffer("step", (peaks / spread).max() / 127)

    def to_bytes(self, states: Tensor) -> Tensor:
        operands = [states * self.smoothing, self.step, self.zero]
        return symbolic("::QuantizeLinear", operands, dtype=torch.uint8, shape=states.shape)

    def forward(self, states: Tensor) -> Tensor:
        return self.multiply(self.to_bytes(states), self.step, self.bias)


class Int8Attention(Int8Dense):
    def __init__(self, attention: Attention, peaks: Tensor) -> None:
        super().__init__(attention, peaks)
        self.heads = attention.heads

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:  # type: ignore[override]
        operands = [self.to_bytes(states), self.codes, self.bias, self.step, self.steps, lengths, self.zero]
        heads: dict[str, Any] = {"num_heads": self.heads}
        return symbolic(
            "com.microsoft::QAttention", operands, heads, dtype=torch.float32, shape=states.shape, version=1
        )


class Int8AfterGelu(Int8Product):
    one: Tensor

    def __init__(self, dense: Dense) -> None:
        super().__init__(dense.weight.detach(), dense.bias, _GELU_ZERO)
        self.register_buffer("one", torch.tensor(1.0))

    def forward(self, states: Tensor) -> Tensor:
        steps = (states.amax(dim=-1, keepdim=True) / (255 - _GELU_ZERO)).clamp(min=_GELU_FLOOR / _GELU_ZERO)
        operands = [states / steps, self.one, self.zero]
        inputs = symbolic("::QuantizeLinear", operands, dtype=torch.uint8, shape=states.shape)
        return self.multiply(inputs, self.one, None) * steps + self.bias


class Int8Subwords(nn.Module):
    codes: Tensor
    steps: Tensor

    def __init__(self, subwords: Subwords) -> None:
        super().__init__()
        codes, steps = _quantize_rows(subwords.weight.detach())
        self.register_buffer("codes", codes)
        self.register_buffer("steps", steps)

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, self.codes).float() * nn.functional.embedding(ids, self.steps)


def quantize(network: Network, samples: Iterable[Batch]) -> Network:
    """A copy that can be exported but not run, with activation ranges from `samples`."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    peaks = _input_peaks(network, samples)
    for name, module in list(network.named_modules()):
        if isinstance(module, Subwords):
            network.set_submodule(name, Int8Subwords(module))
        elif isinstance(module, Attention):
            network.set_submodule(name, Int8Attention(module, peaks[module]))
        elif isinstance(module, DenseAfterGelu):
            network.set_submodule(name, Int8AfterGelu(module))
        elif isinstance(module, Dense):
            network.set_submodule(name, Int8Dense(module, peaks[module]))
    return network.eval()


def _input_peaks(network: Network, samples: Iterable[Batch]) -> dict[nn.Module, Tensor]:
    peaks: dict[nn.Module, Tensor] = {}

    def watch(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        seen = inputs[0].abs().amax(dim=(0, 1))
        peaks[module] = torch.maximum(seen, peaks.get(module, seen))

    observe(network, [module for module in network.modules() if isinstance(module, Dense)], watch, samples)
    return peaks


def observe(
    network: Network,
    modules: Iterable[nn.Module],
    watch: Callable[[nn.Module, tuple[Tensor, ...]], None],
    samples: Iterable[Batch],
) -> None:
    """Take `samples` through the whole network, showing `watch` what goes into each of `modules`."""
    hooks = [module.register_forward_pre_hook(watch) for module in modules]
    for batch in samples:
        network.late(network.early(batch.tokens, batch.lengths)[0], batch.lengths)
    for hook in hooks:
        hook.remove()


def _quantize_rows(weight: Tensor) -> tuple[Tensor, Tensor]:
    steps = weight.abs().amax(dim=1, keepdim=True).clamp(min=1e-8) / 127
    return (weight / steps).round().to(torch.int8), steps
