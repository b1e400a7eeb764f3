"""The files to classify, as a Ray dataset.

The driver looks at the top of each file with `classify`'s own reader, which finds the separator,
the header and the text's column. Ray's readers then stream the rows as bytes, so that no cell is
reinterpreted and no bad one stops them.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from backmodel.data.io.columns import Columns, ReadOptions, find_columns
from backmodel.data.io.descriptions import is_about_labels
from backmodel.data.io.files import File
from backmodel.data.io.formats import open_table
from backmodel.data.io.formats.delimited import Dialect, dialect_of
from backmodel.data.io.formats.json_records import record_in
from backmodel.data.io.location import Location
from backmodel.data.io.table import TOP_ROWS, Cells, Table
from backmodel.data.io.unlabelled import kind_of, type_of
from backmodel.errors import DataError
from backmodel.phrases import counted, listed

if TYPE_CHECKING:
    from ray.data import Dataset

FORMATS = {"parquet": "parquet", "csv": "csv", "tsv": "csv", "jsonl": "jsonl", "ndjson": "jsonl"}
MAX_ROW_BYTES = 4 * 2**20
_LINES = Dialect("\x1f", False, 0, ("line",), ("line",))  # JSON has no raw control characters.

Row = tuple[Cells, str | None]  # with what is wrong with it


@dataclass(frozen=True)
class Input:
    """`groups` has the files' paths, by the dialect that they share. `footers` has the columns
    of all the Parquet files."""

    location: Location
    format: str
    groups: dict[Dialect | None, list[str]]
    columns: Columns
    encoding: str | None
    notes: Sequence[str]
    footers: pa.Schema | None

    @classmethod
    def find(cls, data: str, options: ReadOptions) -> Self:
        source = File.at(data)
        if not source.exists():
            raise DataError(f"{source.name} does not exist. Check the path.")
        files, notes = _files(source)
        format = FORMATS.get(files[0].format, "jsonl")
        groups: dict[Dialect | None, list[str]] = defaultdict(list)
        tables = [] if format == "csv" else [_top(files[0], format, options)]
        for file in files:
            dialect = None if format == "parquet" else _LINES
            if format == "csv":
                dialect, table = dialect_of(file, options)
                tables.append(table)
            groups[dialect].append(file.location.path)
        found = {find_columns(table, options, labelled=False) for table in tables}
        notes += [note for table in tables for note in table.notes]
        if len(found) > 1:
            raise DataError(
                f"The files in {source.name} name their texts differently. Run each kind apart."
            )
        footers = _footers(source, groups[None]) if format == "parquet" else None
        columns = found.pop()
        return cls(source.location, format, dict(groups), columns, options.encoding, notes, footers)

    def read(self, on_unread: Callable[[Any], str], **resources: Any) -> "Dataset":
        """`on_unread` gets each line of a CSV file that has too many fields, or too few."""
        import ray.data

        common = {"filesystem": self.location.filesystem, "file_extensions": None, **resources}
        first, *others = (
            ray.data.read_csv(paths, **self._parsing(dialect, on_unread), **common)
            if dialect
            else ray.data.read_parquet(paths, schema=self.footers, **common)
            for dialect, paths in self.groups.items()
        )
        return first.union(*others) if others else first

    def schema(self, dataset: "Dataset", **resources: Any) -> pa.Schema:
        """The columns of all the rows. For JSON Lines, that takes a pass over them."""
        if self.footers:
            return _with_partitions(self.footers, self.groups[None])
        if self.format == "csv":
            names = [name for dialect in self.groups if dialect for name in dialect.kept]
            return pa.schema(dict.fromkeys(names, pa.string()))
        kinds: dict[str, set[str]] = defaultdict(set)
        seen = dataset.map_batches(self._kinds, batch_format="pyarrow", **resources)
        for row in seen.iter_rows():
            for name, kind in json.loads(row["kinds"]):
                kinds[name].add(kind)
        return pa.schema({name: type_of(each) for name, each in kinds.items()})

    def rows(self, block: pa.Table) -> Iterator[Row]:
        if self.format == "parquet":
            yield from ((cells, None) for cells in block.to_pylist())
            return
        for raw in block.to_pylist():
            cells, problem = _decoded(raw)
            if not any(cell.strip() for cell in cells.values()):
                continue
            if self.format == "jsonl":
                yield _record(cells["line"], problem)
            elif len(cells) == 1 or list(cells) != list(cells.values()):  # A header may repeat.
                yield cells, problem

    def _kinds(self, block: pa.Table) -> pa.Table:
        kinds = {(k, kind_of(v)): None for cells, _ in self.rows(block) for k, v in cells.items()}
        return pa.table({"kinds": [json.dumps(list(kinds))]})

    def _parsing(self, dialect: Dialect, on_unread: Callable[[Any], str]) -> dict[str, Any]:
        return {
            "read_options": csv.ReadOptions(
                use_threads=False,
                block_size=MAX_ROW_BYTES,
                skip_rows=dialect.skipped_lines,
                column_names=dialect.names,
                encoding=self.encoding or "utf8",
            ),
            "parse_options": csv.ParseOptions(
                delimiter=dialect.separator if dialect.separator.isascii() else _LINES.separator,
                quote_char=dialect.quoted and '"',
                newlines_in_values=dialect.quoted,
                invalid_row_handler=on_unread,
            ),
            "convert_options": csv.ConvertOptions(
                column_types=dict.fromkeys(dialect.names, pa.binary()),
                include_columns=dialect.kept,
            ),
        }


def _files(source: File) -> tuple[list[File], list[str]]:
    """Names that start with an underscore are other jobs' records, as Spark's are."""
    contents = source.contents() if source.location.is_folder() else {None: source}
    files = [
        file
        for path, file in contents.items()
        if not (path and (is_about_labels(file) or any(it[0] == "_" for it in path.parts)))
    ]
    by_format = defaultdict(list)
    for file in files:  # Spark calls JSON Lines .json.
        by_format[{**FORMATS, "json": "jsonl"}.get(file.format)].append(file)
    others = [file.name for file in by_format.pop(None, ())]
    if len(by_format) != 1:
        held = " and ".join(sorted(map(str, by_format))) or "none of them"
        raise DataError(
            f"{source.name}: give files of one of Parquet, CSV and JSON Lines. It has {held}. "
            "`backmodel classify` reads the other formats."
        )
    skipped = f"Skipped {counted(len(others), 'file')} of other kinds: {listed(others)}."
    return by_format.popitem()[1], [skipped] * bool(others)


def _footers(source: File, paths: list[str]) -> pa.Schema:
    filesystem = source.location.filesystem
    try:
        with ThreadPoolExecutor() as threads:
            schemas = list(threads.map(partial(pq.read_schema, filesystem=filesystem), paths))
        return pa.unify_schemas(schemas, promote_options="permissive").remove_metadata()
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise DataError(
            f"The files in {source.name} do not make one Parquet table: {error}. "
            "Take out the file that differs, and run it apart."
        ) from None


def _with_partitions(whole: pa.Schema, paths: list[str]) -> pa.Schema:
    """Ray's reader makes a column of folders such as `day=1`, as Hive and Spark write them."""
    keys = {key: None for path in paths for key in re.findall(r"([^/=]+)=[^/]*/", path)}
    return pa.schema([*whole, *((key, pa.string()) for key in keys if key not in whole.names)])


