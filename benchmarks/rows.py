"""A data set's rows, divided into those to learn from and those to be scored on."""

import zlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from benchmarks.bench import Bench

MAX_HELD_OUT = 3080  # as many as Banking77 has

Rows = list[tuple[str, str]]


@dataclass(frozen=True)
class BenchRows:
    train: Rows
    held_out: Rows

    @classmethod
    def of(cls, bench: "Bench", name: str) -> "BenchRows":
        """The test rows are the publisher's, or else a quarter by a hash of the text.

        With `--split val` they are dropped, and a quarter of the others are held out instead.
        """
        corpus = bench.corpus(name)
        rows = [(text.text, label) for text, label in corpus.examples()]
        tested = [part == "test" for part in corpus.partitions or ()]
        tested = tested or [zlib.crc32(text.encode()) % 4 == 0 for text, _ in rows]
        if bench.split == "val":
            rows = [row for row, is_test in zip(rows, tested, strict=True) if not is_test]
            tested = [zlib.crc32(b"dev" + text.encode()) // 7 % 4 == 0 for text, _ in rows]
        order = np.random.default_rng(0).permutation(len(rows))
        held_out = [rows[row] for row in order if tested[row]][:MAX_HELD_OUT]
        return cls([rows[row] for row in order if not tested[row]], held_out)

    @property
    def labels(self) -> list[str]:
        return sorted({label for _, label in self.train})

    @property
    def texts(self) -> list[str]:
        return [text for text, _ in self.held_out]

    def draw(self, shots: int | None, seed: int = 0, labels: Collection[str] = ()) -> Rows:
        """Up to `shots` training rows of each of `labels`. By default, all of all."""
        by_label = defaultdict(list)
        for row in np.random.default_rng(seed).permutation(len(self.train)):
            by_label[self.train[row][1]].append(self.train[row])
        return [row for label in labels or self.labels for row in by_label[label][:shots]]

    def accuracy(self, predicted: list[str | None], labels: Collection[str] = ()) -> float:
        """On the held-out rows, or on those of some labels."""
        pairs = zip(predicted, self.held_out, strict=True)
        return fmean(label == true for label, (_, true) in pairs if not labels or true in labels)
