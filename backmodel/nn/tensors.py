"""What the stages of a network hand to each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from backmodel.engine.arrays import Indices, runs, starts_of


class Tokens(NamedTuple):
    """A batch of windows, padded on the right."""

    ids: Tensor  # [B, T]
    mask: Tensor  # [B, T]
    roles: Tensor  # [B, T]
    marks: Tensor  # [roles], the id of the token that marks each role


class Words(NamedTuple):
    """Word vectors [..., T, D], and which of them are not padding [..., T]."""

    vectors: Tensor
    mask: Tensor


def to_device(device: torch.device, values: ArrayLike) -> Tensor:
    """The values as a tensor. A plain copy to a GPU would wait for all the work queued there."""
    return torch.as_tensor(values).to(device, non_blocking=True)


@dataclass(frozen=True)
class Encoded:
    """Texts after the stages that depend on no task. A text is one or more windows.

    Words are stored without padding, so one long text does not widen all the others.
    """

    words: Tensor  # [all words, D]
    pooled: Tensor  # [windows, H]
    starts: Indices  # [windows], into `words`
    lengths: Indices  # [windows]
    windows: Indices  # [texts], how many each has

    def __len__(self) -> int:
        return len(self.windows)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        offsets = starts_of(np.array([len(part.words) for part in parts]))
        return cls(
            torch.cat([part.words for part in parts]),
            torch.cat([part.pooled for part in parts]),
            np.concatenate([part.starts + at for part, at in zip(parts, offsets, strict=True)]),
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.windows for part in parts]),
        )

    def take(self, texts: ArrayLike) -> Self:
        """These texts, in this order. Their words are shared, not copied."""
        chosen = np.asarray(texts, dtype=np.int64)
        rows = runs(starts_of(self.windows)[chosen], self.windows[chosen])
        return type(self)(
            self.words,
            self.pooled[to_device(self.pooled.device, rows)],
            self.starts[rows],
            self.lengths[rows],
            self.windows[chosen],
        )

    def to(self, device: torch.device | str) -> Self:
        return replace(self, words=self.words.to(device), pooled=self.pooled.to(device))

    def each_window(self) -> Self:
        """The same windows, each as a text of its own."""
        return replace(self, windows=np.ones_like(self.lengths))

    def padded(self, windows: Tensor | None = None) -> Words:
        """The words of every window, or of those that `windows`, of any shape, points to."""
        device = self.words.device
        starts, lengths = to_device(device, self.starts), to_device(device, self.lengths)
        if windows is not None:
            starts, lengths = starts[windows], lengths[windows]
        positions = torch.arange(int(self.lengths.max()), device=device)
        mask = positions < lengths[..., None]
        index = starts[..., None] + positions * mask
        return Words(torch.nn.functional.embedding(index, self.words).float(), mask)


@dataclass(frozen=True)
class Support:
    """All that is known of N classes. Each window of a support text is one of the S supports."""

    encoded: Encoded
    classes: Tensor  # [S], ascending; every class has at least one
    kinds: Tensor  # [S]
    shares: Tensor  # [S], the part that a window is of its text
    sizes: Indices  # [N], each class's number of supports

    @property
    def ways(self) -> int:
        return len(self.sizes)


@dataclass(frozen=True)
class Scores:
    """A network's output for Q queries."""

    logits: Tensor  # [Q, N], for choosing among the classes
    relatedness: Tensor  # [Q, N], where a class's score does not depend on the other classes
    weights: Tensor  # [Q, S], each support's part in its class's prototype
    instances: Tensor  # [Q, S, H] or [1, S, H]
    queries: Tensor  # [Q, H], in the space of `instances`
