"""Made-up, model-labelled posts, for what public sets lack: threats, and harmless look-alikes of abuse.

In a template, `{slot}` draws a filler from `slots.toml` and `(a|b)` draws an alternative.
"""

import re
import tomllib
from functools import cache
from pathlib import Path
from random import Random

from trainer.example import Example

_FOLDER = Path(__file__).parent


def templates() -> list[Example]:
    """Each with its labels, not yet filled in."""
    files = [path for path in sorted(_FOLDER.glob("*.toml")) if path.stem != "slots"]
    kinds = [kind for path in files for kind in tomllib.loads(path.read_text("utf-8"))["kind"]]
    return [Example(post, kind["labels"]) for kind in kinds for post in kind["posts"]]


def fill(template: Example, times: int, rng: Random) -> list[Example]:
    """Up to `times` different posts."""

    def draw() -> str:
        text = re.sub(r"\(([^()]*)\)", lambda match: rng.choice(match[1].split("|")), template.text)
        return " ".join(re.sub(r"\{(\w+)\}", lambda match: rng.choice(slots()[match[1]]), text).split())

    return [Example(text, template.labels) for text in dict.fromkeys(draw() for _ in range(times))]


@cache
def slots() -> dict[str, list[str]]:
    return tomllib.loads((_FOLDER / "slots.toml").read_text("utf-8"))
