"""From what a user names as data to a corpus."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path

import pyarrow.parquet as pq

from backmodel.data.columns import ReadOptions
from backmodel.data.corpus import Corpus
from backmodel.records import Example, Text


def load_corpus(
    sources: Sequence[str | Path],
    options: ReadOptions = ReadOptions(),
    home: str | Path | None = None,
) -> Corpus:
    """Read and merge `sources`."""
    texts, labels, partitions = [], [], []
    descriptions, given, origins = {}, {}, {}
    for path in map(Path, sources):
        if path.suffix == ".parquet":
            rows = pq.read_table(path).to_pylist()
        else:
            with path.open(encoding=options.encoding or "utf-8-sig") as file:
                rows = list(csv.DictReader(file))
        for row in rows:
            spans = [
                (int(row[f"{end}_start"]), int(row[f"{end}_end"]))
                for end in ("head", "tail")
                if f"{end}_start" in row
            ]
            texts.append(Text(row["text"], *spans))
            labels.append(row["label"])
            partitions.append(row.get("partition", ""))
            origins.setdefault(row["label"], path.stem)
            if "split" in row:
                given.setdefault(row["label"], row["split"])
        if (sidecar := path.with_suffix(".labels.json")).exists():
            descriptions |= json.loads(sidecar.read_text())
    return Corpus(texts, labels, descriptions, given, origins, partitions if any(partitions) else None)


def load_examples(source: str | Path, options: ReadOptions = ReadOptions()) -> list[Example]:
    return load_corpus([source], options).examples()
