"""Detoxify's `original` model: a teacher in training, and the peer in the quality table."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import orjson
import torch
from rich.progress import track
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from models.errors import ModstreamError
from trainer.fitting import console, has_bfloat16

DETOXIFY = "unitary/toxic-bert"
_BATCH_TOKENS = 2048

Chances = dict[str, float]  # By Jigsaw's names: toxic, obscene, threat, insult, identity_hate.


def detoxify(texts: Sequence[str], model: str = DETOXIFY) -> list[Chances]:
    """It is slow, so scores are kept in the user's cache folder, by a hash of model and text."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "modstream"
    folder.mkdir(parents=True, exist_ok=True)
    keys = {text: sha256(f"{model}\n{text}".encode(errors="replace")).digest() for text in texts}
    with closing(sqlite3.connect(folder / "detoxify.sqlite", timeout=60)) as cache:
        cache.execute("CREATE TABLE IF NOT EXISTS scores (key BLOB PRIMARY KEY, chances BLOB)")
        known = dict(cache.execute("SELECT key, chances FROM scores"))
        if missing := [text for text, key in keys.items() if key not in known]:
            for batch in _score(missing, model):
                rows = {keys[text]: orjson.dumps(chances) for text, chances in batch.items()}
                with cache:
                    cache.executemany("REPLACE INTO scores VALUES (?, ?)", rows.items())
                known |= rows
    return [orjson.loads(known[keys[text]]) for text in texts]


def _score(texts: list[str], name: str) -> Iterator[dict[str, Chances]]:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        tokenizer = AutoTokenizer.from_pretrained(name)
        model = AutoModelForSequenceClassification.from_pretrained(name)
    except OSError as error:
        raise ModstreamError(f"cannot load {name}: {str(error).splitlines()[0]}") from error
    model.to(device, torch.bfloat16 if has_bfloat16(device) else torch.float32).eval()
    sizes = dict(zip(texts, map(len, tokenizer(texts, truncation=True)["input_ids"]), strict=True))
    texts = sorted(texts, key=lambda text: -sizes[text])
    batches = []
    while texts:
        count = _BATCH_TOKENS // sizes[texts[0]]
        batches.append(texts[:count])
        del texts[:count]
    for batch in track(batches, "Detoxify", console=console):
        inputs = tokenizer(batch, truncation=True, padding=True, pad_to_multiple_of=2, return_tensors="pt")
        with torch.inference_mode():
            rows = model(**inputs.to(device)).logits.float().sigmoid().tolist()
        yield {
            text: dict(zip(model.config.id2label.values(), row, strict=True))
            for text, row in zip(batch, rows, strict=True)
        }
