"""The peer, Detoxify's `original` model: as it ships, and tuned with the recipe of our own CPU engine."""

import os
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import nn
from torch.export import Dim
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from models.onnx_engine import onnxruntime
from trainer.detoxify import DETOXIFY
from trainer.pretrained import start_from
from trainer.quantizing import quantize

BATCH_POSTS = 32
BATCH_TOKENS = 256  # From 192 to 512 it is as fast, and 1,024 is slower.
# The number goes up when the graph changes.
EXPORT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "modstream/detoxify-int8-1.onnx"


class AsItShips:
    """The steps of Detoxify's `predict`, on one thread."""

    def __init__(self):
        torch.set_num_threads(1)
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        self.tokenizer = AutoTokenizer.from_pretrained(DETOXIFY)
        self.model = AutoModelForSequenceClassification.from_pretrained(DETOXIFY).eval()

    @torch.no_grad()
    def predict(self, texts):
        """A row of chances for each text."""
        rows = []
        for start in range(0, len(texts), BATCH_POSTS):
            some = texts[start : start + BATCH_POSTS]
            inputs = self.tokenizer(some, return_tensors="pt", truncation=True, padding=True)
            rows.append(self.model(**inputs).logits.sigmoid().numpy())
        return np.concatenate(rows)


class Tuned:
    """Static int8 on ONNX Runtime, in batches sorted by length, on one thread."""

    def __init__(self, shipped, samples):
        """The first one on a machine writes `EXPORT`, with int8 ranges that fit the texts in `samples`."""
        self._tokenizer = Tokenizer.from_str(shipped.tokenizer.backend_tokenizer.to_str())
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(shipped.model.config.max_position_embeddings)
        if not EXPORT.exists():
            _export(_Bert(shipped.model), self._batches(samples))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(
            EXPORT, options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
        )

    def predict(self, texts):
        chances = np.empty((len(texts), 6), np.float32)
        for rows, tokens, lengths in self._batches(texts):
            chances[rows] = self._session.run(None, {"tokens": tokens, "lengths": lengths})[0]
        return chances

    def _batches(self, texts):
        ids = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(texts)]
        order = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
        while order:
            width = len(ids[order[0]])
            count = max(1, BATCH_TOKENS // width)
            rows, order = order[:count], order[count:]
            tokens = np.array([ids[row] + [0] * (width - len(ids[row])) for row in rows], np.int32)
            yield rows, tokens, np.array([len(ids[row]) for row in rows], np.int32)


class _Bert(nn.Module):
    """Detoxify's weights in our layers, with the two stages that `quantize` runs."""

    def __init__(self, model):
        super().__init__()
        network, embeddings = start_from(DETOXIFY)[0], model.bert.embeddings
        self.subwords, self.norm = network.subwords, network.norm
        positions = embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0]
        self.positions = nn.Embedding.from_pretrained(positions.detach())
        self.layers = nn.ModuleList([network.shared, *network.deep])
        self.head = nn.Sequential(model.bert.pooler.dense, nn.Tanh(), model.classifier, nn.Sigmoid())

    def early(self, tokens, lengths):
        states = self.norm(self.subwords(tokens) + self.positions(torch.arange(tokens.shape[1])))
        for layer in self.layers[:-1]:
            states = layer(states, lengths)
        return (states,)

    def late(self, states, lengths):
        """Only the first token is classified, so the last layer goes on with that one alone."""
        last = self.layers[-1]
        first = last.mix_norm(states[:, :1] + last.mix(last.attention(states, lengths)[:, :1]))
        return self.head(last.down_norm(first + last.down(nn.functional.gelu(last.up(first))))[:, 0])

    def forward(self, tokens, lengths):
        return self.late(self.early(tokens, lengths)[0], lengths)


def _export(bert, batches):
    samples = [SimpleNamespace(tokens=torch.tensor(t), lengths=torch.tensor(n)) for _, t, n in batches]
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            quantize(bert, samples),
            (torch.zeros(2, 5, dtype=torch.int32), torch.tensor([5, 3], dtype=torch.int32)),
            input_names=["tokens", "lengths"],
            dynamic_shapes=[{0: Dim.DYNAMIC, 1: Dim.DYNAMIC}, {0: Dim.DYNAMIC}],
            opset_version=21,
            optimize=False,
            verbose=False,
        )
    EXPORT.parent.mkdir(parents=True, exist_ok=True)
    unfinished = EXPORT.with_suffix(".part")
    unfinished.write_bytes(program.model_proto.SerializeToString())
    unfinished.rename(EXPORT)
