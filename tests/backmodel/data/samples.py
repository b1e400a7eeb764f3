"""One small set of rows, and ways to save it in each format."""

import csv
import gzip
import io
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from backmodel.data import ReadOptions, load_corpus

ROWS = [
    ("Hello, I lost my café card", "réclamation"),
    ('He said "no"; twice', "007"),
    ("first line\nsecond line", "NA"),
    ("=1+1 荷物が届かない", "1.10"),
]
GRID = [("text", "label"), *ROWS]
FORMATS = ["csv", "tsv", "jsonl", "json", "parquet", "xlsx"]

SHARED = Path(__file__).parents[4] / "shared" / "data"
needs_public_data = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")


def delimited(grid=GRID, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(grid)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, grid in sheets.items():
        sheet = book.create_sheet(title)
        for row in grid:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    return book


def save(path, grid=GRID):
    """Write `grid`, a header and rows, in the format that `path` names."""
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(save(path.with_suffix(""), grid).read_bytes()))
        return path
    records = [dict(zip(grid[0], row, strict=True)) for row in grid[1:]]
    match path.suffix.lower():
        case ".csv":
            write(path, delimited(grid))
        case ".tsv":
            write(path, delimited(grid, delimiter="\t"))
        case ".jsonl":
            write(path, "".join(json.dumps(record) + "\n" for record in records))
        case ".json":
            write(path, json.dumps(records, indent=1, ensure_ascii=False))
        case ".parquet":
            pq.write_table(pa.Table.from_pylist(records), path)
        case ".xlsx":
            workbook(data=grid).save(path)
    return path


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def pairs(source, **options):
    """The texts and labels that are read from `source`."""
    corpus = load_corpus([source], ReadOptions(**options))
    return [(example.text.text, example.label) for example in corpus.examples()]
