"""The one folder that holds all state."""

import os
from pathlib import Path


def resolve_home(home: str | Path | None = None) -> Path:
    """`home`, else `BACKMODEL_HOME`, else `~/.backmodel`. The folder is not created.

    The path is absolute, because Ray runs jobs and trials in folders of their own.
    """
    return Path(home or os.environ.get("BACKMODEL_HOME") or "~/.backmodel").expanduser().resolve()
