"""A folder of finished runs, each a bundle and its test scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from models.bundle import MANIFEST
from models.errors import ModstreamError
from trainer.corpus import Corpus
from trainer.papers.options import Options, to_options
from trainer.papers.recipes import PaperBundle, PaperManifest, load, make_folder, train
from trainer.papers.rows import DEVELOPMENT, QUEUE, Row
from trainer.papers.scoring import Score, on_public_sets
from trainer.papers.tasks import examples


class Result(BaseModel):
    version: Literal[1] = 1
    manifest: PaperManifest  # Has the settings, the seed, the limit, the curves and the CPU times.
    scores: list[Score]


@dataclass(frozen=True)
class Results:
    folder: Path
    corpus: Corpus
    changes: Mapping[str, object]  # Settings for every row, under the row's own.

    def options(self, row: Row, seed: int) -> Options:
        return to_options(row.recipe, {**self.changes, **dict(row.settings), "seed": seed})

    def name(self, row: Row, seed: int) -> str:
        """Ends in a hash of all settings and the limit, so that a try is never taken for a full run."""
        digest = sha256(f"{self.options(row, seed).model_dump_json()} {self.corpus.limit}".encode())
        settings = (f"{name}={value}" for name, value in (*row.settings, ("seed", seed)))
        return ",".join([row.recipe, *settings, digest.hexdigest()[:8]])

    def find(self, row: Row, seed: int) -> Result | None:
        path = self._path(row, seed)
        try:
            return Result.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValidationError:
            raise ModstreamError(
                f"{path} is damaged, or from another version; delete it to run it again"
            ) from None

    def of(self, row: Row) -> list[Result]:
        """One for each finished seed."""
        return [result for queued, seed in QUEUE if queued == row and (result := self.find(row, seed))]

    def scores(self, row: Row, test: str, measure: str) -> list[Score]:
        """One for each finished seed, or none if the row has no such score."""
        return [score for run in self.of(row) for score in run.scores if score[:2] == (test, measure)]

    def bundle(self, row: Row, seed: int) -> PaperBundle:
        """Trains it, unless it is there."""
        out, cache = self.folder / "bundles" / self.name(row, seed), self.folder / "cache"
        if not (out / MANIFEST).exists():
            train(self.options(row, seed), self.corpus, out, cache)
        return load(out, cache=cache if cache.is_dir() else None)

    def claim(self, row: Row, seed: int) -> FileLock:
        """Held by the process that runs it."""
        return FileLock(make_folder(self.folder / "cache") / f"{self.name(row, seed)}.lock")

    def run(self, row: Row, seed: int) -> None:
        _, manifest, model = self.bundle(row, seed)
        _, dev = examples(self.corpus, manifest.options.task)
        scores, _ = on_public_sets(model, self.corpus)
        scores.append(Score(DEVELOPMENT, "F1", model.f1(dev, model.chances([post.text for post in dev]))))
        result = Result(manifest=manifest, scores=scores)
        path = self._path(row, seed)
        path.parent.mkdir(exist_ok=True)
        (partial := path.with_suffix(".partial")).write_text(result.model_dump_json(indent=1) + "\n")
        partial.replace(path)

    def _path(self, row: Row, seed: int) -> Path:
        return self.folder / "results" / f"{self.name(row, seed)}.json"
