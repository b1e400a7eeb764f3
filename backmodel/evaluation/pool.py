"""Rows and labels of a data set, encoded once for all the episodes that train on them."""

from collections.abc import Iterable

from backmodel.data.episodes import Episode
from backmodel.engine.names import Kind
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model
from backmodel.model.matching import SupportText
from backmodel.nn.tensors import Encoded


class Pool:
    def __init__(self, model: Model, dataset: Dataset, episodes: Iterable[Episode]) -> None:
        """While training, a long text is read in its first window only, to bound a step's cost."""
        self.model, self.dataset = model, dataset
        texts: set[int] = set()
        for episode in episodes:
            texts.update(episode.rows)
            if model.network.reads_names:
                keys = [(label, known) for label in episode.classes for known in (False, True)]
                texts.update(text for key in keys for text, _ in dataset.names[key])
        self._position = {text: position for position, text in enumerate(sorted(texts))}
        tokens = dataset.tokens.take(list(self._position), first_window=model.network.training)
        self.encoded = model.encode(tokens)

    def sources(self, episode: Episode, *, use_names: bool) -> list[SupportText]:
        sources = []
        for way, (label, rows) in enumerate(zip(episode.classes, episode.support, strict=True)):
            texts = [(row, Kind.EXAMPLE) for row in rows]
            if use_names and self.model.network.reads_names:
                texts += self.dataset.names[label, bool(rows)]
            sources += [SupportText(self._position[text], way, kind) for text, kind in texts]
        return sources

    def queries(self, episode: Episode) -> Encoded:
        return self.encoded.take([self._position[row] for row in episode.query_rows])
