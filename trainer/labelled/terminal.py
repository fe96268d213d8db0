"""The findings on a terminal."""

from rich.console import Console
from rich.table import Table

from trainer.labelled.findings import Findings

_PIPED_WIDTH = 140


def print_findings(findings: Findings) -> None:
    # Brackets and colons in a post are not Rich's markup.
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    for section in findings.sections:
        console.print(section.title, style="bold underline")
        console.print(*section.notes, sep="\n")
        if section.rows:
            table = Table(box=None, pad_edge=False)
            for name in section.header:
                table.add_column(name, overflow="fold")
            for row in section.rows:
                table.add_row(*row)
            console.print(table)
        console.print()
