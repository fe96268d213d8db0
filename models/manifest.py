"""What a bundle says about itself."""

from pydantic import BaseModel

from models.heads import COLUMNS

FORMAT_VERSION = 1


class Shape(BaseModel):
    """The sizes of the network. The defaults are those of all-MiniLM-L6-v2."""

    vocabulary: int = 30522
    positions: int = 160
    width: int = 384
    heads: int = 12
    feed_forward: int = 1536
    deep_layers: int = 5
    thin_width: int = 64
    head_width: int = 128
    filters: int = 64


class Scaling(BaseModel):
    """A calibrated logit is the raw one times `scale` plus `offset`, by column."""

    scale: list[float] = [1.0] * len(COLUMNS)
    offset: list[float] = [0.0] * len(COLUMNS)


class Calibration(BaseModel):
    early: Scaling = Scaling()
    late: Scaling = Scaling()
    # A window exits early when each of its `heads.alarms` is below this. Zero: it never does.
    exit_below: list[float] | float = 0.0
    span_above: float = 0.0  # The logit from which a word is marked.


class Seal(BaseModel):
    """What the manifest of every recipe's bundle has."""

    format_version: int = FORMAT_VERSION
    recipe: str
    hashes: dict[str, str] = {}  # SHA-256 by file name.


class Manifest(Seal):
    columns: tuple[str, ...] = COLUMNS
    shape: Shape
    calibration: Calibration = Calibration()
