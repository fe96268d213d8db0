"""Times modstream and its peers. Linux only, and on idle cores."""

import os
import re
import time
import traceback
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Annotated

import orjson
import typer

from benchmarks.services import services
from benchmarks.speed import machine, others, peers, scoring, stages, streaming, summary, web
from benchmarks.speed.figures import Figures
from benchmarks.speed.posts import Posts
from models.bundle import SHIPPED, Bundle

# Each takes a `Run`, adds to its figures and returns Markdown.
SECTIONS = {
    "peers": peers.peers,
    "whole": scoring.whole,
    "traffic": scoring.traffic,
    "stages": stages.stages,
    "cache": scoring.cache,
    "million": scoring.million,
    "pipeline": streaming.pipeline,
    "worker": streaming.worker,
    "worker-cache": streaming.worker_cache,
    "scale": streaming.scale,
    "http": web.http,
    "swap": others.swap,
    "retraining": others.retraining,
    "sizing": summary.sizing,
    "summary": summary.summary,
}
USUAL = [name for name in SECTIONS if name != "million"]


class Run(ExitStack):
    def __init__(self, data, out, repeats, share):
        super().__init__()
        self.data, self.out, self.repeats = data.resolve(), out, repeats
        self.posts = Posts(data, share)
        self.figures = Figures()

    @cached_property
    def servers(self):
        return self.enter_context(services())

    def saved(self, section):
        """From this run or an earlier one with the same folder. Raises FileNotFoundError."""
        return Figures(orjson.loads((self.out / f"{section}.json").read_bytes()))

    def section(self, name):
        """Returns whether it ran to its end."""
        self.figures, started = Figures(), time.monotonic()
        for old in self.out.glob(f"{name}.*"):
            old.unlink()
        try:
            markdown = SECTIONS[name](self)
        except Exception:
            traceback.print_exc()
            return False
        (self.out / f"{name}.json").write_bytes(orjson.dumps(self.figures))
        (self.out / f"{name}.md").write_text(markdown)
        print(
            f"## {SECTIONS[name].__doc__} ({name}, {time.monotonic() - started:.0f} s)\n\n{markdown}",
            flush=True,
        )
        return True


def fill(page, out):
    """Puts each file NAME.md in `out` between the page's `<!-- NAME -->` and the next `<!-- end -->`."""

    def part(found):
        file = out / f"{found[1]}.md"
        return f"<!-- {found[1]} -->\n{file.read_text()}<!-- end -->" if file.exists() else found[0]

    page.write_text(re.sub(r"(?s)<!-- ([\w-]+) -->\n.*?<!-- end -->", part, page.read_text()))
    if (out / "speed.svg").exists():
        page.with_name("speed.svg").write_bytes((out / "speed.svg").read_bytes())


def main(
    data: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="As docs/training.md describes.")
    ],
    sections: Annotated[
        list[str] | None, typer.Argument(help=f"Of {', '.join(SECTIONS)}. Unset: all but million.")
    ] = None,
    out: Annotated[Path, typer.Option(help="Gets each section's figures as it ends.")] = Path("bench"),
    repeats: Annotated[int, typer.Option(min=1)] = 3,
    share: Annotated[float, typer.Option(min=0.01, max=1, help="Of the posts, for a quick try.")] = 1,
    page: Annotated[Path | None, typer.Option(exists=True, help="A page whose tables to replace.")] = None,
):
    if unknown := set(sections or []) - SECTIONS.keys():
        raise typer.BadParameter(f"there is no section {min(unknown)}; they are {', '.join(SECTIONS)}")
    # Default settings, and compiled modules as an install has them.
    for name in [*(name for name in os.environ if name.startswith("MODSTREAM_")), "PYTHONDONTWRITEBYTECODE"]:
        os.environ.pop(name, None)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    out.mkdir(parents=True, exist_ok=True)
    setup = f"Measured on {machine.describe()}, with the model `{Bundle.open(SHIPPED).version}`.\n"
    if share < 1:
        setup += f"It was a quick try on {share:.0%} of the posts, so the figures are rough.\n"
    if (noted := out / "setup.md").exists() and noted.read_text() != setup:
        raise typer.BadParameter(
            f"{out} has another machine's, model's or share's figures: give another --out"
        )
    noted.write_text(setup)
    print(setup, flush=True)
    with machine.pinned(*machine.OTHERS), Run(data, out, repeats, share) as run:
        failed = [name for name in sections or USUAL if not run.section(name)]
    if page:
        fill(page, out)
    if failed:
        raise SystemExit(f"these sections failed: {', '.join(failed)}")


if __name__ == "__main__":
    typer.run(main)
