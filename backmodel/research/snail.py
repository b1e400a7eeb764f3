"""SNAIL (Mishra et al. 2018): temporal convolutions and attention over one sequence.

The sequence is the supports, each with its label, and then the query with none. The output at the
last place is the query's class. The layers are a quarter as wide as the paper's for images.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, pad, scaled_dot_product_attention

from backmodel.config import Settings
from backmodel.nn.encoders.embedding import Embedder
from backmodel.nn.tensors import Encoded, Support
from backmodel.research.competitor import Classify, Competitor, targets_of

FILTERS = 32
ATTENTION = ((64, 32), (64, 32), (128, 64))  # each block's keys and values


class DenseBlock(nn.Module):
    """Appends a gated convolution of each place with the one `dilation` before it."""

    def __init__(self, inputs: int, dilation: int) -> None:
        super().__init__()
        self.dilation, self.outputs = dilation, inputs + FILTERS
        self.convolution = nn.Linear(2 * inputs, 2 * FILTERS)

    def forward(self, sequence: Tensor) -> Tensor:
        earlier = pad(sequence, (0, 0, self.dilation, 0))[:, : sequence.shape[1]]
        signal, gate = self.convolution(torch.cat([earlier, sequence], -1)).chunk(2, -1)
        return torch.cat([sequence, signal.tanh() * gate.sigmoid()], -1)


class AttentionBlock(nn.Module):
    """Appends what each place reads from itself and the places before it."""

    def __init__(self, inputs: int, keys: int, values: int) -> None:
        super().__init__()
        self.outputs = inputs + values
        self.query, self.key = nn.Linear(inputs, keys), nn.Linear(inputs, keys)
        self.value = nn.Linear(inputs, values)
        # So it starts by reading from like texts, which it takes very long to discover.
        self.key.load_state_dict(self.query.state_dict())

    def forward(self, sequence: Tensor) -> Tensor:
        parts = self.query(sequence), self.key(sequence), self.value(sequence)
        return torch.cat([sequence, scaled_dot_product_attention(*parts, is_causal=True)], -1)


class Snail(Competitor):
    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__(embedder, settings, entities)
        # Dilations double until the query can see an episode's first support.
        dilations = [2**level for level in range((settings.ways * settings.shots).bit_length())]
        blocks: list[AttentionBlock | DenseBlock] = [
            AttentionBlock(self.width + settings.ways, *ATTENTION[0])
        ]
        for keys, values in ATTENTION[1:]:
            for dilation in dilations:
                blocks.append(DenseBlock(blocks[-1].outputs, dilation))
            blocks.append(AttentionBlock(blocks[-1].outputs, keys, values))
        # Among so many inputs, the labels would take as long to be noticed.
        for block in blocks:
            if isinstance(block, AttentionBlock):
                nn.init.normal_(block.value.weight[:, self.width :][:, : settings.ways], std=2)
        self.blocks = nn.Sequential(*blocks)
        self.head = nn.Linear(blocks[-1].outputs, settings.ways)

    def fit(self, support: Support) -> Classify:
        ways, centre = self.settings.ways, support.encoded.pooled.mean(0)

        def standardised(texts: Encoded) -> Tensor:
            """In place of batch normalisation, which would let one query sway another."""
            return layer_norm(texts.pooled - centre, centre.shape)

        labelled = torch.cat([standardised(support.encoded), targets_of(support, ways)], -1)

        def classify(queries: Encoded) -> Tensor:
            unlabelled = pad(standardised(queries), (0, ways))[:, None]
            sequences = torch.cat([labelled.expand(len(unlabelled), -1, -1), unlabelled], 1)
            logits: Tensor = self.head(self.blocks(sequences)[:, -1])
            return logits[:, : support.ways]

        return classify

    def floats_per_query(self, support: Support) -> int:
        length = len(support.classes) + 1
        return length * (4 * self.head.in_features + length)
