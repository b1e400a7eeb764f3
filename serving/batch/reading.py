"""The files to classify, read by `classify`'s own readers. Here a bad row stops no other."""

import pickle
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, Self
from urllib.parse import unquote

import pyarrow as pa

from backmodel.data.io.columns import Columns, ReadOptions, find_columns
from backmodel.data.io.descriptions import is_about_labels
from backmodel.data.io.files import KEEP_BYTES, File
from backmodel.data.io.formats.delimited import SetAside, read_delimited
from backmodel.data.io.formats.json_records import record_in
from backmodel.data.io.formats.parquet import read_parquet
from backmodel.data.io.location import Location
from backmodel.data.io.table import TOP_ROWS, Cells, Table
from backmodel.data.io.unlabelled import Kinds
from backmodel.errors import DataError
from backmodel.phrases import counted, listed

# Spark calls JSON Lines .json.
FORMATS = {"parquet": "parquet", "csv": "csv", "tsv": "csv"}
FORMATS |= dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl")

# A batch is one worker's task, and all that its death loses. It ends at either size.
BATCH_ROWS = 1024
BATCH_BYTES = 2 * 2**20

_UNDECODED = re.compile("[\udc80-\udcff]")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"

Row = tuple[Cells, str | None]  # with what is wrong with it


@dataclass
class Batch:
    """`unread` has the lines of CSV that could not be cut into columns."""

    rows: list[Row] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)


class Survey(NamedTuple):
    """What reading a file through found. `rows` also counts the lines that were set aside."""

    rows: int
    notes: Sequence[str]
    declared: pa.Schema
    kinds: Kinds
    columns: Columns | None  # of a CSV file, whose header names them


class Whole(NamedTuple):
    rows: int
    notes: Sequence[str]
    schema: pa.Schema


@dataclass(frozen=True)
class Input:
    """`columns` are those of the first file that has any."""

    name: str
    location: Location
    files: Sequence[File]
    options: ReadOptions
    columns: Columns
    notes: Sequence[str]

    @classmethod
    def find(cls, data: str, options: ReadOptions) -> Self:
        source = File.at(data)
        if not source.exists():
            raise DataError(f"{source.name} does not exist. Check the path.")
        files, notes = _files(source)
        for file in files:
            table, rows = _open(file, options, lambda _: None)
            top = list(islice(rows, TOP_ROWS)) if FORMATS[file.format] == "jsonl" else []
            if top and not any(cells for cells, _ in top):
                raise DataError(
                    f"{file.name} is not JSON Lines. Save it with one object on each line."
                )
            if table.columns:
                break
        columns = find_columns(table, options, labelled=False)
        return cls(source.name, source.location, files, options, columns, notes)

    def joined(self, surveys: Sequence[Survey]) -> Whole:
        """The one table that the files make. Any of its cells may be missing."""
        if any(it.columns not in (None, self.columns) for it in surveys):
            raise DataError(
                f"The files in {self.name} name their texts differently. Run each kind apart."
            )
        try:
            declared = pa.unify_schemas(
                [it.declared for it in surveys], promote_options="permissive"
            )
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise DataError(
                f"The files in {self.name} do not make one Parquet table: {error}. "
                "Take out the file that differs, and run it apart."
            ) from None
        kinds = Kinds(self.name)
        for each in surveys:
            kinds.update(each.kinds)
        types = kinds.types() | {it.name: _optional(it.type) for it in declared}
        notes = [note for it in surveys for note in it.notes]
        return Whole(sum(it.rows for it in surveys), notes, pa.schema(types))


def survey(file: File, options: ReadOptions) -> Survey:
    """Raises on a fault that would lose rows, such as a quote that is not closed."""
    count = 0

    def set_aside(_: str) -> None:
        nonlocal count
        count += 1

    table, rows = _open(file, options, set_aside)
    kinds = Kinds(file.name, table.columns)
    for cells, _ in rows:
        count += 1
        kinds.add(cells)
    has_names = FORMATS[file.format] == "csv" and table.columns
    columns = find_columns(table, options, labelled=False) if has_names else None
    return Survey(count, table.notes, pa.schema(table.types), kinds, columns)


