"""The kinds of evidence that a text belongs to a class, and the one interface that they share.

A kind is fitted to a task's supports, and gives named columns [Q, C]. `combining` weighs those.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from numpy.typing import NDArray

from backmodel.engine.arrays import Floats, Indices
from backmodel.engine.backbone import Backbone
from backmodel.engine.encoder import Encoding
from backmodel.engine.evidence.neighbours import Neighbours
from backmodel.engine.supports import Supports
from backmodel.records import Text

E = TypeVar("E")
Columns = dict[str, Floats]


class Queries(NamedTuple):
    texts: Sequence[Text]
    encodings: Sequence[Encoding]
    vectors: Floats  # [Q, ·], as `Supports.vectors`
    neighbours: Neighbours


class Change(NamedTuple, Generic[E]):
    """How supports differ from those that `earlier` was fitted to. An edit or a fold makes one.

    `removed` has the earlier numbers of the classes, and `ways` gives the new number of each.
    """

    earlier: E
    added: Supports
    removed: Supports
    ways: Indices


class Evidence(ABC):
    """It keeps no text. A `change` may save work, and must alter nothing beyond rounding."""

    @abstractmethod
    def __init__(
        self, backbone: Backbone, supports: Supports, change: Change[Any] | None = None
    ) -> None: ...

    @abstractmethod
    def __call__(self, queries: Queries) -> Columns: ...

    def freeze(self) -> None:  # noqa: B027
        """Drop what only a later change would need."""

    @property
    def nbytes(self) -> int:
        return sum(getattr(value, "nbytes", 0) for value in vars(self).values())


class Matching(Evidence):
    """A model's own way to score: the columns `prototype` and `relatedness`, and its reasons."""

    @abstractmethod
    def weights(self, query: Encoding, way: int) -> tuple[int, Floats]:
        """The query's window that speaks most for a class, and each support's part in that [S]."""

    @abstractmethod
    def attention(self, query: NDArray[Any], support: NDArray[Any]) -> Floats:
        """Eq. 4, before any softmax, between two windows' words: [T, U]."""
