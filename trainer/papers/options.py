"""The recipes' settings. Each row of the papers' tables is a choice of them."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from models.errors import ModstreamError


class _Common(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = Field(0, ge=0, lt=10_000)
    epochs: int = Field(15, ge=1, le=1000)
    patience: int = Field(3, ge=1)  # Epochs without a better development score before training stops.
    training_share: float = Field(1.0, gt=0, le=1)  # Of the labelled posts.


class JointOptions(_Common):
    recipe: ClassVar = "paper-joint"

    task: Literal["trac1", "olid", "hsol", "jigsaw"] = "trac1"
    encoder: str = "google-bert/bert-base-cased"
    vectors: Literal["bert", "random"] = "bert"
    normalization: Literal["joint", "pipeline", "none"] = "joint"
    network: Literal["shared-private", "transformer", "gru", "rcnn", "cnn-gru"] = "shared-private"
    warm_epochs: int = Field(40, ge=0, le=1000)  # Of normalization alone. Zero is a cold start.
    adversary: float = Field(0.05, ge=0)
    orthogonality: float = Field(0.01, ge=0)
    normalization_share: float = Field(1.0, gt=0, le=1)
    augment: bool = True
    rate: float = Field(5e-4, gt=0, le=1)
    dropout: float = Field(0.4, ge=0, lt=1)
    width: int = Field(160, ge=20, le=2000, multiple_of=20)

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.normalization == "joint" and self.network in ("rcnn", "cnn-gru"):
            raise ValueError(f"{self.network} has no encoder to share: set normalization to none or pipeline")
        if self.normalization == "pipeline" and not self.warm_epochs:
            raise ValueError("a pipeline's normalizer needs warm_epochs")
        return self


class TwoLayerOptions(_Common):
    recipe: ClassVar = "paper-two-layer"

    task: Literal["a", "b", "c"] = "a"
    encoder: str = "google-bert/bert-large-uncased"
    branches: Literal["both", "mlp", "lstm"] = "both"
    balanced: bool = False  # Each class weighs the same in the loss, however rare.
    rate: float = Field(1e-3, gt=0, le=1)
    dropout: float = Field(0.2, ge=0, lt=1)
    width: int = Field(256, ge=2, le=2000, multiple_of=2)


Options = JointOptions | TwoLayerOptions
_RECIPES: dict[str, type[Options]] = {kind.recipe: kind for kind in (JointOptions, TwoLayerOptions)}


def to_options(recipe: str, values: Mapping[str, object]) -> Options:
    kind = _RECIPES[recipe]
    if unknown := sorted(values.keys() - kind.model_fields.keys()):
        raise ModstreamError(f"{recipe} has no setting {unknown[0]!r}; it has {', '.join(kind.model_fields)}")
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        parts = ["--set", *map(str, first["loc"])]
        raise ModstreamError(f"{' '.join(parts)}: {first['msg'].removeprefix('Value error, ')}") from None


def read_assignments(assignments: Sequence[str]) -> dict[str, str]:
    if wrong := [each for each in assignments if "=" not in each]:
        raise ModstreamError(f"--set takes NAME=VALUE, not {wrong[0]!r}")
    pairs = (each.split("=", 1) for each in assignments)
    return {name.strip().replace("-", "_"): value.strip() for name, value in pairs}
