"""One reader a format. Each takes a file and the read options, and returns a `Table`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from backmodel.data.io.columns import ReadOptions
from backmodel.data.io.exports import plain_table
from backmodel.data.io.files import File
from backmodel.data.io.formats import mail
from backmodel.data.io.formats.delimited import read_delimited
from backmodel.data.io.formats.dialogflow import is_phrases, read_phrases
from backmodel.data.io.formats.fasttext import is_fasttext, read_fasttext
from backmodel.data.io.formats.json_records import read_json
from backmodel.data.io.formats.parquet import read_parquet
from backmodel.data.io.formats.plain import read_documents, read_lines
from backmodel.data.io.formats.rasa import read_rasa
from backmodel.data.io.formats.workbook import read_workbook
from backmodel.data.io.table import Row, Table, characters_in
from backmodel.errors import DataError
from backmodel.limits import MAX_COLUMNS, MAX_FILE, MAX_ROWS

Reader = Callable[[File, ReadOptions], Table]

READERS: dict[str, Reader] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": read_json,
    "ndjson": read_json,
    "json": read_json,
    "parquet": read_parquet,
    "xlsx": read_workbook,
}


def open_table(file: File, options: ReadOptions, *, labelled: bool = True) -> Table:
    """Read as much of `file` as it takes to know its columns.

    Labelled rows will all be held in memory, so there is a limit to their number and size.
    """
    read = _reader_of(file, options, labelled)
    is_folder = file.location.is_folder()
    if labelled and not is_folder:
        file.check_size()
    table = read(file, options)
    if len(table.columns) > MAX_COLUMNS.value:
        raise MAX_COLUMNS.error(f"{file.name} has")
    table = _limited(table) if labelled else table
    if is_folder or (plain := plain_table(table, options, labelled=labelled)) is table:
        return table
    return _limited(plain) if labelled else plain  # One record may have become many rows.


def _limited(table: Table) -> Table:
    return replace(table, rows=partial(_within_limits, table))


def _within_limits(table: Table) -> Iterator[Row]:
    """A file's size does not tell all: Parquet and xlsx store a repeated string once."""
    max_rows, room = MAX_ROWS.value, MAX_FILE.value
    for count, row in enumerate(table.rows(), 1):
        if count > max_rows:
            raise MAX_ROWS.error(f"{table.name} has")
        if (room := room - characters_in(row[1])) < 0:
            raise MAX_FILE.error(f"{table.name} unpacks to")
        yield row


def _reader_of(file: File, options: ReadOptions, labelled: bool) -> Reader:
    if not file.exists():
        raise DataError(f"{file.name} does not exist. Check the path.")
    if file.location.is_pipe():
        raise DataError(
            f"{file.name} is a pipe or a device, which cannot be read twice. Save it as a file, "
            "or pipe texts to `backmodel classify -`."
        )
    if file.location.is_folder() or file.format in mail.FORMATS:
        return partial(read_documents, labelled=labelled)
    if is_phrases(file):
        return read_phrases
    if file.format in ("yml", "yaml"):
        return read_rasa
    if file.format not in READERS and options.header and is_fasttext(file, options):
        return read_fasttext
    if file.format == "txt":
        # Labelled text is what spreadsheets save as "Text (tab delimited)".
        return read_delimited if labelled else read_lines
    if file.format not in READERS:
        extensions = ", ".join(f".{format}" for format in (*READERS, *mail.FORMATS))
        raise DataError(
            f"{file.name} is in no known format. Save it as one of {extensions} or .txt, "
            "gzipped or not. If it is an archive, unpack it and give the folder."
        )
    return READERS[file.format]
