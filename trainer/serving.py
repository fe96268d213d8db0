"""The recipe of the model that serves."""

from collections.abc import Iterable
from hashlib import sha256
from itertools import chain
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch
from safetensors.torch import save
from tokenizers import Tokenizer
from torch import nn

from models.bundle import MANIFEST, Bundle
from models.errors import ModstreamError
from models.network import Network
from models.words import Vocabulary
from trainer import lexnorm
from trainer.calibrating import calibrate
from trainer.corpus import Corpus
from trainer.disguises import disguised
from trainer.example import Example
from trainer.export import export
from trainer.fitting import console, fit
from trainer.lessons import Lesson, collate, group, to_lesson
from trainer.losses import Objective
from trainer.material import LEXNORM, SHARES, Material, cycle, draw, gather
from trainer.narrowing import narrow
from trainer.pretrained import start_from
from trainer.teaching import distil_detoxify, spread_aggression
from trainer.word_counts import learn_lexicon

CHECKPOINT = "checkpoint.pt"
UNQUANTIZED = "unquantized.safetensors"  # Left beside the bundle, of which it is no part.
_MOST_EPOCHS = 4
_RANGE_POSTS = 400  # From which the int8 ranges are taken.
_NARROWING_POSTS = 1000
_DEV_POSTS = 50  # For each unit of a set's share.
_BATCH_TOKENS = 1920
_FOLDS = 5
_LEXNORM_SHARE, _PAIRS_SHARE = 0.07, 0.06  # Normalization posts for each classified one.
_WARM_START = 0.25  # The part of normalization's batches that comes before any other.
_PRETRAINED_RATE, _SUBWORD_RATE, _NEW_RATE = 1.2e-4, 3e-4, 1e-3


class Recipe(NamedTuple):
    encoder: str  # A pretrained BERT's name or folder, or a bundle's folder.
    posts: int
    feed_forward: int
    teacher: str | None
    normalizes: bool = True  # False only to measure what joint training gives.


def train(corpus: Corpus, out: Path, recipe: Recipe) -> Bundle:
    """Fit, export and calibrate. A run that was stopped goes on from the checkpoint in `out`."""
    if (out / MANIFEST).exists() and not (out / CHECKPOINT).exists():
        raise ModstreamError(f"{out} holds a bundle already; give --out another folder")
    console.log("Reading the data")
    material = gather(corpus)
    posts = min(recipe.posts, sum(map(len, material.train.values())) * _MOST_EPOCHS)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    out.mkdir(parents=True, exist_ok=True)
    network, vocabulary = fit_network(
        corpus, material, recipe._replace(posts=posts), out / CHECKPOINT, device
    )
    bundle = finish(network, vocabulary, material, out)
    (out / UNQUANTIZED).write_bytes(save(network.state_dict()))  # `save_file` lets only its owner read.
    (out / CHECKPOINT).unlink()
    return bundle


def finish(network: Network, vocabulary: Vocabulary, material: Material, out: Path) -> Bundle:
    console.log("Exporting and calibrating")
    rng = Random(0)
    samples = _lessons(draw(material.train, _RANGE_POSTS, vocabulary.lexicon, rng), vocabulary, rng)
    dev = {
        name: _lessons(
            rng.sample(examples, min(len(examples), int(_DEV_POSTS * SHARES[name]))), vocabulary, rng
        )
        for name, examples in material.dev.items()
        if name in SHARES
    }
    return calibrate(export(network, vocabulary, samples, "serving", out), vocabulary, dev)


