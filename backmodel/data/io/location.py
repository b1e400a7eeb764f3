"""Files and folders on a disk, a volume or an object store. Only this module uses `pyarrow.fs`."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

import pyarrow as pa
from pyarrow import fs

from backmodel.atomic import replacing
from backmodel.urls import escaped

_ADDRESS = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)


def is_address(source: str | Path) -> bool:
    return _ADDRESS.match(str(source)) is not None


@dataclass(frozen=True)
class Location:
    """A file or a folder under `root`, which need not exist.

    Only its address is pickled: each process uses its own keys.
    """

    root: str
    parts: tuple[str, ...] = ()

    @classmethod
    def at(cls, address: str | Path) -> "Location":
        """A local path, or a URI that pyarrow knows, such as s3://bucket/prefix."""
        root = str(address) if is_address(address) else str(Path(address).expanduser().absolute())
        _open(root)  # An address that cannot be used fails here, with a ValueError or an OSError.
        return cls(root)

    def __truediv__(self, name: str) -> "Location":
        return Location(self.root, (*self.parts, name))

    def beside(self, name: str) -> "Location":
        return self / ".." / name

    def __str__(self) -> str:
        # Built from the path, not from `root`, which may hold keys.
        return self.path if self.is_local else f"{self.filesystem.type_name}://{self.path}"

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def filesystem(self) -> fs.FileSystem:
        return _open(self.root)[0]

    @property
    def path(self) -> str:
        path = PurePosixPath(_open(self.root)[1])
        for part in self.parts:
            path = path.parent if part == ".." else path / part
        return str(path)

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    def exists(self) -> bool:
        return bool(self._info().type != fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self._info().type == fs.FileType.Directory)

    def is_pipe(self) -> bool:
        return bool(self._info().type == fs.FileType.Unknown)

    def files(self) -> dict[PurePosixPath, tuple[int, int]]:
        """The size and time of this file, or of each file under this folder, by relative path."""
        found = [self._info()]
        if self.is_folder():
            found = self.filesystem.get_file_info(fs.FileSelector(self.path, recursive=True))
        return {
            PurePosixPath(each.path).relative_to(self.path): (each.size, each.mtime_ns)
            for each in found
            if each.is_file
        }

    def stream(self, compression: str | None = None) -> pa.NativeFile:
        return self.filesystem.open_input_stream(self.path, compression=compression)

    def seekable(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    def names(self) -> list[str]:
        """What the folder holds: nothing, if it is absent or is a file."""
        if not self.is_folder():
            return []
        selector = fs.FileSelector(self.path, allow_not_found=True)
        return sorted(entry.base_name for entry in self.filesystem.get_file_info(selector))

    def read(self, name: str) -> bytes | None:
        """The file's content, or None if there is no such file."""
        try:
            with (self / name).stream() as file:
                return bytes(file.read())
        except FileNotFoundError:
            return None

    def write(self, name: str, content: str) -> None:
        """Replace a file whole or not at all. An object store does that by itself."""
        if self.is_local:
            with replacing(Path(self.path, name)) as draft:
                draft.write_bytes(content.encode())
            return
        with self.filesystem.open_output_stream(f"{self.path}/{name}") as file:
            file.write(content.encode())

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            if self.is_local:
                shutil.rmtree(self.path)
            else:
                self.filesystem.delete_dir(self.path)

    @contextmanager
    def filling(self) -> Iterator[Path]:
        """Yield a local path that does not exist yet. What is put there replaces this folder."""
        self.remove()
        if self.is_local:
            Path(self.path).parent.mkdir(parents=True, exist_ok=True)
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory() as scratch:
            yield (local := Path(scratch, "folder"))
            fs.copy_files(
                local, self.path, destination_filesystem=self.filesystem, use_threads=False
            )

    @contextmanager
    def reading(self) -> Iterator[Path]:
        """Yield a local path with this folder's content."""
        if self.is_local:
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory() as scratch:
            fs.copy_files(self.path, scratch, source_filesystem=self.filesystem)
            yield Path(scratch)

    def _info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)


@cache
def _open(root: str) -> tuple[fs.FileSystem, str]:
    if not is_address(root):
        return fs.LocalFileSystem(), root
    try:
        address = escaped(root)
    except ValueError:  # Its words could quote a password.
        raise OSError("its port is not a number") from None
    filesystem, path = fs.FileSystem.from_uri(address)
    return filesystem, path
