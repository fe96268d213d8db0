"""A frozen BERT's vectors for posts, computed once and kept in SQLite."""

import sqlite3
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import orjson
import torch
from rich.progress import track
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from models.errors import ModstreamError
from trainer.fitting import console, has_bfloat16

Words = tuple[str, ...]

_FILE = "features-1.sqlite"
_BATCH_TOKENS = 1024


class View(NamedTuple):
    """What a recipe takes from BERT."""

    name: str
    tokens: int  # A longer post is cut.
    skipped_layers: int  # At the top.
    # From each layer's states for a post, the word that each token is part of, and the count of words.
    vectors: Callable[[Sequence[Tensor], Sequence[int | None], int], Tensor]


class Features:
    """Without a `cache` folder, the vectors last only as long as this does."""

    def __init__(self, encoder: str, view: View, cache: Path | None, device: torch.device) -> None:
        self._encoder, self._view, self.device = encoder, view, device
        with self._loading():
            self.width: int = AutoConfig.from_pretrained(encoder).hidden_size
        self._store = sqlite3.connect(cache / _FILE if cache else "", timeout=60)
        weakref.finalize(self, self._store.close)
        self._store.execute(
            "CREATE TABLE IF NOT EXISTS posts (key BLOB UNIQUE, cpu_seconds REAL, vectors BLOB)"
        )
        self._costs: dict[Words, float] = {}

    @property
    def cpu_seconds(self) -> float:
        """What the posts prepared so far took to compute, whether in this run or in an earlier one."""
        return sum(self._costs.values())

    def prepare(self, posts: Sequence[Words]) -> list[int]:
        """Compute what is missing. Returns how many vectors each post has."""
        self._compute(self._missing(dict.fromkeys(posts)))
        counts = []
        for post in posts:
            size, self._costs[post] = self._find("length(vectors), cpu_seconds", post)
            counts.append(size // (self.width * torch.bfloat16.itemsize))
        return counts

    def stacked(self, posts: Sequence[Words]) -> Tensor:
        """Of prepared posts that have as many vectors as one another."""
        stored = bytearray().join(self._find("vectors", post)[0] for post in posts)
        vectors = torch.frombuffer(stored, dtype=torch.bfloat16).view(len(posts), -1, self.width)
        return vectors.to(self.device, non_blocking=True).float()

    def _missing(self, posts: Iterable[Words]) -> list[Words]:
        return [post for post in posts if not self._find("1", post)]

    def _key(self, post: Words) -> bytes:
        return sha256(orjson.dumps([self._encoder, self._view.name, post])).digest()

    def _find(self, columns: str, post: Words) -> Any:
        return self._store.execute(f"SELECT {columns} FROM posts WHERE key = ?", [self._key(post)]).fetchone()

    @torch.no_grad()
    def _compute(self, posts: list[Words]) -> None:
        if not posts:
            return
        tokenizer, bert = self._model
        longest = min(self._view.tokens, bert.config.max_position_embeddings)
        options = {"is_split_into_words": True, "truncation": True, "max_length": longest}
        lengths = map(len, tokenizer(list(map(list, posts)), **options)["input_ids"])
        batches: list[list[Words]] = [[]]
        for length, post in sorted(zip(lengths, posts, strict=True)):
            if length * len(batches[-1]) >= _BATCH_TOKENS:
                batches.append([])
            batches[-1].append(post)
        Random().shuffle(batches)  # Processes that need the same posts then share the work.

        title = f"Reading {len(posts):,} posts with BERT"
        for batch in track(batches, title, console=console, transient=True, disable=not console.is_terminal):
            if not self._missing(batch):
                continue
            started = time.process_time()
            tokens = tokenizer(list(map(list, batch)), padding=True, return_tensors="pt", **options)
            layers = bert(**tokens.to(self.device), output_hidden_states=True).hidden_states
            seconds = (time.process_time() - started) / len(batch)
            with self._store:
                for index, post in enumerate(batch):
                    count = int(tokens["attention_mask"][index].sum())
                    states = [layer[index, :count] for layer in layers]
                    vectors = self._view.vectors(states, tokens.word_ids(index)[:count], len(post))
                    stored = vectors.to("cpu", torch.bfloat16).view(torch.uint8).numpy().tobytes()
                    self._store.execute(
                        "INSERT OR IGNORE INTO posts VALUES (?, ?, ?)", [self._key(post), seconds, stored]
                    )

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        precision = torch.bfloat16 if has_bfloat16(self.device) else torch.float32
        with self._loading():
            tokenizer = AutoTokenizer.from_pretrained(self._encoder)
            bert = AutoModel.from_pretrained(self._encoder, dtype=precision, use_safetensors=True)
        del bert.encoder.layer[len(bert.encoder.layer) - self._view.skipped_layers :]
        return tokenizer, bert.to(self.device)

    @contextmanager
    def _loading(self) -> Iterator[None]:
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        try:
            yield
        except (OSError, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise ModstreamError(f"cannot load the encoder {self._encoder}: {reason}") from error
