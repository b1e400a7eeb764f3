"""Reading, editing, measuring and reviewing tasks."""

import asyncio
from collections import Counter
from typing import Annotated, Any

from fastapi import Body, Header, Path, Query

from backmodel.data.label_set import LabelSet
from backmodel.inputs import as_examples, as_labels, as_texts
from backmodel.phrases import plain as plain_text
from backmodel.phrases import tidy
from backmodel.records import Text
from serving.api.guard import guarded_router
from serving.api.limits import enforce
from serving.api.samples import EXAMPLES, TEXT
from serving.api.schemas import plain
from serving.api.tasks import schemas
from serving.api.tasks.store import Store
from serving.messages import Job, TaskSpec

router = guarded_router("tasks", admin=True)

Name = Annotated[str, Path(examples=["example"])]
NameAt = Annotated[str, Path(description="NAME, or NAME@REVISION", examples=["example"])]
RetryKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", description="An edit that comes again with it is made once"),
]
Offset = Annotated[int, Query(ge=0, le=2**31)]
PageSize = Annotated[int, Query(ge=1, le=1_000)]

_CORRECTION = {"add": [{"text": TEXT, "label": "billing"}], "note": "A correction"}


@router.get("/v1/tasks")
async def list_tasks(tasks: Store) -> schemas.TaskList:
    """List the stored tasks, and those that are served from files."""
    found = {it.name: it.summary() for it in await tasks.run(lambda store: store.heads())}
    for status in await tasks.replicas.survey() if tasks.config.tasks else ():
        for name, facts in status.tasks.items():
            sizes = {"labels": len(facts.labels), "examples": facts.examples}
            found[name] = {"name": name, "revision": None, **sizes}
    summaries = [schemas.TaskSummary(**found[name]) for name in sorted(found)]
    return schemas.TaskList(tasks=summaries, keep_unsure=tasks.config.keep_unsure)


@router.put("/v1/tasks/{name}")
async def put_task(
    name: Name,
    request: Annotated[schemas.PutRequest, Body(examples=[{"examples": EXAMPLES}])],
    tasks: Store,
    key: RetryKey = None,
) -> schemas.EditAnswer:
    """Make a task, or replace all that it holds."""
    examples, labels = as_examples(plain(request.examples)), as_labels(plain(request.labels))
    terms = request.terms(key)._replace(if_revision=request.if_revision or 0)
    return await tasks.revise(name, lambda store: store.put(name, examples, labels, terms))


@router.get("/v1/tasks/{name}")
async def get_task(name: NameAt, tasks: Store) -> schemas.TaskDetail:
    """Describe a task's labels."""
    task, content = await tasks.read(name)
    sizes = Counter(label for _, label in content.examples)
    labels = [
        schemas.LabelSummary(**it._asdict(), examples=sizes[it.name]) for it in content.labels
    ]
    texts = {text for text, _ in content.examples}
    return schemas.TaskDetail(**vars(task), examples=len(texts), labels=labels)


@router.get("/v1/tasks/{name}/examples")
async def list_examples(
    name: NameAt,
    tasks: Store,
    label: Annotated[str | None, Query(description="Only those with this label")] = None,
    word: Annotated[str, Query(description="Only those that contain this, in any case")] = "",
    offset: Offset = 0,
    limit: PageSize = 100,
) -> schemas.ExamplePage:
    """Page through a task's examples, in the order they first came."""
    task, content = await tasks.read(name)
    found = await asyncio.to_thread(_matching, content, label and tidy(label), word)
    page = [
        schemas.StoredExample(**text._asdict(), label=sorted(labels) if labels[1:] else labels[0])
        for text, labels in found[offset : offset + limit]
    ]
    return schemas.ExamplePage(**vars(task), total=len(found), examples=page)


@router.post("/v1/tasks/{name}/edits")
async def edit_task(
    name: Name,
    request: Annotated[schemas.EditRequest, Body(examples=[_CORRECTION])],
    tasks: Store,
    key: RetryKey = None,
) -> schemas.EditAnswer:
    """Add, correct and remove examples and labels. The next request sees the edit."""
    edit, terms = request.as_edit(), request.terms(key)
    return await tasks.revise(name, lambda store: store.edit(name, edit, terms))


@router.get("/v1/tasks/{name}/history")
async def get_history(
    name: Name, tasks: Store, offset: Offset = 0, limit: PageSize = 100
) -> schemas.History:
    """List a task's revisions. One that is served from a file has none."""
    if name in tasks.config.tasks:
        return schemas.History(name=name, revisions=[])
    revisions = await tasks.run(lambda store: store.history(name, offset, limit))
    return schemas.History(name=name, revisions=revisions)


@router.post("/v1/tasks/{name}/rollback")
async def roll_back_task(
    name: Name,
    request: Annotated[schemas.RollbackRequest, Body(examples=[{"revision": 1}])],
    tasks: Store,
    key: RetryKey = None,
) -> schemas.EditAnswer:
    """Make a new revision with the content of an earlier one."""
    terms = request.terms(key)
    return await tasks.revise(name, lambda store: store.roll_back(name, request.revision, terms))


@router.get("/v1/tasks/{name}/report")
async def get_report(name: NameAt, tasks: Store) -> dict[str, Any]:
    """Measure a task on its own examples: accuracy, thresholds, and labels that look wrong."""
    report: dict[str, Any] = await tasks.replicas.call("episodic", "report", name)
    return report


@router.post("/v1/tasks/{name}/review")
async def review_texts(
    name: NameAt,
    request: Annotated[schemas.ReviewRequest, Body(examples=[{"texts": [TEXT]}])],
    tasks: Store,
) -> dict[str, Any]:
    """Say which texts to label next, and which groups of them fit no label."""
    job = Job(tuple(as_texts(plain(request.texts))), TaskSpec(task=name))
    enforce(tasks.config.limits, job, "reviewed_texts")
    review: dict[str, Any] = await tasks.replicas.call("episodic", "review", job, request.count)
    return review


@router.delete("/v1/tasks/{name}")
async def delete_task(name: Name, tasks: Store) -> dict[str, str]:
    """Remove a task with all its revisions. This cannot be undone."""
    tasks.require_stored(name)
    await tasks.run(lambda store: store.delete(name))
    return {"name": name}


def _matching(content: LabelSet, label: str | None, word: str) -> list[tuple[Text, list[str]]]:
    labels_of: dict[Text, list[str]] = {}
    for text, its in dict.fromkeys(content.examples):
        labels_of.setdefault(text, []).append(its)
    wanted = plain_text(word)
    return [
        (text, labels)
        for text, labels in labels_of.items()
        if (label is None or label in labels) and (not wanted or wanted in plain_text(text.text))
    ]
