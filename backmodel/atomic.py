"""Writing a file or a folder whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path that does not exist yet. The file or folder that the block makes there takes
    the place of `path`, unless the block raises."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as scratch:
        draft, aside = Path(scratch, "new"), Path(scratch, "old")
        yield draft
        try:  # A folder takes two renames, and an interruption between them must lose nothing.
            if draft.is_dir() and path.is_dir():
                path.rename(aside)
            draft.replace(path)
        finally:
            if aside.exists() and not path.exists():
                aside.rename(path)