def fit_network(
    corpus: Corpus, material: Material, recipe: Recipe, checkpoint: Path, device: torch.device
) -> tuple[Network, Vocabulary]:
    torch.manual_seed(0)
    rng = Random(0)
    network, tokenizer, pretrained = start_from(recipe.encoder)
    console.log("Counting words")
    vocabulary, normalizing = _learn_normalization(corpus, material, tokenizer, recipe.posts, rng)
    taught = {name: list(examples) for name, examples in material.train.items()}
    spread_aggression(taught)
    if recipe.teacher:
        distil_detoxify(taught, recipe.teacher)
    console.log(f"Reading {recipe.posts:,} posts")
    classifying = _lessons(draw(taught, recipe.posts, vocabulary.lexicon, rng), vocabulary, rng)
    samples = group(classifying[:: len(classifying) // _NARROWING_POSTS + 1], _BATCH_TOKENS, rng)
    cpu = torch.device("cpu")
    network = narrow(network, recipe.feed_forward, (collate(some, vocabulary, cpu) for some in samples))
    if not recipe.normalizes:
        normalizing = []
        nn.init.constant_(network.tagger.out.bias, -100)  # It never edits.

    turns = group(normalizing, _BATCH_TOKENS, rng)
    warm = int(_WARM_START * len(turns))
    mixed = turns[warm:] + group(classifying, _BATCH_TOKENS, rng)
    steps = turns[:warm] + rng.sample(mixed, len(mixed))

    plan = sha256(network.shape.model_dump_json().encode())
    for step in steps:
        plan.update(b"".join(word.tokens for word in step[0].words))
    objective = Objective(network, recipe.normalizes).to(device)
    optimizers = _optimizers(objective, pretrained)
    fit(
        objective,
        optimizers,
        steps,
        lambda step: collate(step, vocabulary, device),
        checkpoint,
        plan.hexdigest(),
    )
    return network.cpu(), vocabulary


def _learn_normalization(
    corpus: Corpus, material: Material, tokenizer: Tokenizer, posts: int, rng: Random
) -> tuple[Vocabulary, list[Lesson]]:
    """The vocabulary, and the lessons of the normalization task."""
    everything = list(chain.from_iterable(material.train.values()))
    corrected = material.train[LEXNORM]
    dictionary = lexnorm.read_dictionaries(corpus)
    lexicon = learn_lexicon(everything, *lexnorm.learn_rewrites(corrected, dictionary), tokenizer.get_vocab())
    vocabulary = Vocabulary(tokenizer, lexicon)

    pairs = [
        disguised(example, lexicon, rng)
        for example in cycle(everything, int(_PAIRS_SHARE * posts), rng)
        if example.labels
    ]
    lessons = [
        lesson._replace(targets=Example("").targets(), marks=None)
        for lesson in _lessons(pairs, vocabulary, rng)
    ]
    # A post is read with a table learned from the other folds: its own counts would give the answer away.
    for fold in range(_FOLDS):
        others = [example for index, example in enumerate(corrected) if index % _FOLDS != fold]
        rewrites, kept = lexnorm.learn_rewrites(others, dictionary)
        blind = Vocabulary(tokenizer, lexicon.model_copy(update={"rewrites": rewrites, "kept": kept}))
        lessons += _lessons(
            cycle(corrected[fold::_FOLDS], int(_LEXNORM_SHARE * posts / _FOLDS), rng), blind, rng
        )
    return vocabulary, lessons


def _lessons(examples: Iterable[Example], vocabulary: Vocabulary, rng: Random) -> list[Lesson]:
    return [lesson for example in examples if (lesson := to_lesson(example, vocabulary, rng))]


def _optimizers(objective: Objective, pretrained: set[str]) -> list[torch.optim.Optimizer]:
    weights = {name.removeprefix("network."): weight for name, weight in objective.named_parameters()}
    subwords = weights.pop("subwords.weight")
    groups = [
        {
            "params": [weight for name, weight in weights.items() if name in pretrained],
            "lr": _PRETRAINED_RATE,
        },
        {"params": [weight for name, weight in weights.items() if name not in pretrained], "lr": _NEW_RATE},
    ]
    return [
        torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True),
        torch.optim.SparseAdam([subwords], _SUBWORD_RATE),
    ]
