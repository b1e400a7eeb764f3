"""Reading a user's files, whose failures to open or decode are `DataError`s."""

import io
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Self

import pyarrow as pa

from backmodel.data.io.location import Location, is_address
from backmodel.errors import DataError
from backmodel.limits import MAX_FILE, MAX_LINE
from backmodel.urls import without_secrets

KEEP_BYTES = "surrogateescape"  # `errors` that decodes any bytes, and can give them back

_FROM_ADDRESS = re.compile(r"[\w+.-]+://.*")
_CHUNK_BYTES = 2**20
_TABLE_LOGS = frozenset({"_delta_log", ".hoodie"})


def format_of(path: str | Path) -> str:
    """The extension in lower case, under any `.gz`: `csv` for `Tickets.CSV.gz`."""
    return PurePosixPath(str(path).lower().removesuffix(".gz")).suffix.removeprefix(".")


@dataclass(frozen=True)
class File:
    """A file or a folder. `name` is what messages call it."""

    name: str
    location: Location

    @classmethod
    def at(cls, source: str | Path) -> Self:
        """Locate a path or an `s3://` address, which need not exist."""
        if source == "":  # as an unset shell variable leaves, and not the current folder
            raise DataError("A file's name is blank. Give its path.")
        name = without_secrets(str(source)) if is_address(source) else str(source)
        if is_address(source) and not name.startswith("s3://"):
            raise DataError(f"{name}: only s3:// addresses can be read. Download the file first.")
        with _reading(name):
            return cls(name, Location.at(source))

    @property
    def format(self) -> str:
        return format_of(self.location.name)

    @property
    def stem(self) -> str:
        """The file's own name, less its format and any `.gz`."""
        name = self.location.name
        return PurePosixPath(name[: -len(".gz")] if self._gzipped else name).stem

    def exists(self) -> bool:
        with _reading(self.name):
            return self.location.exists()

    def beside(self, name: str) -> Self:
        """The file of that name in the same folder."""
        folder, slash, _ = self.name.rstrip("/").rpartition("/")
        return type(self)(folder + slash + name, self.location.beside(name))

    def contents(self) -> dict[PurePosixPath, Self]:
        """Every file under this folder by its relative path, in order, less hidden files."""
        with _reading(self.name):
            paths = sorted(self.location.files())
            if _TABLE_LOGS & {*(part for it in paths for part in it.parts), *self._table_names()}:
                raise DataError(
                    f"{self.name} holds files of a Delta Lake or Hudi table, which keeps deleted "
                    "and superseded rows in them. Export the table's current rows as Parquet."
                )
        return {
            path: type(self)(f"{self.name.rstrip('/')}/{path}", self.location / str(path))
            for path in paths
            if not any(part.startswith((".", "__MACOSX")) for part in path.parts)
        }

    def check_size(self) -> None:
        """Refuse a file that is too large to hold in memory, without holding it."""
        limit, size = MAX_FILE.value, 0
        with _reading(self.name):
            if not self._gzipped:
                size = sum(size for size, _ in self.location.files().values())
            else:  # The size that gzip records wraps round at 4 GB, and may be false.
                with self._stream() as stream:
                    while size <= limit and (chunk := stream.read(_CHUNK_BYTES)):
                        size += len(chunk)
        if size > limit:
            raise MAX_FILE.error(f"{self.name} {'unpacks to' if self._gzipped else 'has'}")

    def lines(self, encoding: str | None = None, errors: str = "strict") -> Iterator[str]:
        """Stream the lines of `text`. Raises on one that is too long, before it is all read."""
        limit = MAX_LINE.value
        with self.text(encoding, errors) as stream:
            for number, line in enumerate(iter(partial(stream.readline, limit + 1), ""), 1):
                if len(line) > limit:
                    raise MAX_LINE.error(f"{self.name}, line {number} has")
                yield line

    @contextmanager
    def text(self, encoding: str | None = None, errors: str = "strict") -> Iterator[IO[str]]:
        """Stream the file as text, with every kind of line end read as a line feed."""
        with _reading(self.name), io.BufferedReader(self._stream()) as stream:
            # UTF-16 can pass for UTF-8, and would be read as nonsense.
            if encoding is None and b"\0" in stream.peek(4)[:4]:
                raise _undecodable(self.name, encoding, stream.read(12))
            try:
                yield io.TextIOWrapper(stream, encoding=encoding or "utf-8-sig", errors=errors)
            except UnicodeDecodeError as error:
                near = error.object[max(error.start - 15, 0) : error.end + 5]
                raise _undecodable(self.name, encoding, near) from None

    @contextmanager
    def seekable(self) -> Iterator[pa.NativeFile]:
        """Open the file for random access. A gzipped one is unpacked into memory."""
        with _reading(self.name):
            if self._gzipped:
                self.check_size()
                with self._stream() as stream:
                    yield pa.BufferReader(stream.read())
            else:
                with self.location.seekable() as file:
                    yield file

    def _table_names(self) -> list[str]:
        """For a partition such as `day=1`, what the folder of its whole table holds."""
        table = self.location
        while "=" in table.name:
            table = table / ".."
        return table.names()

    @property
    def _gzipped(self) -> bool:
        return self.location.name.lower().endswith(".gz")

    def _stream(self) -> pa.NativeFile:
        return self.location.stream("gzip" if self._gzipped else None)


@contextmanager
def standard_input(format: str) -> Iterator[File]:
    """Standard input, copied to a temporary file so that it can be read more than once."""
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="backmodel-"))
            path = Path(folder) / f"input.{format}"
            with path.open("wb") as copy:
                shutil.copyfileobj(sys.stdin.buffer, copy)
        except OSError as error:
            raise DataError(
                f"Cannot copy standard input to a temporary file: {error.strerror or error}. "
                "Make room, or set TMPDIR to another folder."
            ) from None
        yield replace(File.at(path), name="standard input")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise DataError(f"{name} does not exist. Check the path.") from None
    except MemoryError:
        raise DataError(f"{name} does not fit in memory. Free some, or split the file.") from None
    except (OSError, UnicodeError, pa.ArrowException) as error:
        said = str(error).partition("\n")[0]
        cause = _FROM_ADDRESS.sub(lambda it: without_secrets(it[0]), said).rstrip(".")
        raise DataError(
            f"{name} cannot be read: {cause}. Check that it is complete, that it is what its "
            "extension says, and that you have access to it."
        ) from None


def _undecodable(name: str, encoding: str | None, near: bytes) -> DataError:
    return DataError(
        f"{name} is not {encoding or 'UTF-8'} text (near {repr(near)[1:]}). Save it as UTF-8, or "
        "name its encoding, as in --encoding cp1252 or --encoding utf-16."
    )
