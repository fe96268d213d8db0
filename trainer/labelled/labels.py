"""Reads a row's label as people write it, and refuses to guess."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from models.errors import ModstreamError
from stream.fields import getter

USUAL_FIELDS = ("label", "flagged", "labels.flagged")
USUAL_VALUES = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "abusive"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n", "harmless"), False),
}
_WHOLE_NUMBER = re.compile(r"(-?\d+)(?:[.,]0+)?")
_SHOWN_CHARACTERS = 40


class Labels:
    """Where the label is, and what its values mean. Raises ModstreamError for flags that clash."""

    def __init__(
        self,
        field: str | None = None,
        abusive: Sequence[str] = (),
        harmless: Sequence[str] = (),
        skipped: Sequence[str] = (),
    ) -> None:
        try:
            self.fields = {name: getter(name) for name in ([field] if field else USUAL_FIELDS)}
        except ValueError:
            raise ModstreamError(f"--label-field {field!r} is neither a name nor JMESPath") from None
        self._meanings: dict[str, bool | None] = {}
        for meaning, values in ((True, abusive), (False, harmless), (None, skipped)):
            for value in values:
                if self._meanings.setdefault(spelling(value), meaning) is not meaning:
                    raise ModstreamError(f"give {value!r} to only one of --abusive, --harmless and --skip")
        # On a scale of the team's own, such as 0 to 2, nothing says that 0 is harmless.
        named = map(spelling, (*abusive, *harmless))
        if not any(value in USUAL_VALUES or _WHOLE_NUMBER.fullmatch(value) for value in named):
            self._meanings = {**USUAL_VALUES, **self._meanings}

    def add_meanings(self, meanings: Mapping[str, bool]) -> None:
        """The flags win over these."""
        self._meanings = {spelling(value): meaning for value, meaning in meanings.items()} | self._meanings

    def read(self, record: dict[str, Any]) -> bool | None:
        """Whether the post is abusive, or None to leave it out. Raises ModstreamError when in doubt."""
        found = self._find(record)
        if not found and "labels.flagged" in self.fields and isinstance(record.get("labels"), dict):
            return None  # Feedback that judges something else, such as the target.
        if not found and "" not in self._meanings and not record.keys() & self.fields.keys():
            raise ModstreamError(
                f"no label at {' or '.join(map(repr, self.fields))}: name its place with --label-field, "
                "or leave out rows without one with --skip ''"
            )
        meanings = {self._meaning(value) for value in found.values() or [""]}
        if len(meanings) > 1:
            both = " but ".join(f"{name} is {shown(value)}" for name, value in found.items())
            raise ModstreamError(f"{both}: choose one with --label-field")
        return meanings.pop()

    def written(self, record: dict[str, Any]) -> str:
        """The label in lower case, whatever it means. Empty if there is none, or if it is to be skipped."""
        spellings = dict.fromkeys(map(spelling, self._find(record).values()))
        return " or ".join(each for each in spellings if each and self._meanings.get(each, True) is not None)

    def _find(self, record: dict[str, Any]) -> dict[str, Any]:
        try:
            # A table that was made from feedback has the whole path as a column's name.
            values = {name: record.get(name, get(record)) for name, get in self.fields.items()}
        except ValueError, TypeError:
            raise ModstreamError("--label-field does not fit the types in this row") from None
        return {name: value for name, value in values.items() if value is not None}

    def _meaning(self, value: Any) -> bool | None:
        if isinstance(value, dict | list):
            raise ModstreamError(f"the label {shown(value)} is not one value: pick one with --label-field")
        if spelling(value) not in self._meanings:
            label = shown(value)
            raise ModstreamError(
                f"cannot tell what the label {label} means: "
                f"give --abusive {label}, --harmless {label} or --skip {label}"
            )
        return self._meanings[spelling(value)]


def spelling(value: Any) -> str:
    """Spreadsheets and data frames write 1 as 1.0 or 1,00."""
    text = str(value).strip().casefold()
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(text)) else text


def shown(value: Any) -> str:
    return repr(str(value).strip()[:_SHOWN_CHARACTERS])
