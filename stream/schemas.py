"""The JSON Schemas of what travels on the topics. `python -m stream.schemas docs/schemas` writes them."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from stream.events import Event, IncomingPost
from stream.feedback import Feedback

PUBLISHED = {"post": IncomingPost, "event": Event, "feedback": Feedback}


class _Untitled(GenerateJsonSchema):
    """A field's title would only repeat its name."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def definitions(kinds: Iterable[type], reference: str) -> dict[str, Any]:
    """The schemas of `kinds` and of all that they hold, by name. `reference` goes before a name in a $ref."""
    _, schema = TypeAdapter.json_schemas(
        [(kind, "validation", TypeAdapter(kind)) for kind in kinds],
        ref_template=reference + "{model}",
        schema_generator=_Untitled,
    )
    named: dict[str, Any] = schema["$defs"]
    return named


def schema_files() -> dict[str, str]:
    files = {}
    for name, kind in PUBLISHED.items():
        schema = {"$schema": _Untitled.schema_dialect} | TypeAdapter(kind).json_schema(
            schema_generator=_Untitled
        )
        files[f"{name}.json"] = json.dumps(schema, indent=2) + "\n"
    return files


if __name__ == "__main__":
    for name, text in schema_files().items():
        (Path(sys.argv[1]) / name).write_text(text)
