"""Fixed shapes at fixed addresses, which is what a CUDA graph needs. Nothing here needs a GPU."""

from math import prod
from typing import NamedTuple

import torch
from torch import Tensor

from models.heads import COLUMNS
from models.manifest import Shape
from models.words import ROW

_ROWS = (4, 16, 32, 64, 96, 128, 192, 256, 384, 512, 1024)
_WIDTHS = (16, 32, 48, 64, 80, 104)  # Multiples of 8, as the attention kernel likes. The last holds a window.


class Bucket(NamedTuple):
    rows: int
    width: int


def buckets_for(batch_tokens: int) -> list[Bucket]:
    """The smallest first. Rounding a batch up at most doubles its budget."""
    every = [Bucket(rows, width) for rows in _ROWS for width in _WIDTHS]
    return sorted((bucket for bucket in every if prod(bucket) <= 2 * batch_tokens), key=prod)


def smallest(buckets: list[Bucket], rows: int, width: int) -> Bucket | None:
    return next((bucket for bucket in buckets if rows <= bucket.rows and width <= bucket.width), None)


class Buffers(NamedTuple):
    """What the early and late stages read and write. The last two have an item a row, the rest a token."""

    tokens: Tensor
    states: Tensor
    contexts: Tensor
    marks: Tensor
    lengths: Tensor
    logits: Tensor

    @classmethod
    def flat(cls, buckets: list[Bucket], shape: Shape, dtype: torch.dtype, device: str) -> Buffers:
        """Room for any one of `buckets`."""
        rows, tokens = max(bucket.rows for bucket in buckets), max(map(prod, buckets))
        return cls(
            torch.zeros(tokens, ROW, dtype=torch.int32, device=device),
            torch.zeros(tokens, shape.width, dtype=dtype, device=device),
            torch.zeros(tokens, shape.thin_width, device=device),
            torch.zeros(tokens, device=device),
            torch.zeros(rows, dtype=torch.int32, device=device),
            torch.zeros(rows, len(COLUMNS), device=device),
        )

    def shaped(self, bucket: Bucket) -> Buffers:
        """Contiguous views of flat buffers. Those of all buckets overlap."""
        return Buffers(
            *(torch.unflatten(buffer[: prod(bucket)], 0, bucket) for buffer in self[:-2]),
            *(buffer[: bucket.rows] for buffer in self[-2:]),
        )

    def corner(self, rows: int, width: int) -> Buffers:
        """The part of shaped buffers that a batch takes up."""
        return Buffers(
            *(buffer[:rows, :width] for buffer in self[:-2]), *(buffer[:rows] for buffer in self[-2:])
        )
