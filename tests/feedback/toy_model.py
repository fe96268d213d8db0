"""A tiny real model that reads whole words, flags "grobnak" and writes "you" for "u"."""

from random import Random

import torch
from tokenizers import Tokenizer, normalizers, pre_tokenizers
from tokenizers.models import WordLevel

from models.bundle import Bundle
from models.heads import COLUMNS
from models.lexicon import Lexicon
from models.manifest import Calibration, Scaling, Shape
from models.network import Network
from models.words import Vocabulary
from tests.model.toy_data import INSULT, WORDS
from trainer.example import Example
from trainer.export import export
from trainer.feedback.replay import made_up_posts
from trainer.fitting import fit
from trainer.lessons import collate, group, to_lesson
from trainer.losses import Objective

UNTAUGHT = ["zorvath", "quimple", "muslim"]  # It has tokens for these, and has seen them only as harmless.


def write_model(folder):
    torch.manual_seed(0)
    rng = Random(0)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "u", INSULT, *WORDS, *UNTAUGHT]
    tokenizer = Tokenizer(WordLevel({token: number for number, token in enumerate(tokens)}, "[UNK]"))
    tokenizer.add_special_tokens(tokens[:4])
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    known = [*WORDS, INSULT]
    lexicon = Lexicon(
        counts=dict.fromkeys(known, 1000) | {"quimple": 50},
        abuse={INSULT: 1},
        standard=known,
        rewrites={"u": [("you", 50, 0)]},
        kept={},
    )
    vocabulary = Vocabulary(tokenizer, lexicon)
    english = made_up_posts(lexicon, rng)
    lessons = [to_lesson(_example(number, english, rng), vocabulary, rng) for number in range(3000)]

    sizes = {"width": 32, "heads": 2, "feed_forward": 32, "deep_layers": 1, "thin_width": 8, "filters": 8}
    network = Network(Shape(vocabulary=len(tokens), head_width=32, **sizes))
    for embedding in (network.subwords, network.positions):
        torch.nn.init.normal_(embedding.weight, std=0.01)
    # Else it would learn its one insult by spelling, and have no notion of abuse for another word to take.
    network.spelling.requires_grad_(False)
    objective = Objective(network)
    dense = [weight for weight in objective.parameters() if weight is not network.subwords.weight]
    steps = group(lessons, 600, rng)
    optimizers = [torch.optim.Adam(dense, 3e-3), torch.optim.SparseAdam([network.subwords.weight], 2e-3)]
    fit(objective, optimizers, steps, lambda step: collate(step, vocabulary, "cpu"))

    bundle = export(network, vocabulary, lessons[:200], "toy", folder)
    scaling = Scaling(scale=[0.9] * len(COLUMNS), offset=[-0.2] * len(COLUMNS))
    calibration = Calibration(early=scaling, late=scaling, exit_below=0.3)
    return Bundle.seal(folder, bundle.manifest.model_copy(update={"calibration": calibration}))


def _example(number, english, rng):
    words = rng.choices([*WORDS * 4, *UNTAUGHT], k=rng.randint(1, 9)) if number % 3 else next(english).split()
    is_abusive = number % 4 == 0
    words.insert(rng.randint(0, len(words)), INSULT if is_abusive else "")
    chance = 0.97 if is_abusive else 0.03
    labels = dict.fromkeys(COLUMNS[:7], chance) | {"aggression": "overt" if is_abusive else "none"}
    text = " ".join(filter(None, words))
    if number % 5:
        return Example(text, labels, all_edits=True)
    return Example(f"u {text}", labels, edits=[{"start": 0, "end": 1, "to": "you"}], all_edits=True)
