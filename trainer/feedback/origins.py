"""What each bundle learned from, for erasure and for what follows a rollback."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ValidationError

from models.errors import ModstreamError
from stream.store import Missing, Store

_FOLDER = "feedback/origins"
_DIGITS = 16


class Origin(BaseModel):
    schema_version: Literal[1] = 1
    # Verdicts stored after `since`, up to `until`, were new to this model: the one before had not seen them.
    since: float
    until: float
    digest: str  # Of the base model and all the verdicts.
    subjects: set[str]  # See `shortened`.

    def learned_from(self, hashes: Iterable[str]) -> bool:
        return not self.subjects.isdisjoint(shortened(hashes))


def shortened(hashes: Iterable[str]) -> set[str]:
    """The starts of the hashes of posts, authors and moderators."""
    return {each[:_DIGITS] for each in hashes}


def write_origin(files: Store, version: str, origin: Origin) -> None:
    files.write(f"{_FOLDER}/{version}.json", origin.model_dump_json().encode(), private=True)


def read_origin(files: Store, version: str | None) -> Origin | None:
    """None for a model that the trainer did not make."""
    try:
        return Origin.model_validate_json(files.read(f"{_FOLDER}/{version}.json")) if version else None
    except Missing:
        return None
    except ValidationError:
        raise ModstreamError(f"{_FOLDER}/{version}.json is damaged, or needs a newer modstream") from None


def learned_from(files: Store, subject_hash: str) -> list[str]:
    versions = [name.removesuffix(".json") for name in files.names(_FOLDER)]
    return [v for v in versions if (origin := read_origin(files, v)) and origin.learned_from([subject_hash])]
