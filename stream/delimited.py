"""Reads CSV and TSV: finds the header and the separator, and gets past a broken row."""

import csv
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from models.errors import ModstreamError
from stream.fields import getter
from stream.settings import FieldSettings

DELIMITERS = ",\t;|"
# How far down a title and export details may push the header.
HEADER_LINES = 30
# Also bounds what a quote that is never closed can hold in memory.
MAX_CELL_CHARACTERS = 10_000_000
# In a file of one column a comma is part of the text.
_NO_DELIMITER = "\uffff"

# A row's first line number, its text, and its cells by column or what is wrong with it.
Row = tuple[int, str, dict[str, str] | str]


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[str]
    # The cells, spelled as the settings spell them.
    names: list[str]
    delimiter: str
    # Whether a space follows each delimiter.
    padded: bool


def find_header(lines: list[str], settings: FieldSettings, delimiters: str = DELIMITERS) -> Header | None:
    """Of the lines that name the text column, the first that names the most columns that we read."""
    fields = [settings.id_field, settings.text_field, settings.author_field, *settings.extra_fields]
    wanted = {field.casefold(): field for field in fields}
    text_of = getter(settings.text_field)
    found = []
    for number, line in enumerate(lines, 1):
        for delimiter in delimiters:
            cells = _split_loosely(line, delimiter)
            names = [cell if cell in fields else wanted.get(cell.casefold(), cell) for cell in cells]
            try:
                text = text_of({name: name for name in names})
            except ValueError:
                continue
            if any(text) if isinstance(text, list) else text:
                separator = delimiter if len(cells) > 1 else _NO_DELIMITER
                padded = line.count(delimiter + " ") >= len(cells) - 1 > 0
                rank = (len(set(names) & set(fields)), -number, len(cells))
                if rank[0] == 1 and _is_under_a_full_row(lines[: number - 1], len(cells), delimiter):
                    continue
                found.append((rank, Header(number, cells, names, separator, padded)))
    return max(found, key=lambda candidate: candidate[0])[1] if found else None


def _is_under_a_full_row(above: list[str], width: int, delimiter: str) -> bool:
    """Then the line is more likely data, with a cell that happens to say "text". A title fills few cells."""
    rows = (_split_loosely(line, delimiter) for line in above)
    return width > 1 and any(len(cells) == width and all(cells) for cells in rows)


def read_rows(lines: Iterator[str], settings: FieldSettings, delimiter: str | None) -> Iterator[Row]:
    """Raises ModstreamError if the columns cannot be told."""
    top = list(islice(lines, HEADER_LINES))
    if not any(line.strip() for line in top):
        return
    header = _checked(find_header(top, settings, delimiter or DELIMITERS), settings)
    width = len(header.names)
    widest = None
    for number, raw, cells in _split_rows(chain(top[header.line :], lines), header):
        if cells is None:
            yield number, raw, "a quote is not closed, or a quote inside a cell is not doubled"
            continue
        # Files that were joined end to end repeat their header.
        if not "".join(cells).strip() or (width > 1 and cells == header.cells):
            continue
        # Some programs end each row with a separator. In only a few rows, it is one in the text.
        widest = widest or max(width, len(cells))
        if len(cells) > width and (len(cells) > widest or "".join(cells[width:]).strip()):
            fault = f"{len(cells)} cells under {width} columns: quote a text that holds the separator"
            yield number, raw, fault
        elif len(cells) < width and {settings.text_field, settings.id_field} & {*header.names[len(cells) :]}:
            yield number, raw, f"only {len(cells)} of {width} cells: quote a text that holds a line break"
        else:
            yield number, raw, _record(header.names, cells, settings)


def _checked(header: Header | None, settings: FieldSettings) -> Header:
    if header is None:
        raise ModstreamError(
            f"no column is headed {settings.text_field!r}: name the column with --text-field, the separator "
            "with --delimiter, or read each line as a post with --input-format text"
        )
    if "id_field" in settings.model_fields_set and not getter(settings.id_field)(
        {name: name for name in header.names}
    ):
        raise ModstreamError(f"no column is headed {settings.id_field!r}: check --id-field")
    for field in (settings.id_field, settings.text_field, *settings.extra_fields):
        if header.names.count(field) > 1:
            raise ModstreamError(f"line {header.line}: two columns are headed {field!r}: rename one")
    return header


def _record(names: list[str], cells: list[str], settings: FieldSettings) -> dict[str, str]:
    """The text stays exactly as written. An empty cell is an empty text, but no author."""
    record = dict(zip(names, cells, strict=False))
    for field in (settings.id_field, settings.author_field):
        if field != settings.text_field and (value := record.pop(field, "").strip()):
            record[field] = value
    return record


def _split_loosely(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        return []


def _split_rows(lines: Iterator[str], header: Header) -> Iterator[tuple[int, str, list[str] | None]]:
    """After a broken row, reading resumes on its second line: an open quote must not swallow the rest."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    again: deque[str] = deque()
    taken: list[str] = []

    def next_line() -> str:
        line = again.popleft() if again else next(lines, "")
        if line:
            taken.append(line)
        return line

    number = header.line + 1
    while True:
        taken.clear()
        source = iter(next_line, "")
        reader = csv.reader(source, delimiter=header.delimiter, skipinitialspace=header.padded, strict=True)
        try:
            cells: list[str] | None = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        if cells is None or (len(taken) > 1 and _are_tabbed_rows(taken, header)):
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            # Tab-separated files and plain lists are often written with no quoting at all.
            unquoted = header.delimiter in ("\t", _NO_DELIMITER)
            cells = taken[0].rstrip("\r\n").split(header.delimiter) if unquoted else None
        yield number, "".join(taken), cells
        number += len(taken)


def _are_tabbed_rows(lines: list[str], header: Header) -> bool:
    """Whether what looks like one quoted cell is whole rows, of which one starts and one ends in a quote."""
    tabs = len(header.names) - 1
    return header.delimiter == "\t" and all(line.count("\t") == tabs for line in lines if line.strip())
