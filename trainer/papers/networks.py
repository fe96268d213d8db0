"""Wu et al.'s network, and the baselines that they compare it with. No batch holds padding."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.models.pegasus.configuration_pegasus import PegasusConfig
from transformers.models.pegasus.modeling_pegasus import PegasusDecoder, PegasusSinusoidalPositionalEmbedding

from trainer.papers.model import Vocabulary
from trainer.papers.options import JointOptions
from trainer.papers.recurrent import BiLstm

CLASSIFY, NORMALIZE = JOBS = ("classify", "normalize")
PAD, START, END = range(3)  # The decoder's first symbols. The unknown word and its own words follow.
POSITIONS = 128
LETTERS = 16  # Bytes of a word that the character CNN reads.
RANDOM_WIDTH = 300
_HEADS, _FEED_FORWARD, _LETTER_WIDTH, _FILTERS = 5, 3.2, 16, 64
_SHARED_LAYERS, _PRIVATE_LAYERS, _DECODER_LAYERS = 2, {CLASSIFY: 2, NORMALIZE: 3}, 3
_INNER_DROPOUT = 0.25  # A Transformer's share of `dropout`. Of the paper's 0.4, that is Vaswani et al.'s 0.1.
_MEMORY_POSITIONS = 2  # Their weight in what the decoder attends to.


class Inputs(NamedTuple):
    words: Tensor  # BERT's vectors, or places in the table of random ones.
    letters: Tensor


class Embedding(nn.Module):
    """A word's vector, its characters' and its position's, joined and brought to the encoders' width.

    The position is then added once more: among BERT's many features it is too faint to align words by.
    """

    def __init__(self, options: JointOptions, word_width: int, words: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words + 1, word_width) if options.vectors == "random" else nn.Identity()
        self.letters = nn.Embedding(256, _LETTER_WIDTH)
        self.filters = nn.Linear(3 * _LETTER_WIDTH, _FILTERS)
        waves: Any = PegasusSinusoidalPositionalEmbedding(POSITIONS, options.width)
        self.positions = nn.Parameter(waves.create_weight())
        self.joined = nn.Linear(word_width + _FILTERS + options.width, options.width)
        self.dropout = nn.Dropout(options.dropout)

    def forward(self, inputs: Inputs) -> Tensor:
        posts, length, _ = inputs.letters.shape
        spelling = self.filters(self.letters(inputs.letters.unfold(2, 3, 1)).flatten(3)).amax(dim=2).relu()
        positions = self.positions[:length].expand(posts, -1, -1)
        parts = torch.cat([self.words(inputs.words), spelling, positions], dim=2)
        vectors: Tensor = self.joined(self.dropout(parts)) + positions
        return vectors


class Encoder(nn.Module):
    """A Transformer. As in Vaswani et al., only the outputs of its sub-layers have dropout."""

    def __init__(self, options: JointOptions, depth: int) -> None:
        super().__init__()
        sizes = options.width, _HEADS, int(_FEED_FORWARD * options.width)
        self.layers: Any = nn.Sequential()
        for _ in range(depth):
            layer = nn.TransformerEncoderLayer(*sizes, dropout=0, batch_first=True, norm_first=True)
            layer.dropout1.p = layer.dropout2.p = _INNER_DROPOUT * options.dropout
            self.layers.append(layer)
        self.norm = nn.LayerNorm(options.width)

    def forward(self, vectors: Tensor) -> Tensor:
        states: Tensor = self.norm(self.layers(vectors))
        return states

    def attention(self, vectors: Tensor) -> Tensor:
        """From each word to each word in the last layer, averaged over the heads."""
        last = self.layers[-1]
        states = last.norm1(self.layers[:-1](vectors))
        weights: Tensor = last.self_attn(states, states, states)[1]
        return weights


class Gru(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, width // 2, _SHARED_LAYERS, batch_first=True, bidirectional=True)

    def forward(self, vectors: Tensor) -> Tensor:
        states: Tensor = self.gru(vectors)[0]
        return states


class Rcnn(nn.Module):
    """Lai et al. (2015): each word between its two contexts, then the largest of each feature."""

    def __init__(self, inputs: int, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.contexts = nn.LSTM(inputs, width // 2, batch_first=True, bidirectional=True)
        self.latent = nn.Linear(inputs + width, width)
        self.out = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, classes))

    def forward(self, vectors: Tensor) -> Tensor:
        latent = self.latent(torch.cat([vectors, self.contexts(vectors)[0]], dim=2)).tanh()
        logits: Tensor = self.out(latent.amax(dim=1))
        return logits


class CnnGru(nn.Module):
    """Zhang et al. (2018): filters over four words, pooled by four, a GRU, and its largest states."""

    def __init__(self, inputs: int, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.filters = nn.Sequential(
            nn.Conv1d(inputs, width, 4, padding=2), nn.ReLU(), nn.MaxPool1d(4, ceil_mode=True)
        )
        self.gru = nn.GRU(width, width, batch_first=True)
        self.out = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, classes))

    def forward(self, vectors: Tensor) -> Tensor:
        logits: Tensor = self.out(self.gru(self.filters(vectors.mT).mT)[0].amax(dim=1))
        return logits


class Decoder(nn.Module):
    """Pegasus's decoder is that of Vaswani et al. with each norm before its sub-layer, and it caches keys."""

    def __init__(self, options: JointOptions, inputs: int, words: int) -> None:
        super().__init__()
        symbols = END + 2 + words
        config: Any = PegasusConfig(
            vocab_size=symbols,
            d_model=options.width,
            decoder_layers=_DECODER_LAYERS,
            decoder_attention_heads=_HEADS,
            decoder_ffn_dim=int(_FEED_FORWARD * options.width),
            activation_function="relu",
            dropout=_INNER_DROPOUT * options.dropout,
            max_position_embeddings=POSITIONS,
            scale_embedding=True,
            init_std=(2 * options.width) ** -0.5,
            pad_token_id=PAD,
        )
        self.memory = nn.Linear(inputs, options.width)
        self.layers = PegasusDecoder(config)
        self.out = nn.Linear(options.width, symbols)

    def forward(self, states: Tensor, before: Tensor) -> Tensor:
        """Logits for the symbol that follows each of `before`."""
        decoded = self.layers(before, encoder_hidden_states=self._placed(states), use_cache=False)
        logits: Tensor = self.out(decoded.last_hidden_state)
        return logits

    def generate(self, states: Tensor) -> list[list[int]]:
        """Greedily, each symbol from the decoder's own earlier ones."""
        posts, length, _ = states.shape
        memory, past = self._placed(states), None
        symbols = torch.full((posts, 1), START, device=states.device)
        for _ in range(min(2 * length + 8, POSITIONS)):
            step = self.layers(
                symbols[:, -1:], encoder_hidden_states=memory, past_key_values=past, use_cache=True
            )
            past = step.past_key_values
            chosen = self.out(step.last_hidden_state)[:, :, END:].argmax(dim=2) + END
            symbols = torch.cat([symbols, chosen], dim=1)
            if (symbols == END).any(dim=1).all():
                break
        return [row[1 : row.index(END)] for row in functional.pad(symbols, (0, 1), value=END).tolist()]

    def _placed(self, states: Tensor) -> Tensor:
        """With the decoder's own positions. Most words are copied, and it learns far sooner where from."""
        positions = self.layers.embed_positions.weight[: states.shape[1]]
        memory: Tensor = self.memory(states) + _MEMORY_POSITIONS * positions
        return memory


