"""The folder of results, which no reader can take for complete until it is.

Files are written under `_partial`, which Arrow and Spark pass over, and moved up at the end. Until
then a marker lies in the folder, and stops a reader that opens the folder whole.
"""

import hashlib
import io
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from ray.data.block import BlockAccessor
from ray.data.datasource import BlockBasedFileDatasink, WriteResult

from backmodel.data.io.files import File
from backmodel.data.io.location import Location
from backmodel.data.io.table import Cells
from backmodel.data.io.writing import WRITERS, arrow_table
from backmodel.errors import DataError

INCOMPLETE, PARTIAL, SUCCESS, UNREAD = "INCOMPLETE", "_partial", "_SUCCESS", "_unread.txt"
STATUS = "__backmodel_status"  # a column that the sink counts, and does not write
ROWS_PER_FILE = 100_000


@dataclass(frozen=True)
class Output:
    folder: Location
    format: str

    @classmethod
    def at(cls, out: str, format: str, source: Location) -> Self:
        """Refuse a folder that holds anything but an unfinished job's files."""
        file = File.at(out)
        folder, names = file.location, file.location.names()
        if PurePosixPath(str(folder)).is_relative_to(str(source)):
            raise DataError(f"--out {file.name} is within the input. Choose another folder.")
        if (names and INCOMPLETE not in names) or (file.exists() and not folder.is_folder()):
            raise DataError(f"--out {file.name} is not an empty folder. Name a new one.")
        return cls(folder, format)

    def begin(self) -> None:
        """Remove what an unfinished job left, and nothing else."""
        self.folder.write(INCOMPLETE, "`backmodel batch` has not finished writing this folder.\n")
        (self.folder / PARTIAL).remove()
        for name in self.folder.names():
            if name in (SUCCESS, UNREAD) or name.startswith("part-"):
                self.folder.filesystem.delete_file((self.folder / name).path)

    def block(self, schema: pa.Schema, rows: Sequence[Cells], statuses: Sequence[str]) -> pa.Table:
        """Rows as the sink takes them. In a text format, each is its own finished line."""
        if self.format == "parquet":
            table = arrow_table(schema, rows)
        else:
            header = len(self.written(schema, []))
            lines = [self.written(schema, [row])[header:] for row in rows]
            table = pa.table({"line": pa.array(lines, pa.large_binary())})
        return table.append_column(STATUS, pa.array(statuses, pa.string()))

    def written(self, schema: pa.Schema, rows: Sequence[Cells]) -> bytes:
        WRITERS[self.format](content := io.BytesIO(), schema, rows)
        return content.getvalue()

    def keep_unread(self, row: Any) -> str:
        """pyarrow's `invalid_row_handler`. A line that is read twice is still kept once."""
        if row.text.strip(" \t,;|"):
            name = hashlib.sha256(f"{row.number} {row.text}".encode()).hexdigest()[:24]
            (self.folder / PARTIAL / "unread").write(name, f"{row.text}\n")
        return "skip"

    def finish(self, sink: "Sink", record: Mapping[str, Any]) -> dict[str, Any]:
        """Move the files up, and return all that `_SUCCESS` says."""
        folder, partial = self.folder, self.folder / PARTIAL
        parts = [name for name in partial.names() if name.endswith(f".{self.format}")]
        for number, name in enumerate(parts):
            target = folder / f"part-{number:05}.{self.format}"
            folder.filesystem.move((partial / name).path, target.path)
        unread = partial / "unread"
        if lines := [(unread.read(name) or b"").decode() for name in unread.names()]:
            folder.write(UNREAD, "".join(lines))
        counts = {name: sink.counts[name] for name in ("without_text", "errors", "truncated")}
        whole = {**record, "rows": sink.counts.total(), **counts, "unread": len(lines)}
        partial.remove()
        folder.write(SUCCESS, json.dumps(whole, indent=2) + "\n")
        folder.filesystem.delete_file((folder / INCOMPLETE).path)
        return whole


class Sink(BlockBasedFileDatasink):
    """Ray names a file after its task, so a task that is tried again replaces its own file."""

    def __init__(self, output: Output, schema: pa.Schema) -> None:
        partial = output.folder / PARTIAL
        super().__init__(
            partial.path,
            filesystem=partial.filesystem,
            file_format=output.format,
            min_rows_per_file=ROWS_PER_FILE,
        )
        self._output, self._schema = output, schema
        self.counts = Counter[str]()

    def write(self, blocks: Iterable[Any], ctx: Any) -> Any:
        if not (self._output.folder / INCOMPLETE).exists():
            raise DataError(
                f"A node cannot see {self._output.folder}. Give --out a volume that every node "
                "mounts at the same path, or an s3:// address."
            )
        tables = [block for block in blocks if len(block)]
        super().write(tables, ctx)
        return Counter(status for table in tables for status in table[STATUS].to_pylist())

    def write_block_to_file(self, block: BlockAccessor, file: pa.NativeFile) -> None:
        table = block.to_arrow().drop_columns(STATUS)
        if self._output.format == "parquet":
            pq.write_table(table, file)
        else:
            file.write(self._output.written(self._schema, []) + b"".join(table["line"].to_pylist()))

    def on_write_complete(self, write_result: WriteResult[Any]) -> None:
        self.counts = sum(write_result.write_returns, Counter[str]())
