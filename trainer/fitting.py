"""The training loop. It can be stopped at any time, and goes on from its last checkpoint."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from torch import nn

from models.errors import ModstreamError

_WARM_UP = 0.04
console = Console(stderr=True, log_path=False)


def fit[Step](
    objective: nn.Module,
    optimizers: Sequence[torch.optim.Optimizer],
    steps: Sequence[Step],
    to_batch: Callable[[Step], object],
    checkpoint: Path | None = None,
    plan: str = "",
    every: float = 120,
    *,
    seed: int = 0,
    steady: bool = False,
    is_enough: Callable[[int], bool] = lambda steps_taken: False,
) -> None:
    """Take each step once, saving `every` so many seconds if there is a `checkpoint`.

    `objective` maps a batch to its losses by name.
    `plan` identifies the run: a checkpoint left by another plan is refused. The learning rates warm up to
    those that the optimizers came with, and then fall to zero, unless they are `steady`.
    `is_enough` is asked after each step, and ends the run early. What it must remember belongs in the
    objective's state.
    """
    parts: list[nn.Module | torch.optim.Optimizer] = [objective, *optimizers]
    rates = [group["lr"] for optimizer in optimizers for group in optimizer.param_groups]
    done = 0
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu")
        if saved["plan"] != plan:
            raise ModstreamError(
                f"{checkpoint} is from a run with other data or options; delete it to start anew"
            )
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)
        done = saved["done"]
        console.log(f"Resuming after step {done} of {len(steps)}")
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]

    device = next(objective.parameters()).device
    recent: dict[str, torch.Tensor] = {}  # Not floats: reading one would wait for the GPU.
    saved_at = time.monotonic()
    objective.train()
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console) as progress:
        bar = progress.add_task("Training", total=len(steps), completed=done)
        for number in range(done + 1, len(steps) + 1):
            torch.manual_seed(seed * len(steps) + number)
            share = (number - 0.5) / len(steps)
            for group, rate in zip(groups, rates, strict=True):
                group["lr"] = rate * (1 if steady else min(share / _WARM_UP, (1 - share) / (1 - _WARM_UP)))
            with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
                losses = objective(to_batch(steps[number - 1]))
            _descend(objective, optimizers, torch.stack(list(losses.values())).sum())

            for name, loss in losses.items():
                recent[name] = recent.get(name, loss).lerp(loss, 0.01).detach()
            progress.advance(bar)
            done = len(steps) if is_enough(number) else number
            if checkpoint and (done == len(steps) or time.monotonic() - saved_at > every):
                partial = checkpoint.with_suffix(".partial")
                torch.save(
                    {"plan": plan, "done": done, "states": [part.state_dict() for part in parts]}, partial
                )
                partial.replace(checkpoint)
                saved_at = time.monotonic()
                console.log(
                    f"Step {number}/{len(steps)}", *(f"{name} {loss:.3f}" for name, loss in recent.items())
                )
            if done == len(steps):
                break
    objective.eval()


def _descend(objective: nn.Module, optimizers: Sequence[torch.optim.Optimizer], loss: torch.Tensor) -> None:
    objective.zero_grad()
    loss.backward()  # type: ignore[no-untyped-call]
    dense = [
        weight for weight in objective.parameters() if weight.grad is not None and not weight.grad.is_sparse
    ]
    nn.utils.clip_grad_norm_(dense, 2.0, error_if_nonfinite=True, foreach=True)
    for optimizer in optimizers:
        optimizer.step()


def has_bfloat16(device: torch.device) -> bool:
    """Without hardware for it, bfloat16 is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported())
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