def _top(file: File, format: str, options: ReadOptions) -> Table:
    """The file's columns. In JSON Lines, a bad line among the first is no reason to stop."""
    if format != "jsonl":
        return open_table(file, options, labelled=False)
    lines = islice(filter(str.strip, file.lines(options.encoding, errors="replace")), TOP_ROWS)
    records = [_record(line, None) for line in lines]
    if records and all(problem for _, problem in records):
        raise DataError(f"{file.name} is not JSON Lines. Save it with one object on each line.")
    columns = list({name: None for cells, _ in records for name in cells})
    return Table(file.name, columns, lambda: iter(()), "line")


def _decoded(raw: dict[str, Any]) -> tuple[dict[str, str], str | None]:
    """Line ends become line feeds, as they do in `classify`."""
    cells, problem = {}, None
    for name, cell in raw.items():
        if cell is None:  # a column of another file in the batch
            continue
        try:
            text = cell.decode() if isinstance(cell, bytes) else cell
        except UnicodeDecodeError:
            text, problem = cell.decode(errors="replace"), "It is not UTF-8. Give --encoding."
        cells[name] = text.replace("\r\n", "\n")
    return cells, problem


def _record(line: str, problem: str | None) -> Row:
    try:
        return record_in(line), problem
    except ValueError as error:
        return {}, f"{error} The line is: {line}"
