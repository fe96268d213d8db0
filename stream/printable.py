"""Makes a stranger's text safe to show."""

import re

# Control characters, line separators, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Where a cell starts, or would start for a spreadsheet that splits on semicolons or tabs.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[^\S\t\r\n]*+"*+[=+\-@＝＋－＠])|^(?=[\t\r\n])""")


def printable(text: str) -> str:
    """Text that cannot steer a terminal. It keeps its length, so that offsets still fit."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def printable_json(line: bytes) -> bytes:
    """The same JSON value, with escapes for what could steer a terminal. `line` is compact and one line."""
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", line.decode()).encode()


def not_a_formula(cell: str) -> str:
    """Text that a spreadsheet will not run."""
    # Some spreadsheets drop a NUL, and would then see what follows it as the start.
    return _FORMULA.sub("'", cell.replace("\0", "\ufffd"))
