"""`modstream score`."""

import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from models.errors import ModstreamError
from modstream.file_flags import BadRows, DelimiterFlag, EncodingFlag, FormatFlag
from modstream.flags import with_settings
from modstream.lasting import lasting
from modstream.progress import with_progress
from stream.events import OutputFormat, Post
from stream.files import Layout, PostFile
from stream.parse import whole_characters
from stream.settings import CacheSettings, FieldSettings, ModelSettings, Settings


@with_settings(FieldSettings, ModelSettings, CacheSettings)
def score(
    settings: Settings,
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]", help="JSON Lines, CSV, TSV or text, perhaps gzipped. - is standard input."
        ),
    ] = None,
    text: Annotated[
        list[str] | None,
        typer.Option("--text", "-t", metavar="POST", help="A post to label, in place of a file. Repeatable."),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file to write.")] = None,
    output_format: Annotated[
        OutputFormat | None, typer.Option(help="Unset: a table on a terminal, CSV for -o *.csv, else jsonl.")
    ] = None,
    input_format: FormatFlag = None,
    delimiter: DelimiterFlag = None,
    encoding: EncodingFlag = "utf-8",
) -> None:
    """Label the posts in a file, in order. A row that cannot be read is reported, and the rest go on."""
    if (file is None) == (text is None):
        raise ModstreamError("give either a file (- for standard input) or a post, with --text")
    if file and " " in str(file) and not os.path.exists(file):  # noqa: PTH110 - Path raises on a long name
        raise ModstreamError("there is no such file; to label a post, put --text before it")
    if file and output and output.exists() and file.exists() and output.samefile(file):
        raise ModstreamError("--output would overwrite the file that is being read")
    if output_format is None:
        output_format = _usual_format(output)

    with ExitStack() as stack:
        batches: Iterable[list[Post]]
        bad_rows = BadRows(str(file))
        if file:
            posts = stack.enter_context(PostFile(file, settings, Layout(input_format, delimiter, encoding)))
            bad_rows = BadRows(posts.name)
            batches = posts.batches(bad_rows.skip(posts))
            if sys.stderr.isatty() and (output or not sys.stdout.isatty()):
                batches = stack.enter_context(closing(with_progress(batches, posts)))
        else:
            batches = [[{"id": str(n), "text": whole_characters(t)} for n, t in enumerate(text or [], 1)]]

        with lasting():
            from stream.labeller import Labeller
            from stream.writers import writer

            labeller = Labeller.from_settings(settings)
        if labeller.moderator.device != "cpu":
            typer.echo(f"scoring on {labeller.moderator.device}", err=True)
        # A file that cannot be read at all fails here, before an earlier output is overwritten.
        batches = iter(batches)
        batches = chain(list(islice(batches, 1)), batches)
        try:
            write = writer(
                output_format, stack.enter_context(output.open("wb")) if output else sys.stdout.buffer
            )
            for batch in batches:
                write(labeller.label(batch).events)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise ModstreamError(f"cannot write {output or 'the output'}: {error.strerror}") from None
    bad_rows.raise_if_any()


def _usual_format(output: Path | None) -> OutputFormat:
    if output:
        return "csv" if output.suffix.lower() == ".csv" else "jsonl"
    return "table" if sys.stdout.isatty() else "jsonl"
