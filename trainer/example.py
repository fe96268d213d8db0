"""One post to learn from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from models.heads import AGGRESSIONS, COLUMNS, TARGETS
from models.packing import Floats
from models.verdict import Edit

# Chances by score. `aggression` and `target` take a label's name. What is left out is not supervised.
Labels = Mapping[str, float | str]


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    labels: Labels = field(default_factory=dict)
    spans: list[tuple[int, int]] | None = None  # None: not known.
    edits: list[Edit] = field(default_factory=list)
    all_edits: bool = False  # Whether every word outside `edits` is known to need none.

    @property
    def harm(self) -> float | None:
        """The chance that the post is abusive or offensive; None if the labels do not say."""
        return max(
            (float(self.labels[name]) for name in ("risk", "offensive") if name in self.labels), default=None
        )

    def targets(self) -> Floats:
        """A chance for each of the heads' columns, NaN where there is no label."""
        chances = dict(self.labels)
        for name, labels in (("aggression", AGGRESSIONS), ("target", TARGETS)):
            if name in chances:
                chances |= {label: float(label == chances[name]) for label in labels}
        return np.array([chances.get(column, np.nan) for column in COLUMNS], np.float32)
