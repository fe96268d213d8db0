"""A model as a folder: manifest, tokenizer, lexicon, one copy of the weights, and the CPU's graphs."""

import gzip
import hashlib
from dataclasses import dataclass
from pathlib import Path

import orjson
from tokenizers import Tokenizer

from models.errors import ModstreamError
from models.lexicon import Lexicon
from models.manifest import FORMAT_VERSION, Manifest
from models.words import Vocabulary

SHIPPED = Path(__file__).parent / "shipped"
MANIFEST, TOKENIZER, LEXICON, WEIGHTS = (
    "manifest.json",
    "tokenizer.json",
    "lexicon.json.gz",
    "weights.safetensors",
)
GRAPHS = {stage: f"{stage}.onnx" for stage in ("early", "late", "rank")}
_HASHED = (TOKENIZER, LEXICON, WEIGHTS, *GRAPHS.values())


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        """Raises `ModstreamError` unless every file is there and has the hash that the manifest gives."""
        try:
            fields = orjson.loads((folder / MANIFEST).read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise ModstreamError(f"the model in {folder} needs a newer modstream")
            manifest = Manifest.model_validate(fields)
            changed = [
                name for name, digest in _hashes(folder).items() if manifest.hashes.get(name) != digest
            ]
        except OSError as error:
            raise ModstreamError(
                f"cannot read the model bundle: {error.filename}: {error.strerror}"
            ) from error
        except (KeyError, TypeError, ValueError) as error:
            raise ModstreamError(
                f"the model bundle in {folder} is damaged: {MANIFEST} is not valid"
            ) from error
        if changed:
            raise ModstreamError(
                f"the model bundle in {folder} is damaged: {changed[0]} does not match its hash"
            )
        return cls(folder, manifest)

    @classmethod
    def seal(cls, folder: Path, manifest: Manifest) -> "Bundle":
        """Write the manifest, which makes a bundle of the files that are already in `folder`."""
        sealed = manifest.model_copy(update={"hashes": _hashes(folder)})
        (folder / MANIFEST).write_text(sealed.model_dump_json(indent=1) + "\n")
        return cls(folder, sealed)

    @property
    def version(self) -> str:
        """Changes with anything in the bundle."""
        return f"{self.manifest.recipe}-{_sha256(self.folder / MANIFEST)[:12]}"

    def vocabulary(self) -> Vocabulary:
        lexicon = Lexicon.model_validate_json(gzip.decompress((self.folder / LEXICON).read_bytes()))
        return Vocabulary(Tokenizer.from_file(str(self.folder / TOKENIZER)), lexicon)


def save_vocabulary(vocabulary: Vocabulary, folder: Path) -> None:
    vocabulary.tokenizer.save(str(folder / TOKENIZER), pretty=False)
    (folder / LEXICON).write_bytes(gzip.compress(vocabulary.lexicon.model_dump_json().encode(), mtime=0))


def _hashes(folder: Path) -> dict[str, str]:
    return {name: _sha256(folder / name) for name in _HASHED}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
