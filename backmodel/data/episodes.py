"""Drawing episodes: a few classes, some rows of each to learn from, and some to be asked about."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from backmodel.data.corpus import Corpus
from backmodel.errors import DataError

Rows = Mapping[str, Sequence[int]]


class Episode(NamedTuple):
    """`support[way]` and `queries[way]` are rows of the class `classes[way]`."""

    classes: list[str]
    support: list[list[int]]
    queries: list[list[int]]

    @property
    def rows(self) -> list[int]:
        return [row for rows in (*self.support, *self.queries) for row in rows]

    @property
    def query_rows(self) -> list[int]:
        return [row for rows in self.queries for row in rows]

    @property
    def targets(self) -> list[int]:
        return [way for way, rows in enumerate(self.queries) for _ in rows]

    def rotations(self) -> Iterator["Episode"]:
        """Let every row take a turn as its class's query, with the others as the support."""
        groups = [[*s, *q] for s, q in zip(self.support, self.queries, strict=True)]
        for turn in range(max(map(len, groups))):
            support = [rows[:turn] + rows[turn + 1 :] for rows in groups]
            yield Episode(self.classes, support, [rows[turn : turn + 1] for rows in groups])


def draw_episode(
    rows: Rows, shots: Sequence[int], queries: int, rng: np.random.Generator
) -> Episode:
    """One class for each entry of `shots`, and about `queries` queries shared among them.

    A class that is short of rows keeps one back to be a query, and has fewer shots.
    """
    labels = list(rows)
    classes = [labels[index] for index in rng.choice(len(labels), len(shots), replace=False)]
    shares = [len(part) for part in np.array_split(range(queries), len(shots))]
    episode = Episode(classes, [], [])
    for label, wanted, asked in zip(classes, shots, shares, strict=True):
        available = rows[label]
        given = min(wanted, len(available) - 1)
        drawn = rng.choice(len(available), min(given + asked, len(available)), replace=False)
        episode.support.append([available[index] for index in drawn[:given]])
        episode.queries.append([available[index] for index in drawn[given:]])
    return episode


def sample_rows(corpus: Corpus, classes: Sequence[str], each: int, seed: int) -> Rows:
    """At most `each` rows of every class, so that many episodes need few texts encoded."""
    rng = np.random.default_rng(seed)
    return {c: rng.permutation(corpus.rows_by_label[c])[:each].tolist() for c in sorted(classes)}


def by_corpus(corpus: Corpus, classes: Sequence[str], fewest: int) -> list[Sequence[str]]:
    """The sets of classes that take turns to supply an episode: one for each source.

    Classes of different sources are too easy to tell apart, so they are mixed only in the turn of
    a source that has fewer than `fewest`.
    """
    groups: dict[str | None, list[str]] = {}
    for label in classes:
        groups.setdefault(corpus.origins.get(label), []).append(label)
    return [group if len(group) >= fewest else classes for group in groups.values()]


class TrainingSampler:
    """Training episodes. Each depends on the seed and its step alone, so training can resume."""

    def __init__(
        self,
        corpus: Corpus,
        classes: Sequence[str],
        ways: int,
        shots: int,
        seed: int,
        *,
        has_names: bool = False,
    ) -> None:
        """A class of one row takes part if its name can be its support."""
        rows = corpus.rows_by_label
        usable = [label for label in classes if len(rows[label]) + has_names > 1]
        if len(usable) < 2:
            raise DataError("Training needs two classes of two rows or more. Add labelled rows.")
        self.groups = [{c: rows[c] for c in group} for group in by_corpus(corpus, usable, ways)]
        self.ways, self.shots, self.seed = min(ways, len(usable)), shots, seed

    def draw(self, step: int, queries: int) -> Episode:
        rng = np.random.default_rng([self.seed, step])
        rows = self.groups[step % len(self.groups)]
        return draw_episode(rows, [self.shots] * self.ways, queries, rng)
