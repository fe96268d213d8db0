"""Start the network from a pretrained BERT: the shared layer from its first, the deep ones from the rest."""

from pathlib import Path

import torch
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from models.bundle import MANIFEST, WEIGHTS, Bundle
from models.errors import ModstreamError
from models.manifest import Shape
from models.network import Network
from models.torch_engine import load_network

_BERTS_PARTS = ("subwords.", "positions.", "norm.", "shared.", "deep.")
_LAYER_PARTS = {
    "mix": "attention.output.dense",
    "mix_norm": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "down_norm": "output.LayerNorm",
}


def start_from(encoder: str) -> tuple[Network, Tokenizer, set[str]]:
    """`encoder` is a model's name or folder, or a bundle. Also returns the names of BERT's parameters."""
    if (Path(encoder) / MANIFEST).exists():
        bundle = Bundle.open(Path(encoder))
        network = load_network(bundle.folder / WEIGHTS, bundle.manifest.shape).requires_grad_()
        tokenizer = bundle.vocabulary().tokenizer
    else:
        network, tokenizer = _from_bert(encoder)
    return network, tokenizer, {name for name in network.state_dict() if name.startswith(_BERTS_PARTS)}


def _from_bert(encoder: str) -> tuple[Network, Tokenizer]:
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        bert = AutoModel.from_pretrained(encoder)
        tokenizer = Tokenizer.from_str(AutoTokenizer.from_pretrained(encoder).backend_tokenizer.to_str())
    except OSError as error:
        raise ModstreamError(f"cannot load the encoder {encoder}: {str(error).splitlines()[0]}") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    config, theirs = bert.config, bert.state_dict()
    shape = Shape(
        vocabulary=config.vocab_size,
        width=config.hidden_size,
        heads=config.num_attention_heads,
        feed_forward=config.intermediate_size,
        deep_layers=config.num_hidden_layers - 1,
    )
    positions = theirs["embeddings.position_embeddings.weight"][: shape.positions]
    ours = {
        "subwords.weight": theirs["embeddings.word_embeddings.weight"],
        "positions.weight": positions + theirs["embeddings.token_type_embeddings.weight"][0],
    }
    for kind in ("weight", "bias"):
        ours[f"norm.{kind}"] = theirs[f"embeddings.LayerNorm.{kind}"]
        for depth, name in enumerate(["shared", *(f"deep.{index}" for index in range(shape.deep_layers))]):
            layer = f"encoder.layer.{depth}"
            parts = [theirs[f"{layer}.attention.self.{part}.{kind}"] for part in ("query", "key", "value")]
            ours[f"{name}.attention.{kind}"] = torch.cat(parts)
            ours |= {
                f"{name}.{part}.{kind}": theirs[f"{layer}.{old}.{kind}"] for part, old in _LAYER_PARTS.items()
            }
    network = Network(shape)
    network.load_state_dict(ours, strict=False)
    return network, tokenizer
