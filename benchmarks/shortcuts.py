"""What early exit and int8 each cost in quality, on the large test sets.

python -m benchmarks.shortcuts DATA FOLDER, where `modstream train serving` wrote FOLDER
"""

from dataclasses import replace
from pathlib import Path

import typer

from models.bundle import Bundle
from models.moderator import Moderator
from models.onnx_engine import OnnxEngine
from models.torch_engine import TorchEngine
from stream.labeller import Labeller
from stream.policy import PolicyFile
from trainer.corpus import Corpus
from trainer.quality import large_sets_table
from trainer.report import labelling
from trainer.serving import UNQUANTIZED


def main(data: Path, folder: Path) -> None:
    bundle = Bundle.open(folder)
    never = bundle.manifest.calibration.model_copy(update={"exit_below": 0.0})
    thorough = replace(bundle, manifest=bundle.manifest.model_copy(update={"calibration": never}))
    moderators = {
        "as served": Moderator(bundle, OnnxEngine(bundle, 1)),
        "no early exit": Moderator(thorough, OnnxEngine(bundle, 1)),
        "fp32": Moderator(bundle, TorchEngine(bundle, "cpu", weights=UNQUANTIZED)),
    }
    tables = [
        large_sets_table(labelling(Labeller(moderator, PolicyFile(None))), Corpus(data))
        for moderator in moderators.values()
    ]
    print(f"| data | measure | {' | '.join(moderators)} |\n|---|---|--:|--:|--:|")
    for results in zip(*tables, strict=True):
        figures = " | ".join(f"{result.figure.value:.2f}" for result in results)
        print(f"| {results[0].data} | {results[0].measure} | {figures} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
