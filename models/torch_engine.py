"""The GPU engine: the torch module in half precision, replayed from CUDA graphs. It runs on a CPU too."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from models.buckets import Bucket, Buffers, buckets_for, smallest
from models.bundle import WEIGHTS, Bundle
from models.cuda_graphs import TURN, Recorder, Work
from models.manifest import Shape
from models.network import Network
from models.packing import Floats, Ints

# A GPU would take more at once, but a batch is padded to its longest window.
GPU_BATCH_TOKENS = 8192

Stage = Callable[[Network, Buffers], None]
_Prepared = dict[tuple[Stage, Bucket], tuple[Buffers, Work]]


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


def early_stage(network: Network, buffers: Buffers) -> None:
    # A row of padding has no tokens, and the mean of none is not a number.
    states, logits, contexts = network.early(buffers.tokens, buffers.lengths.clamp(min=1))
    buffers.states.copy_(states)
    buffers.logits.copy_(logits)
    buffers.contexts.copy_(contexts)


def late_stage(network: Network, buffers: Buffers) -> None:
    _, logits, marks = network.late(buffers.states, buffers.lengths.clamp(min=1))
    buffers.logits.copy_(logits)
    buffers.marks.copy_(marks)


class TorchEngine:
    """If `bucketed`, the default on a GPU, a batch is padded to the smallest bucket that holds it, and a GPU
    replays that bucket's graph. All are recorded at the start. A batch that fits none runs as it is.
    """

    def __init__(
        self,
        bundle: Bundle,
        device: str,
        dtype: torch.dtype | None = None,
        weights: str = WEIGHTS,
        bucketed: bool | None = None,
    ) -> None:
        self._on_gpu = device != "cpu"
        self._dtype = dtype or (torch.float16 if self._on_gpu else torch.float32)
        self.name = f"torch-{str(self._dtype).removeprefix('torch.')}"
        self.device = device
        self.batch_tokens = GPU_BATCH_TOKENS if self._on_gpu else 1024
        self._network = load_network(bundle.folder / weights, bundle.manifest.shape).to(device, self._dtype)
        bucketed = self._on_gpu if bucketed is None else bucketed
        self._buckets = buckets_for(self.batch_tokens) if bucketed else []
        self._prepared = self._prepare() if bucketed else {}

    def empty_states(self, tokens: int) -> Tensor:
        return torch.empty(tokens, self._network.shape.width, dtype=self._dtype, device=self.device)

    def early(self, tokens: Ints, lengths: Ints) -> tuple[Tensor, Floats, Floats]:
        with TURN:
            done = self._run(early_stage, "tokens", self._put(tokens), lengths)
            logits, contexts = self._fetch(done.logits, done.contexts)
            return done.states.clone(), logits, contexts

    def late(self, states: Tensor, lengths: Ints) -> tuple[Floats, Floats]:
        with TURN:
            done = self._run(late_stage, "states", states, lengths)
            logits, marks = self._fetch(done.logits, done.marks)
            return logits, marks

    def rank(self, contexts: Floats, rows: Floats) -> Floats:
        """A few small kernels, once for many batches, so it has no graph."""
        with TURN:
            # The rows stay in single precision: half could not hold their hash buckets.
            logits = self._network.rank(self._put(contexts).to(self._dtype), self._put(rows))[0]
            return self._fetch(logits.float())[0]

    def _prepare(self) -> _Prepared:
        flat = self._flat(self._buckets)
        recorder = Recorder() if self._on_gpu else None
        prepared: _Prepared = {}
        for bucket in reversed(
            self._buckets
        ):  # The smaller ones then fit in the scratch memory of the first.
            buffers = flat.shaped(bucket)
            for stage in (early_stage, late_stage):
                work = partial(stage, self._network, buffers)
                prepared[stage, bucket] = buffers, recorder.record(work) if recorder else work
        return prepared

    def _run(self, stage: Stage, name: str, batch: Tensor, lengths: Ints) -> Buffers:
        """`batch` goes into the buffer of that `name`. The next run overwrites what is returned."""
        rows, width = batch.shape[:2]
        if bucket := smallest(self._buckets, rows, width):
            buffers, work = self._prepared[stage, bucket]
            # Masking multiplies by zero, which would not hide an infinity that an earlier batch left.
            getattr(buffers, name).zero_()
            buffers.lengths.zero_()
        else:
            bucket = Bucket(rows, width)
            buffers = self._flat([bucket]).shaped(bucket)
            work = partial(stage, self._network, buffers)
        used = buffers.corner(rows, width)
        getattr(used, name).copy_(batch)
        used.lengths.copy_(self._put(lengths))
        work()
        return used

    def _flat(self, buckets: list[Bucket]) -> Buffers:
        return Buffers.flat(buckets, self._network.shape, self._dtype, self.device)

    def _put(self, array: Floats | Ints) -> Tensor:
        """Torch keeps pinned blocks for reuse, and hands none out again before its copy is done."""
        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self._on_gpu else tensor

    def _fetch(self, *tensors: Tensor) -> list[Floats]:
        """Copies, in pinned memory, with one wait for them all."""
        copies = [
            torch.empty(tensor.shape, pin_memory=self._on_gpu).copy_(tensor, non_blocking=True)
            for tensor in tensors
        ]
        if self._on_gpu:
            torch.cuda.current_stream().synchronize()
        return [copy.numpy() for copy in copies]
