"""Each stored task has a registered model of its own, and so its own champion."""

from pathlib import Path

DEFAULT_NAME = "back"
_TASK = "task-"


def name_of(task: str | None) -> str:
    return f"{_TASK}{task}" if task else DEFAULT_NAME


def task_of(name: str) -> str | None:
    return name.removeprefix(_TASK) if name.startswith(_TASK) else None


def follow(task: str, version: str, uri: str | None, home: str | Path | None) -> str | None:
    """Make the task answer with this version of its own model. Returns a warning if it was given
    another model.

    The version goes into a new revision, so a tag keeps the model that it was checked with.
    """
    from backmodel.tasks.edits import Edit, EditTerms
    from backmodel.tasks.records import Address
    from backmodel.tasks.store import TaskStore

    store, model = TaskStore(uri, home), f"models:/{name_of(task)}"
    own = store.read(Address(task), unlabelled=False).settings.get("model")
    address = f"{model}/{version}"
    if own is None or own.startswith(f"{model}/"):
        store.edit(task, Edit(settings={"model": address}), EditTerms("Answer with its champion"))
    elif own != f"{model}@champion":
        return (
            f"The task {task} still answers with {own}, which it was set to. To change that: "
            f"backmodel task set {task} model={address}"
        )
    return None