def batches(file: File, options: ReadOptions) -> Iterator[Batch]:
    batch, size = Batch(), 0
    _, rows = _open(file, options, lambda line: batch.unread.append(line))
    for row in rows:
        batch.rows.append(row)
        size += len(pickle.dumps(row))
        if len(batch.rows) == BATCH_ROWS or size >= BATCH_BYTES:
            yield batch
            batch, size = Batch(), 0
    yield batch


def _open(file: File, options: ReadOptions, set_aside: SetAside) -> tuple[Table, Iterator[Row]]:
    """The file's columns, and its rows with those of its partition."""
    format = FORMATS[file.format]
    if format == "jsonl":
        names = {it: None for cells, _ in islice(_records(file, options), TOP_ROWS) for it in cells}
        table = Table(file.name, list(names), lambda: iter(()), "line")
        rows = _records(file, options)
    elif format == "csv":
        table = read_delimited(file, options, set_aside)
        rows = (_decoded(cells, options) for _, cells in table.rows())
        if _UNDECODED.search("".join(table.columns)):
            raise DataError(f"{file.name}, in its header: {_undecodable(options)}")
    else:
        table = read_parquet(file, options)
        rows = ((cells, None) for _, cells in table.rows())
    if partition := _partition(file, but=table.columns):
        rows = (({**cells, **partition, **cells}, problem) for cells, problem in rows)
    return table, rows


def _records(file: File, options: ReadOptions) -> Iterator[Row]:
    for written in filter(str.strip, file.lines(options.encoding, KEEP_BYTES)):
        cells, problem = _decoded({"line": written.rstrip()}, options)
        try:
            yield record_in(cells["line"]), problem
        except ValueError as error:
            yield {}, f"{error} The line is: {cells['line']}"


def _decoded(cells: Cells, options: ReadOptions) -> Row:
    if all(cell.isascii() or not _UNDECODED.search(cell) for cell in cells.values()):
        return cells, None
    return {name: _UNDECODED.sub("\ufffd", it) for name, it in cells.items()}, _undecodable(options)


def _undecodable(options: ReadOptions) -> str:
    return f"It is not {options.encoding or 'UTF-8'}. Give --encoding."


def _partition(file: File, but: Sequence[str]) -> dict[str, str | None]:
    """Hive and Spark keep a column in the names of folders, such as `day=1`."""
    found = re.findall(r"([^/=]+)=([^/]*)/", file.location.path)
    return {
        unquote(name): None if value == _NO_PARTITION else unquote(value)
        for name, value in found
        if unquote(name) not in but
    }


def _optional(type_: pa.DataType) -> pa.DataType:
    """The type with no required field in it, since another file may lack one."""
    if pa.types.is_struct(type_):
        return pa.struct({it.name: _optional(it.type) for it in type_})
    if pa.types.is_list(type_):
        return pa.list_(_optional(type_.value_type))
    if pa.types.is_large_list(type_):
        return pa.large_list(_optional(type_.value_type))
    if pa.types.is_map(type_):
        return pa.map_(type_.key_type, _optional(type_.item_type))
    return type_


def _files(source: File) -> tuple[list[File], list[str]]:
    """Names that start with an underscore are other jobs' records, as Spark's are."""
    contents = source.contents() if source.location.is_folder() else {None: source}
    empty = {path for path, (size, _) in source.location.files().items() if not size}
    by_format = defaultdict(list)
    for path, file in contents.items():
        is_record = path and (is_about_labels(file) or any(it[0] == "_" for it in path.parts))
        if not (is_record or path in empty):
            by_format[FORMATS.get(file.format)].append(file)
    others = [file.name for file in by_format.pop(None, ())]
    if not (by_format or others):
        raise DataError(f"{source.name} is empty. Check that it was saved or exported in full.")
    if len(by_format) != 1:
        held = " and ".join(sorted(map(str, by_format))) or "none of them"
        raise DataError(
            f"{source.name}: give files of one of Parquet, CSV and JSON Lines. It has {held}. "
            "`backmodel classify` reads the other formats."
        )
    skipped = f"Skipped {counted(len(others), 'file')} of other kinds: {listed(others)}."
    return by_format.popitem()[1], [skipped] * bool(others)