class Network(nn.Module):
    """Has only the parts for `jobs`. The baselines have no private encoders and no discriminator."""

    def __init__(
        self,
        options: JointOptions,
        jobs: tuple[str, ...],
        word_width: int,
        vocabulary: Vocabulary,
        classes: int,
    ) -> None:
        super().__init__()
        kind, width, dropout = options.network, options.width, options.dropout
        head = {"rcnn": Rcnn, "cnn-gru": CnnGru}.get(kind)
        self.embedding = Embedding(options, word_width, len(vocabulary.read))
        self.shared = (
            nn.Identity() if head else Gru(width) if kind == "gru" else Encoder(options, _SHARED_LAYERS)
        )
        self.private = nn.ModuleDict(
            {job: Encoder(options, _PRIVATE_LAYERS[job]) for job in jobs if kind == "shared-private"}
        )
        joined = 2 * width if self.private else width
        if NORMALIZE in jobs:
            self.decoder = Decoder(options, joined, len(vocabulary.written))
        if CLASSIFY in jobs:
            self.classifier = (head or BiLstm)(joined, width, classes, dropout)
        if len(self.private) == len(JOBS):
            self.discriminator = BiLstm(width, width // 2, len(JOBS), dropout, layers=2)

    def forward(self, inputs: Inputs, job: str) -> Tensor:
        """Each word's shared features, followed by its private ones for `job`."""
        vectors = self.embedding(inputs)
        encoders = [self.shared, self.private[job]] if self.private else [self.shared]
        return torch.cat([encoder(vectors) for encoder in encoders], dim=2)
