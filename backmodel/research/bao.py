"""The benchmarks of Bao et al. (2020), whose files give each class only as a number."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple


class NumberedClass(NamedTuple):
    name: str
    split: str


def classes_of(
    name: str, row: Mapping[str, Any], labels: Collection[str]
) -> dict[str, NumberedClass]:
    """What `labels` stand for, if a file with this row has the benchmark's form and numbers."""
    if not (isinstance(row.get("text"), list) or "raw" in row):  # tokens, or their source
        return {}
    benchmark = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))[name]
    splits = {number: split for split in ("val", "test") for number in benchmark[split]}
    classes = {
        str(number): NumberedClass(name, splits.get(number, "train"))
        for number, name in enumerate(benchmark["names"])
    }
    return classes if classes.keys() >= set(labels) else {}
