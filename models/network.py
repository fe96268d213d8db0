"""The joint model. It is written once: training and the GPU run it, and the CPU graphs are exported from it.

subwords + character CNN > shared layer +> thin private layer > edit tagger
                                        +> early heads
                                        +> deep private layers > late heads, span head
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.candidates import BUCKETS, FEATURES
from models.heads import COLUMNS
from models.manifest import Shape

_CHARACTER_WIDTH = 16
_FAR_BELOW = -1e4  # Still finite in half precision.


class Dense(nn.Linear):
    """A product that is stored in int8, and runs in int8 on the CPU."""


class DenseAfterGelu(Dense):
    """Its input has outliers, so in int8 each token takes a scale of its own."""


class Subwords(nn.Embedding):
    """Embeddings that are stored in int8."""


class Attention(Dense):
    """Self-attention over the first `lengths` tokens of each row. The weights make query, key and value."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__(width, 3 * width)
        self.heads = heads

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:  # type: ignore[override]
        parts = torch.unflatten(super().forward(states), -1, (3, self.heads, -1))
        query, key, value = parts.permute(2, 0, 3, 1, 4)
        visible = present(states, lengths)[:, None, None, :]
        return functional.scaled_dot_product_attention(query, key, value, visible).transpose(1, 2).flatten(2)


class Layer(nn.Module):
    """A Transformer layer as in BERT."""

    def __init__(self, width: int, heads: int, feed_forward: int) -> None:
        super().__init__()
        self.attention = Attention(width, heads)
        self.mix = Dense(width, width)
        self.mix_norm = nn.LayerNorm(width, eps=1e-12)
        self.up = Dense(width, feed_forward)
        self.down = DenseAfterGelu(feed_forward, width)
        self.down_norm = nn.LayerNorm(width, eps=1e-12)

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        states = self.mix_norm(states + self.mix(self.attention(states, lengths)))
        result: Tensor = self.down_norm(states + self.down(functional.gelu(self.up(states))))
        return result


class CharacterCNN(nn.Module):
    """Adds nothing at first, so that the pretrained embeddings start undisturbed."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.characters = nn.Embedding(256, _CHARACTER_WIDTH)
        self.filters = nn.Linear(3 * _CHARACTER_WIDTH, shape.filters, bias=False)
        self.projection = Dense(shape.filters, shape.width)
        nn.init.zeros_(self.projection.weight)
        nn.init.zeros_(self.projection.bias)

    def forward(self, characters: Tensor) -> Tensor:
        each = self.characters(characters)
        trigrams = torch.cat([each[:, :, :-2], each[:, :, 1:-1], each[:, :, 2:]], dim=-1)
        projected: Tensor = self.projection(self.filters(trigrams).amax(dim=2))
        return projected


class Heads(nn.Module):
    """Every score, from the mean of a window's tokens and from the strongest sign in any one of them."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.signs = Dense(shape.width, shape.head_width)
        self.hidden = nn.Linear(shape.width + shape.head_width, shape.head_width)
        self.dropout = nn.Dropout(0.1)
        self.out = nn.Linear(shape.head_width, len(COLUMNS))

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        padding = ~present(states, lengths)[:, :, None]
        strongest = (self.signs(states) + padding.to(states.dtype) * _FAR_BELOW).amax(dim=1)
        pooled = self.dropout(torch.cat([mean(states, lengths), strongest], dim=-1))
        logits: Tensor = self.out(functional.gelu(self.hidden(pooled)))
        return logits


class Tagger(nn.Module):
    """A candidate's logit against keeping the word, from the word's context and the candidate's evidence."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.identity = nn.Embedding(BUCKETS, width)
        self.evidence = nn.Linear(FEATURES, width)
        self.hidden = nn.Linear(3 * width, width)
        self.dropout = nn.Dropout(0.3)
        self.out = nn.Linear(width, 1)
        nn.init.normal_(self.identity.weight, std=0.02)

    def forward(self, contexts: Tensor, rows: Tensor) -> Tensor:
        identity = self.identity(rows[:, 0].long())
        evidence = functional.gelu(self.evidence(rows[:, 1:].to(identity.dtype)))
        contexts = self.dropout(contexts)
        joined = torch.cat([evidence, contexts, contexts * identity], dim=-1)
        logits: Tensor = self.out(functional.gelu(self.hidden(joined)))[:, 0]
        return logits


class Network(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.subwords = Subwords(shape.vocabulary, shape.width, sparse=True)
        self.positions = nn.Embedding(shape.positions, shape.width)
        self.spelling = CharacterCNN(shape)
        self.norm = nn.LayerNorm(shape.width, eps=1e-12)
        self.shared = Layer(shape.width, shape.heads, shape.feed_forward)

        self.narrow = Dense(shape.width, shape.thin_width)
        self.thin = Layer(shape.thin_width, 2, 2 * shape.thin_width)
        self.tagger = Tagger(shape.thin_width)

        self.early_heads = Heads(shape)
        self.deep = nn.ModuleList(
            Layer(shape.width, shape.heads, shape.feed_forward) for _ in range(shape.deep_layers)
        )
        self.late_heads = Heads(shape)
        self.span_head = nn.Linear(shape.width, 1)

    def early(self, tokens: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The shared states, the early logits, and each token's context for the tagger."""
        places = torch.arange(tokens.shape[1], device=tokens.device).clamp(max=self.shape.positions - 1)
        embedded = self.subwords(tokens[:, :, 0]) + self.spelling(tokens[:, :, 1:]) + self.positions(places)
        states = self.shared(self.norm(embedded), lengths)
        return states, self.early_heads(states, lengths), self.thin(self.narrow(states), lengths)

    def late(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From the shared states: the deep states, the late logits, and each token's span logit."""
        for layer in self.deep:
            states = layer(states, lengths)
        return states, self.late_heads(states, lengths), self.span_head(states)[:, :, 0]

    def rank(self, contexts: Tensor, rows: Tensor) -> tuple[Tensor]:
        return (self.tagger(contexts, rows),)


def present(states: Tensor, lengths: Tensor) -> Tensor:
    """True for the tokens that are not padding."""
    return torch.arange(states.shape[1], device=states.device) < lengths[:, None]


def mean(states: Tensor, lengths: Tensor) -> Tensor:
    weights = present(states, lengths).to(states.dtype) / lengths[:, None].to(states.dtype)
    return (weights[:, None, :] @ states)[:, 0]
