"""A torch network's own scores for a support set: in training, and for methods other than BACK."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from backmodel.cancellation import cancellable
from backmodel.engine.arrays import Floats, starts_of
from backmodel.engine.backbone import Backbone
from backmodel.engine.encoder import Encoding, window_shares
from backmodel.engine.evidence import Change, Columns, Matching, Queries
from backmodel.engine.evidence.prototypes import over_windows
from backmodel.engine.lazy import cached_property
from backmodel.engine.names import Kind
from backmodel.engine.supports import Supports
from backmodel.errors import InputError
from backmodel.model.model import Model
from backmodel.nn.network import Scorer
from backmodel.nn.tensors import Encoded, Support, Words, to_device

MAX_FLOATS = 2**24  # in a batch of queries' largest tensors


class SupportText(NamedTuple):
    """One support text: where it is among the encoded texts, its class, and its kind."""

    text: int
    way: int
    kind: Kind


def gather_support(encoded: Encoded, sources: ArrayLike) -> Support:
    """`sources` are rows like `SupportText`, in order of class, that leave no class out."""
    texts, ways, kinds = np.array(sources, np.int64).T
    chosen = encoded.take(texts)
    classes, kinds = np.repeat(ways, chosen.windows), np.repeat(kinds, chosen.windows)
    device, sizes = encoded.pooled.device, np.bincount(classes)
    shares = to_device(device, window_shares(chosen.windows))
    return Support(chosen, to_device(device, classes), to_device(device, kinds), shares, sizes)


@torch.no_grad()
def raw_scores(model: Model, support: Support, score: Scorer, queries: Encoded) -> Floats:
    """[2, texts, N], before calibration: to choose among the classes, and to judge each alone."""
    windows, parts = queries.each_window(), []
    size = max(1, MAX_FLOATS // model.network.floats_per_query(support))
    for start in cancellable(range(0, len(windows), size)):
        scores = score(windows.take(range(start, min(start + size, len(windows)))))
        parts.append(torch.stack([scores.logits, scores.relatedness]))
    return np.array([over_windows(it, queries.windows) for it in torch.cat(parts, 1).cpu().numpy()])


class NetworkMatching(Matching):
    """The one kind of evidence of a method that stays as it was published."""

    def __init__(
        self, backbone: Backbone, supports: Supports, change: Change[Any] | None = None
    ) -> None:
        self._encoder: Any = backbone.encoder
        self._supports, ways = supports, len(supports.labels)
        if (most := self._model.network.max_ways(ways)) < ways:
            raise InputError(
                "labels",
                f"{self._model.settings.method} has a fixed number of ways. This one was trained "
                f"with {most}, and cannot take {ways} classes. Give it {most} at most, or train "
                f"one with --set ways={ways}.",
            )
        self._rescalings = backbone.facts.calibration.rescalings(supports.shots, supports.named)
        _ = self._adapted

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_adapted"}

    def __call__(self, queries: Queries) -> Columns:
        raw = raw_scores(self._model, *self._adapted, self._joined(queries.encodings))
        softmax, binary = self._rescalings
        return {"prototype": softmax(raw[0]), "relatedness": binary(raw[1])}

    @torch.no_grad()
    def weights(self, query: Encoding, way: int) -> tuple[int, Floats]:
        (support, score), windows = self._adapted, self._joined([query]).each_window()
        each = [score(windows.take([window])) for window in range(len(windows))]
        best = max(range(len(each)), key=lambda window: float(each[window].logits[0, way]))
        by_window = (each[best].weights[0] * (support.classes == way)).cpu().numpy()
        rows = self._supports.by_class()[0].repeat(support.encoded.windows)
        return best, np.bincount(rows, by_window, len(self._supports)).astype(np.float32)

    @torch.no_grad()
    def attention(self, query: NDArray[Any], support: NDArray[Any]) -> Floats:
        ours, theirs = (to_device(self._model.device, it).float() for it in (query, support))
        words = (
            Words(it, it.new_ones(it.shape[:-1]).bool()) for it in (ours[None], theirs[None, None])
        )
        return np.asarray(self._model.network.attention(*words)[0, 0].cpu().numpy())

    @property
    def _model(self) -> Model:
        model: Model = self._encoder.model
        return model

    @cached_property
    @torch.no_grad()
    def _adapted(self) -> tuple[Support, Scorer]:
        supports = self._supports
        rows, sizes = supports.by_class()
        sources = np.stack([rows, np.arange(len(sizes)).repeat(sizes), supports.kinds[rows]], 1)
        support = gather_support(self._joined(supports.encodings), sources)
        return support, self._model.network.adapt(support)

    def _joined(self, encodings: Sequence[Encoding]) -> Encoded:
        parts = zip(*((it.words, it.pooled, it.lengths) for it in encodings), strict=True)
        words, pooled, lengths = map(np.concatenate, parts)
        vectors, means = (to_device(self._model.device, part) for part in (words, pooled))
        windows = np.array([len(it.lengths) for it in encodings])
        return Encoded(vectors, means, starts_of(lengths), lengths, windows)
