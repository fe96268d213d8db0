"""A model as a folder: manifest, tokenizer, lexicon, one copy of the weights, and the CPU's graphs."""

import gzip
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import orjson
from tokenizers import Tokenizer

from models.errors import ModstreamError
from models.lexicon import Lexicon
from models.manifest import FORMAT_VERSION, Manifest, Seal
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
_PAPER_RECIPES = ("paper-joint", "paper-two-layer")


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> Bundle:
        """Raises `ModstreamError` unless the bundle is whole, and one that can be served."""
        if recipe := paper_recipe(folder):
            raise ModstreamError(
                f"the model in {folder} is from the {recipe} recipe: `modstream evaluate` takes it, "
                "but only a model from `modstream train serving` can be served"
            )
        return cls(folder, read_manifest(folder, Manifest, _HASHED))

    @classmethod
    def seal(cls, folder: Path, manifest: Manifest) -> Bundle:
        """Write the manifest, which makes a bundle of the files that are already in `folder`."""
        return cls(folder, write_manifest(folder, manifest, _HASHED))

    @property
    def version(self) -> str:
        return version_of(self.folder, self.manifest)

    def vocabulary(self) -> Vocabulary:
        lexicon = Lexicon.model_validate_json(gzip.decompress((self.folder / LEXICON).read_bytes()))
        return Vocabulary(Tokenizer.from_file(str(self.folder / TOKENIZER)), lexicon)


def save_vocabulary(vocabulary: Vocabulary, folder: Path) -> None:
    vocabulary.tokenizer.save(str(folder / TOKENIZER), pretty=False)
    (folder / LEXICON).write_bytes(gzip.compress(vocabulary.lexicon.model_dump_json().encode(), mtime=0))


def paper_recipe(folder: Path) -> str | None:
    """The recipe of a paper's bundle, and None for any other folder."""
    try:
        recipe = Seal.model_validate_json((folder / MANIFEST).read_bytes()).recipe
    except OSError, ValueError:
        return None
    return recipe if recipe in _PAPER_RECIPES else None


def read_manifest[Sealed: Seal](folder: Path, kind: type[Sealed], files: Sequence[str]) -> Sealed:
    """Raises `ModstreamError` unless each of `files` is there and has the hash that the manifest gives."""
    try:
        fields = orjson.loads((folder / MANIFEST).read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise ModstreamError(f"the model in {folder} needs a newer modstream")
        manifest = kind.model_validate(fields)
        changed = [name for name in files if manifest.hashes.get(name) != _sha256(folder / name)]
    except OSError as error:
        raise ModstreamError(f"cannot read the model bundle: {error.filename}: {error.strerror}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise ModstreamError(f"the model bundle in {folder} is damaged: {MANIFEST} is not valid") from error
    if changed:
        raise ModstreamError(f"the model bundle in {folder} is damaged: {changed[0]} does not match its hash")
    return manifest


def write_manifest[Sealed: Seal](folder: Path, manifest: Sealed, files: Sequence[str]) -> Sealed:
    sealed = manifest.model_copy(update={"hashes": {name: _sha256(folder / name) for name in files}})
    (folder / MANIFEST).write_text(sealed.model_dump_json(indent=1) + "\n")
    return sealed


def version_of(folder: Path, manifest: Seal) -> str:
    """Changes with anything in the bundle."""
    return f"{manifest.recipe}-{_sha256(folder / MANIFEST)[:12]}"


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
