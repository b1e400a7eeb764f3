"""The interface that BACK and its baselines share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn

from backmodel.config import Settings
from backmodel.nn.attention import cosines
from backmodel.nn.encoders.embedding import Embedder
from backmodel.nn.tensors import Encoded, Scores, Support, Tokens, Words

Scorer = Callable[[Encoded], Scores]

SHARPNESS = 20  # of a softmax over cosines


class Network(nn.Module, ABC):
    """Encodes texts, then scores queries against a support set. It keeps no state about a task."""

    reads_names: ClassVar[bool] = True
    """Whether a label's name can be one of its supports, which zero-shot use needs."""
    reads_prompts: ClassVar[bool] = True
    """Whether names and related words are best set in a sentence."""
    reads_examples: ClassVar[bool] = True
    """Whether examples can be supports, which episodic use needs."""
    criterion: ClassVar[str] = "backmodel.training.criteria:Episodes"
    """The name of the `Criterion` that it is trained on."""

    def __init__(self, embedder: Embedder, settings: Settings, entities: bool) -> None:
        super().__init__()
        self.embedder = embedder
        self.settings = settings
        self.entities = entities

    @abstractmethod
    def encode(self, tokens: Tokens) -> tuple[Words, Tensor]:
        """Word vectors [B, T, D] and a pooled vector [B, H] for each window."""

    @abstractmethod
    def adapt(self, support: Support) -> Scorer:
        """Do the work that depends on the support set alone, and return what scores queries."""

    @abstractmethod
    def optimizer(self) -> torch.optim.Optimizer: ...

    def attention(self, query: Words, support: Words) -> Tensor:
        """Eq. 4, before any softmax: [Q, T, D] and [Q or 1, S, U, D] give [Q, S, T, U].

        A network with no attention between texts shows which of their words are alike.
        """
        return SHARPNESS * cosines(query.vectors, support.vectors)

    def max_ways(self, wanted: int) -> int:
        """`wanted`, or as many classes as it can take at once."""
        return min(wanted, self.settings.ways) if self.settings.has_fixed_ways else wanted

    def floats_per_query(self, support: Support) -> int:
        """About how many floats one query window's largest tensors hold. It sets the batch size."""
        return support.ways * support.encoded.pooled.shape[1] + 4 * len(support.classes)
