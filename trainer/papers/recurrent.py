"""The BiLSTM classifier, which both papers use."""

import torch
from torch import Tensor, nn


class BiLstm(nn.Module):
    """Logits from the last state of each direction. `width` is that of both together."""

    def __init__(self, inputs: int, width: int, classes: int, dropout: float, layers: int = 1) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, width // 2, layers, batch_first=True, bidirectional=True)
        self.out = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, classes))

    def forward(self, vectors: Tensor) -> Tensor:
        _, (last, _) = self.lstm(vectors)
        logits: Tensor = self.out(torch.cat([last[-2], last[-1]], dim=1))
        return logits
