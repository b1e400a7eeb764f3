"""The folder of results, which no reader can take for complete until it is.

Files are written under `_partial`, which Arrow and Spark pass over, and moved up at the end. Until
then a marker lies in the folder, and stops a reader that opens the folder whole.
"""

import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from backmodel.data.io.files import KEEP_BYTES, File
from backmodel.data.io.location import Location
from backmodel.data.io.table import Cells
from backmodel.data.io.writing import WRITERS, arrow_table
from backmodel.errors import DataError

INCOMPLETE, PARTIAL, SUCCESS, UNREAD = "INCOMPLETE", "_partial", "_SUCCESS", "_unread.txt"
COUNTS = ("rows", "without_text", "errors", "truncated", "unread")
PART_BYTES = 64 * 2**20  # before compression. The driver holds one part.


class Labelled(NamedTuple):
    """A batch's rows, as `Output.encoded` gives them, and the lines that were set aside."""

    rows: pa.Table | bytes
    unread: Sequence[str]
    counts: Counter[str]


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

    def encoded(self, schema: pa.Schema, rows: Sequence[Cells]) -> pa.Table | bytes:
        """Workers do this, so that the driver has only to join what they give."""
        if self.format == "parquet":
            return arrow_table(schema, rows)
        return self._text(schema, rows)[len(self._text(schema, [])) :]

    def write(self, schema: pa.Schema, batches: Iterable[Labelled]) -> dict[str, int]:
        """Write all but the job's record, and return `COUNTS`. With no rows, one part is empty."""
        counts, held, size, parts = Counter[str](), list[Any](), 0, 0
        with self._writing(), ExitStack() as stack:
            self._begin()
            unread = None
            for batch in batches:
                if size >= PART_BYTES and batch.counts["rows"]:
                    self._write_part(parts, schema, held)
                    held, size, parts = [], 0, parts + 1
                held.append(batch.rows)
                size += len(batch.rows) if isinstance(batch.rows, bytes) else batch.rows.nbytes
                counts += batch.counts
                for line in batch.unread:
                    unread = unread or stack.enter_context(self._open(UNREAD))
                    unread.write(line.removesuffix("\n").encode(errors=KEEP_BYTES) + b"\n")
            self._write_part(parts, schema, held)
        return {name: counts[name] for name in COUNTS}

    def finish(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Move the files up, and say that the job succeeded."""
        folder, partial = self.folder, self.folder / PARTIAL
        with self._writing():
            for name in partial.names():
                folder.filesystem.move((partial / name).path, (folder / name).path)
            partial.remove()
            folder.write(SUCCESS, json.dumps(record, indent=2) + "\n")
            folder.filesystem.delete_file((folder / INCOMPLETE).path)
        return dict(record)

    def _begin(self) -> None:
        """Remove what an unfinished job left, and nothing else."""
        self.folder.write(INCOMPLETE, "`backmodel batch` has not finished writing this folder.\n")
        (self.folder / PARTIAL).remove()
        for name in self.folder.names():
            if name in (SUCCESS, UNREAD) or name.startswith("part-"):
                self.folder.filesystem.delete_file((self.folder / name).path)
        if self.folder.is_local:
            self.folder.filesystem.create_dir((self.folder / PARTIAL).path)

    def _write_part(self, number: int, schema: pa.Schema, held: Sequence[Any]) -> None:
        with self._open(f"part-{number:05}.{self.format}") as file:
            if self.format == "parquet":
                pq.write_table(pa.concat_tables([schema.empty_table(), *held]), file)
            else:
                file.writelines([self._text(schema, []), *held])

    def _open(self, name: str) -> pa.NativeFile:
        return self.folder.filesystem.open_output_stream((self.folder / PARTIAL / name).path)

    def _text(self, schema: pa.Schema, rows: Sequence[Cells]) -> bytes:
        WRITERS[self.format](content := io.BytesIO(), schema, rows)
        return content.getvalue()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = str(error.strerror or error).rstrip(".")
            raise DataError(
                f"Cannot write {self.folder}: {cause}. Make room, or choose another place."
            ) from None
