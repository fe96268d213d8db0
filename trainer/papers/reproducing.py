"""Run the rows of the papers' tables, and print our figures beside theirs."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from statistics import mean, stdev

from filelock import Timeout

from models.errors import ModstreamError
from trainer.fitting import console
from trainer.papers.pictures import PICTURES
from trainer.papers.results import Result, Results
from trainer.papers.rows import QUEUE, TABLES, Line, Table
from trainer.papers.scoring import Score, markdown


def reproduce(names: Sequence[str], results: Results, seeds: int) -> None:
    """No `names` means all. Runs the first `seeds` seeds that a row has, unless they are finished."""
    if unknown := [name for name in names if name not in TABLES]:
        raise ModstreamError(f"there is no table {unknown[0]!r}; choose from {', '.join(TABLES)}")
    if not seeds and not results.folder.is_dir():
        raise ModstreamError(f"there is no folder {results.folder} to print results from")
    tables = {name: TABLES[name] for name in names or TABLES}
    wanted = {line.row for table in tables.values() for line in table.lines}
    left = [
        (row, seed) for row, seed in QUEUE if row in wanted and seed < seeds and not results.find(row, seed)
    ]
    for waits in (False, True):  # First the runs that no other process has; then any that one left undone.
        for number, run in enumerate(left, 1):
            with suppress(Timeout), results.claim(*run).acquire(blocking=waits):
                if not results.find(*run):
                    console.log(f"Run {number} of {len(left)}: {results.name(*run)}")
                    results.run(*run)

    if is_try := results.corpus.limit or results.changes:
        print("With --limit or --set, these figures cannot be compared with the papers'.\n")
    for name, table in tables.items():
        print(f"### {table.title} (`{name}`)\n\n{_markdown(table, results)}\n")
        path = results.folder / f"{name}{'-try' if is_try else ''}.svg"
        if name in PICTURES and seeds:  # A picture may need a bundle, and so training.
            PICTURES[name](results).savefig(path, metadata={"Date": None})
        if path.exists():
            print(f"![{table.title}]({path.name})\n")


def _markdown(table: Table, results: Results) -> str:
    has_paper = [any(line.paper[index:] for line in table.lines) for index in range(len(table.columns))]
    header = [""]
    for column, is_reported in zip(table.columns, has_paper, strict=True):
        header += [" ".join(column).strip(), *["paper"] * is_reported]

    def cells(line: Line) -> list[str]:
        runs, found = results.of(line.row), [line.title]
        for (test, measure), is_reported, paper in zip_longest(table.columns, has_paper, line.paper):
            found += [
                _ours(results.scores(line.row, test or line.test, measure)),
                *[f"{paper:.1f}" if paper else ""] * is_reported,
            ]
        return [*found, str(len(runs)) if runs else "not run", _cost(runs)]

    return markdown([*header, "seeds", "CPU minutes"], map(cells, table.lines))


def _ours(scores: list[Score]) -> str:
    """Of several seeds, the mean and standard deviation. Of one, its interval over the test's rows."""
    if len(scores) > 1:
        values = [score.value for score in scores]
        return f"{mean(values):.1f} ± {stdev(values):.1f}"
    return "".join(
        f"{value:.1f}" + ("" if low is None else f" ({low:.1f}–{high:.1f})")
        for *_, value, low, high in scores
    )


def _cost(runs: list[Result]) -> str:
    """Of one run: its stages, and BERT's features. Runs that had a GPU count only if all did."""
    if not runs:
        return ""
    on_cpu = [run for run in runs if not any(stage.on_gpu for stage in run.manifest.stages)]
    manifests = [run.manifest for run in on_cpu or runs]
    training = mean(sum(stage.cpu_seconds for stage in manifest.stages) for manifest in manifests)
    features = mean(manifest.feature_cpu_seconds for manifest in manifests)
    return f"{training / 60:.1f} + {features / 60:.1f}" + ("" if on_cpu else ", with a GPU")
