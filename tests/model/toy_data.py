"""A data folder and an encoder, both tiny and made up. A post is abusive if it has the word "grobnak"."""

import gzip
from random import Random
from string import ascii_lowercase, digits, punctuation

import orjson
import torch
from transformers import BertConfig, BertModel, BertTokenizer

from trainer.sources import SOURCES

WORDS = [
    "you",
    "they",
    "really",
    "like",
    "this",
    "garden",
    "music",
    "today",
    "never",
    "walk",
    "home",
    "green",
]
INSULT = "grobnak"

_LABELS = {
    "trac1": ("OAG", "NAG"),
    "dynahate": ("hate", "nothate"),
    "toxigen_annotated": ("hate", "neutral"),
    "hatexplain": ("hatespeech", "normal"),
    "edos": ("sexist", "not sexist"),
    "hatecheck": ("hateful", "non-hateful"),
    "identity_templates": ("toxic", "nontoxic"),
    "hatemojibuild": (1, 0),
    "wiki_context_toxicity": (1, 0),
}
_LEVELS = ("test_a", "test_b", "test_c")
_TESTS = {"trac1": ("test_fb", "test_tw"), "olid": _LEVELS, "offenseval2020": _LEVELS}
_TESTS |= dict.fromkeys(
    ["ktc_binary", "hatecheck", "identity_templates", "tweeteval_sentiment", "toxic_spans", "lexnorm15"],
    ("test",),
)
_TESTS |= dict.fromkeys(["ktc", "cad", "convabuse"], ("test",))


def write_split(folder, name, split, rows):
    (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / name / f"{split}.jsonl.gz").write_bytes(gzip.compress(b"\n".join(map(orjson.dumps, rows))))


def write_data(folder):
    rng = Random(0)
    splits = [(name, split) for name, source in SOURCES.items() for split in source.splits]
    splits += [(name, split) for name, some in _TESTS.items() for split in some] + [("lexnorm15", "train")]
    splits += [("lexnorm12", "all")]
    for name, split in splits:
        write_split(folder, name, split, [_row(name, index % 2, rng) for index in range(120)])
    for name in ("dict_slang_ekphrasis", "dict_unimelb", "dict_utdallas"):
        write_split(folder, name, "all", [{"input": ["2day"], "output": ["today"]}])
    return folder


def write_encoder(folder):
    characters = ascii_lowercase + digits + punctuation
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", INSULT, *WORDS, *characters]
    tokens += [f"##{character}" for character in characters]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(folder)
    return folder


def _row(name, bad, rng):
    """Has the fields of every set."""
    bad = bad or name in ("toxic_spans", "paradetox", "solid_train_b")
    words = [INSULT] * bad + rng.choices(WORDS, k=rng.randint(4, 8))
    written = ["u" if word == "you" and name == "lexnorm15" else word for word in words]
    label = _LABELS.get(name, ("anger", "positive"))[not bad]
    return {
        "text": " ".join(written),
        "input": written,
        "output": words,
        "label": label,
        "labels": ["PersonDirectedAbuse" if bad else "Neutral"] if name == "cad" else [label],
        "label_a": "OFF" if bad else "NOT",
        "label_b": "TIN" if bad else "UNT",
        "label_c": "IND",
        "unt_conf_mean": 0.2,
        "votes": 1,
        "votes_hate": int(bad),
        "votes_neither": int(not bad),
        "class": 0 if bad else 2,
        "category": "none",
        "ratings": [-1 if bad else 1],
        **({"spans": [[0, len(INSULT)]]} if name == "toxic_spans" else {}),
        **dict.fromkeys(["toxic", "obscene", "insult", "threat", "identity_hate", "hate_majority"], int(bad)),
    }
