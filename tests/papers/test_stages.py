import pytest
import torch
from torch import nn

from trainer import fitting
from trainer.papers import stages


def run_stage(cache, stop_at=None):
    """The score peaks at the second of ten epochs, of two steps each."""
    torch.manual_seed(0)
    line, taken, weights = nn.Linear(2, 1), [], {}

    def losses(step):
        if step == stop_at:
            raise KeyboardInterrupt
        taken.append(step)
        return {"error": line(torch.randn(4, 2)).float().square().mean()}

    def scores():
        weights[taken[-1]] = line.weight.tolist()
        return {"score": -abs(taken[-1] - 3)}

    epochs = [[step, step + 1] for step in range(0, 20, 2)]
    record = stages.run(stages.Stage("line", line, epochs, losses, scores, 0.1, 2, 0, "plan"), cache)
    return record, line.weight.tolist(), taken, weights


def test_a_stage_stops_early_keeps_its_best_epoch_and_is_not_trained_twice(tmp_path):
    record, kept, taken, weights = run_stage(tmp_path)
    assert (record.chosen_epoch, taken) == (2, list(range(8)))
    assert kept == weights[3] != weights[7]
    assert run_stage(tmp_path)[:3] == (record, kept, [])


def test_a_resumed_stage_remembers_its_best_epoch(tmp_path, tmp_path_factory, monkeypatch):
    unbroken, kept, *_ = run_stage(tmp_path_factory.mktemp("unbroken"))
    monkeypatch.setattr(fitting.fit, "__defaults__", (0,))  # Save after every step.
    with pytest.raises(KeyboardInterrupt):
        run_stage(tmp_path, stop_at=5)
    record, weights, taken, _ = run_stage(tmp_path)
    assert (record.curve, weights, taken) == (unbroken.curve, kept, [5, 6, 7])
