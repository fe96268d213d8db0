"""The flags of the commands that read posts from a file, and how those commands report a bad row."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import typer

from models.errors import ModstreamError
from stream.files import BadRow, Format


def _one_character(delimiter: str | None) -> str | None:
    if delimiter in ("tab", "\\t"):
        return "\t"
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n '):
        raise ModstreamError("--delimiter takes one character, such as ';', or the word tab")
    return delimiter


FormatFlag = Annotated[
    Format | None, typer.Option("--input-format", help="What the file holds, if its name does not say.")
]
DelimiterFlag = Annotated[
    str | None,
    typer.Option(
        "--delimiter", callback=_one_character, help="The separator, if the header does not show it."
    ),
]
EncodingFlag = Annotated[str, typer.Option("--encoding", help="The file's encoding.")]


class BadRows:
    """Reports each bad row on standard error as it is met, and fails the command only at the end."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.count = 0

    def skip[T](self, rows: Iterable[T | BadRow]) -> Iterator[T]:
        row = None
        for row in rows:
            if isinstance(row, BadRow):
                self.count += 1
                typer.echo(f"{self._name}: {row}", err=True)
            else:
                yield row
        if row is None:
            typer.echo(f"{self._name}: no posts", err=True)

    def raise_if_any(self) -> None:
        if self.count:
            rows = "1 row was" if self.count == 1 else f"{self.count:,} rows were"
            raise ModstreamError(f"{self._name}: {rows} left out")
