"""A file with the name of one of Bao et al.'s benchmarks may give its classes only as numbers."""

from collections.abc import Collection
from pkgutil import resolve_name
from typing import Any

from backmodel.data.io.files import File
from backmodel.data.io.table import Table


def bao_classes(file: File, table: Table, labels: Collection[str]) -> Any:
    name = file.stem.partition(".")[0].lower()
    if labels and name in ("huffpost", "reuters", "fewrel") and file.format in ("json", "jsonl"):
        _, row = next(table.rows())
        return resolve_name("backmodel.research.bao:classes_of")(name, row, labels)
    return {}
