"""Each stored task has a registered model of its own, and so its own champion."""

from pathlib import Path

DEFAULT_NAME = "back"
_TASK = "task-"


def name_of(task: str | None) -> str:
    return f"{_TASK}{task}" if task else DEFAULT_NAME


def task_of(name: str) -> str | None:
    return name.removeprefix(_TASK) if name.startswith(_TASK) else None


def follow(task: str, uri: str | None, home: str | Path | None) -> str | None:
    """Make the task answer with its champion. Returns a warning if it was given another model."""
    from backmodel.tasks.records import Address, Edit, EditTerms
    from backmodel.tasks.store import TaskStore

    store, address = TaskStore(uri, home), f"models:/{name_of(task)}@champion"
    own = store.read(Address(task), unlabelled=False).settings.get("model")
    if own is None:
        store.edit(task, Edit(settings={"model": address}), EditTerms("Answer with its champion"))
    elif own != address:
        return (
            f"The task {task} still answers with {own}, which it was set to. To change that: "
            f"backmodel task set {task} model={address}"
        )
    return None
