"""Train a paper's model, and keep it as a bundle."""

import shutil
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save

from models.bundle import MANIFEST, WEIGHTS, read_manifest, version_of, write_manifest
from models.errors import ModstreamError
from models.manifest import Seal
from trainer.corpus import Corpus
from trainer.papers import pairs
from trainer.papers.joint import JointModel
from trainer.papers.model import Model, Vocabulary
from trainer.papers.options import Options, TwoLayerOptions
from trainer.papers.stages import Record
from trainer.papers.tasks import examples, share_of
from trainer.papers.two_layer import TwoLayerModel

_VOCABULARY = "vocabulary.json"
_HASHED = (WEIGHTS, _VOCABULARY)
_RAREST_READ = 2  # Rarer words share one random vector.


class PaperManifest(Seal):
    options: Options
    classes: tuple[str, ...]
    stages: list[Record]
    feature_cpu_seconds: float
    limit: int | None = None  # Of a try: the rows that it read of each split.


class PaperBundle(NamedTuple):
    version: str
    manifest: PaperManifest
    model: Model


def train(options: Options, corpus: Corpus, out: Path, cache: Path | None = None) -> str:
    """Returns the bundle's version. A run that was stopped goes on.

    `cache` keeps BERT's features and the finished stages, for other runs to use. Without it they stay in
    `out` until the bundle is written.
    """
    if (out / MANIFEST).exists():
        raise ModstreamError(f"{out} holds a bundle already; give --out another folder")
    if Path(options.encoder).is_dir():
        options = options.model_copy(update={"encoder": str(Path(options.encoder).resolve())})
    posts, dev = examples(corpus, options.task)
    if options.training_share < 1:
        posts = share_of(posts, options.training_share, options.seed)
    make_folder(out)
    work, device = make_folder(cache or out / "unfinished"), _device("auto")

    model: Model
    if isinstance(options, TwoLayerOptions):
        model = two_layer = TwoLayerModel(options, work, device)
        stages = list(two_layer.fit(posts, dev, work))
    else:
        words = [pairs.split(post.text) for post in posts]
        paired, held = ([], []) if options.normalization == "none" else pairs.gather(corpus, options, words)
        vocabulary = Vocabulary(written=pairs.writable(paired))
        if options.vectors == "random":
            seen = {*words, *(pair.words for pair in paired)}
            vocabulary.read = pairs.frequent((word for post in seen for word in post), _RAREST_READ)
        model = joint = JointModel(options, vocabulary, work, device)
        stages = list(joint.fit(posts, dev, paired, held, work))

    (out / WEIGHTS).write_bytes(save(model.networks.cpu().state_dict()))
    (out / _VOCABULARY).write_text(model.vocabulary.model_dump_json(), encoding="utf-8")
    manifest = PaperManifest(
        recipe=options.recipe,
        options=options,
        classes=model.task.classes,
        stages=stages,
        feature_cpu_seconds=model.features.cpu_seconds if model.features else 0,
        limit=corpus.limit,
    )
    write_manifest(out, manifest, _HASHED)
    if not cache:
        shutil.rmtree(work)
    return version_of(out, manifest)


def load(folder: Path, device: str = "auto", cache: Path | None = None) -> PaperBundle:
    """The frozen BERT is not in the bundle: it is loaded by the name that the manifest gives."""
    manifest = read_manifest(folder, PaperManifest, _HASHED)
    model: Model
    if isinstance(manifest.options, TwoLayerOptions):
        model = TwoLayerModel(manifest.options, cache, _device(device))
    else:
        vocabulary = Vocabulary.model_validate_json((folder / _VOCABULARY).read_bytes())
        model = JointModel(manifest.options, vocabulary, cache, _device(device))
    try:
        model.networks.load_state_dict(load_file(folder / WEIGHTS))
    except RuntimeError as error:
        raise ModstreamError(f"the weights in {folder} do not fit {manifest.options.encoder}") from error
    return PaperBundle(version_of(folder, manifest), manifest, model)


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ModstreamError(f"cannot make the folder {error.filename}: {error.strerror}") from None
    return folder


def _device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise ModstreamError("the device is set to cuda, but torch finds no GPU")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
