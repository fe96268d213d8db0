"""Train for epochs, stop when development scores stop rising, and keep the best epoch's weights."""

import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from hashlib import sha256
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import torch
from filelock import FileLock
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from trainer.fitting import console, fit

_CHECKPOINT_VERSION = 1


class Record(BaseModel):
    """How a stage went."""

    name: str
    curve: list[dict[str, float]] = []  # Development scores after each epoch. The first of them chooses.
    chosen_epoch: int = 0
    cpu_seconds: float = 0
    on_gpu: bool = False  # The CPU then only fed it, and waited.


class Stage[Step](NamedTuple):
    name: str
    network: nn.Module
    epochs: Sequence[Sequence[Step]]
    losses: Callable[[Step], dict[str, Tensor]]
    scores: Callable[[], dict[str, float]]
    rate: float
    patience: int
    seed: int
    # As JSON: the data, and every setting that bears on this stage. Runs that agree in it share the stage.
    plan: object


def run[Step](stage: Stage[Step], cache: Path) -> Record:
    """Leaves the chosen weights in the network. Goes on from the checkpoint in `cache`, finished or not.

    Waits while another process has the same stage.
    """
    parts = [_CHECKPOINT_VERSION, stage.name, stage.rate, stage.patience, stage.seed, len(stage.epochs)]
    plan = sha256(orjson.dumps([parts, stage.plan], default=list)).hexdigest()[:16]
    watched = _Watched(stage)
    console.log(f"Stage: {stage.name}")
    with FileLock(cache / f"{plan}.lock"):
        fit(
            watched,
            [torch.optim.Adam(watched.parameters(), stage.rate, fused=True)],
            list(chain.from_iterable(stage.epochs)),
            lambda step: step,
            cache / f"stage-{plan}.pt",
            plan,
            seed=stage.seed,
            steady=True,
            is_enough=watched.is_enough,
        )
    console.log(f"Kept epoch {watched.record.chosen_epoch} of {len(watched.record.curve)}, the best")
    stage.network.load_state_dict(watched.best)
    return watched.record


class _Watched(nn.Module):
    """The objective. Its state includes the scores and best weights so far, so that they are resumed."""

    def __init__(self, stage: Stage[Any]) -> None:
        super().__init__()
        self.network = stage.network
        self.record = Record(name=stage.name, on_gpu=next(stage.network.parameters()).is_cuda)
        self.best: dict[str, Tensor] = {}
        self._stage = stage
        self._ends = set(accumulate(map(len, stage.epochs)))
        self._clock = time.process_time()

    def forward(self, step: Any) -> dict[str, Tensor]:
        # On posts this short, the fused attention's backward pass took a third of a CPU's whole step.
        with sdpa_kernel(SDPBackend.MATH):
            return self._stage.losses(step)

    def is_enough(self, steps_taken: int) -> bool:
        record = self.record
        if steps_taken in self._ends:
            self.eval()
            record.curve.append(scores := self._stage.scores())
            self.train()
            shown = (f"{name} {value:.1f}%" for name, value in scores.items())
            console.log(f"Epoch {len(record.curve)}, development scores:", *shown)
            choosing = [next(iter(each.values())) for each in record.curve]
            if not self.best or choosing[-1] > choosing[record.chosen_epoch - 1]:
                record.chosen_epoch, self.best = len(choosing), deepcopy(self.network.state_dict())
        started, self._clock = self._clock, time.process_time()
        record.cpu_seconds += self._clock - started
        return len(record.curve) - record.chosen_epoch >= self._stage.patience

    def get_extra_state(self) -> Any:
        return self.record.model_dump_json(), self.best

    def set_extra_state(self, state: Any) -> None:
        self.record, self.best = Record.model_validate_json(state[0]), state[1]
