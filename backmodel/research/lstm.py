"""A bi-directional LSTM over texts that are padded on the right."""

import torch
from torch import Tensor, nn

INPUT_GAIN = 1.5


class BiLSTM(nn.Module):
    """Two LSTMs, of which the second starts at each text's last word and not in its padding."""

    def __init__(self, inputs: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.onward = nn.LSTM(inputs, hidden, batch_first=True)
        self.backward = nn.LSTM(inputs, hidden, batch_first=True)
        self.dropout = nn.Dropout(dropout)

    def listen_to_inputs(self) -> None:
        """Start again from larger input weights and no biases. From torch's own starting weights,
        the biases drown the inputs, and all texts get nearly the same states."""
        for lstm in (self.onward, self.backward):
            for name, weights in lstm.named_parameters():
                if name.startswith("weight_ih"):
                    nn.init.normal_(weights, std=INPUT_GAIN / lstm.input_size**0.5)
                elif name.startswith("bias"):
                    nn.init.zeros_(weights)

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        """[B, T, inputs] gives [B, T, 2 hidden]."""
        positions = torch.arange(mask.shape[1], device=mask.device)
        mirror = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)
        mirror += mask.shape[1] * torch.arange(len(mask), device=mask.device)[:, None]

        def mirrored(vectors: Tensor) -> Tensor:
            return vectors.flatten(0, 1).index_select(0, mirror.flatten()).view(vectors.shape)

        onward, _ = self.onward(words)
        backward, _ = self.backward(mirrored(words))
        states: Tensor = self.dropout(torch.cat([onward, mirrored(backward)], -1))
        return states
