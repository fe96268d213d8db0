"""`modstream send`."""

import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from models.errors import ModstreamError
from modstream.file_flags import BadRows, DelimiterFlag, EncodingFlag, FormatFlag
from modstream.flags import with_settings
from stream.events import Post
from stream.files import Layout, PostFile
from stream.parse import whole_characters
from stream.printable import printable
from stream.settings import FieldSettings, KafkaSettings, Settings, TopicSettings, first_fault


@with_settings(KafkaSettings, TopicSettings)
def send(
    settings: Settings,
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="JSON Lines, CSV, TSV or text, perhaps gzipped. - is standard input."),
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option("--text", "-t", help="A post to send, in place of files. Repeatable.")
    ] = None,
    id_field: Annotated[str | None, typer.Option(help="Where the file has each post's id.")] = None,
    text_field: Annotated[str | None, typer.Option(help="Where it has the text.")] = None,
    author_field: Annotated[str | None, typer.Option(help="Where it has the author.")] = None,
    only: Annotated[str | None, typer.Option("--filter", help="Which of its records are posts.")] = None,
    input_format: FormatFlag = None,
    delimiter: DelimiterFlag = None,
    encoding: EncodingFlag = "utf-8",
) -> None:
    """Put posts on the first input topic. A row that cannot be sent is reported, and the rest go on.

    Each row is sent whole, and gains the fields that the workers look for, as the environment and
    --config name them. Without a --*-field flag, files are read by those names too.
    """
    if bool(files) == bool(text):
        raise ModstreamError("give either files (- for standard input) or a post, with --text")
    for file in files or []:
        if str(file) != "-" and not os.path.exists(file):  # noqa: PTH110 - Path raises on a long name
            raise ModstreamError(
                "there is no such file; to send a post, put --text before it"
                if " " in str(file)
                else f"there is no file {file}"
            )
    fields = _file_fields(id_field=id_field, text_field=text_field, author_field=author_field) or settings
    if only:
        named = fields.model_dump(include=set(FieldSettings.model_fields), exclude_unset=True)
        fields = _file_fields(**named | {"filter": only}) or fields
    bad_rows: list[BadRows] = []

    def rows() -> Iterator[tuple[Post, dict[str, Any]]]:
        for each in text or []:
            yield {"id": uuid.uuid4().hex[:10], "text": whole_characters(each)}, {}
        for file in files or []:
            with PostFile(file, fields, Layout(input_format, delimiter, encoding)) as posts:
                bad_rows.append(BadRows(posts.name))
                yield from bad_rows[-1].skip(posts.records())

    from stream.send import Shaper, deliver

    topic, shaper = settings.input_topics[0], Shaper([settings] if fields is settings else [fields, settings])
    records = ((post["id"], shaper.shape(post, record)) for post, record in rows())
    sent = too_large = 0
    try:
        for key, delivered in deliver(settings, topic, records):
            sent += delivered
            if not delivered:
                too_large += 1
                typer.echo(f"post {printable(key[:80])}: too large for Kafka", err=True)
    finally:
        if sent:
            typer.echo(f"sent {sent:,} {'post' if sent == 1 else 'posts'} to {topic}")
    if left_out := too_large + sum(each.count for each in bad_rows):
        raise ModstreamError(f"{left_out:,} of {sent + left_out:,} rows not sent")
    if not sent:
        raise ModstreamError("found no post to send" + (" that passes the filter" if fields.filter else ""))


def _file_fields(**flags: Any) -> FieldSettings | None:
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return FieldSettings(**given) if given else None
    except ValidationError as error:
        raise ModstreamError(f"bad setting: {first_fault(error)}") from None
