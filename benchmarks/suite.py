"""Eleven real label sets, with their encodings kept on disk between runs."""

import pickle
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from backmodel import Classifier, Task
from backmodel.engine.encoder import Encoding
from backmodel.inputs import as_examples, as_labels, as_tests, as_texts
from backmodel.records import Text
from benchmarks.rows import BenchRows

SETS = (
    *("banking77", "clinc150", "curekart", "sofmattress", "it_tickets", "issues"),
    *("complaints", "trec", "emotion", "huffpost", "german"),
)
OUT_OF_SCOPE = "NO_NODES_DETECTED"


@cache
def base() -> Classifier:
    return Classifier.load("base")


def prepare(examples: Any, labels: Any = (), *, tests: Any = (), unlabelled: Any = ()) -> Task:
    """`base().prepare`, which keeps no task for next time."""
    more = {"tests": as_tests(tests), "unlabelled": as_texts(unlabelled)}
    return base().revised_task(as_examples(examples), as_labels(labels), **more)


def best_labels(task: Task, texts: Sequence[str]) -> list[str | None]:
    return [prediction.label for prediction in task.classify(texts, top_k=1)]


class DiskArchive:
    """One data set's encodings by one model, in one file."""

    def __init__(self, path: Path) -> None:
        self._path, self._is_changed = path, False
        self._known: dict[Text, Encoding] = pickle.loads(path.read_bytes()) if path.exists() else {}

    def load(self, texts: Sequence[Text]) -> dict[Text, Encoding]:
        return {text: self._known[text] for text in texts if text in self._known}

    def save(self, values: Mapping[Text, Encoding]) -> None:
        self._known.update(values)
        self._is_changed = True

    def close(self) -> None:
        if self._is_changed:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_bytes(pickle.dumps(self._known))


def encoded(model: Classifier, texts: Sequence[str], folder: Path, name: str) -> list[Encoding]:
    """While the result is held, `model` encodes none of the texts again."""
    archive = DiskArchive(folder / "encodings" / model.encoder_name / f"{name}.pickle")
    held = model.encode(list(map(Text, texts)), archive)
    archive.close()
    return held


@dataclass(frozen=True)
class SuiteRows(BenchRows):
    """`out_of_scope` are held-out texts that should get no label."""

    out_of_scope: list[str]

    @classmethod
    def read(cls, folder: Path, name: str, split: str) -> "SuiteRows":
        """With the split `val`, a quarter of the training rows stand in for the test rows."""
        rows = pq.read_table(folder / "suite" / f"{name}.parquet").to_pylist()
        if split == "val":
            rows = [row for row in rows if row["partition"] == "train"]
            for row in rows:
                if zlib.crc32(b"dev" + row["text"].encode()) // 7 % 4 == 0:
                    row["partition"] = "test"
        rows = [rows[row] for row in np.random.default_rng(0).permutation(len(rows))]
        train, test = (
            [(row["text"], row["label"]) for row in rows if row["partition"] == part]
            for part in ("train", "test")
        )
        return cls(
            [row for row in train if row[1] != OUT_OF_SCOPE],
            [row for row in test if row[1] != OUT_OF_SCOPE],
            [text for text, label in test if label == OUT_OF_SCOPE],
        )

    @property
    def every_text(self) -> list[str]:
        return [text for text, _ in self.train + self.held_out] + self.out_of_scope
