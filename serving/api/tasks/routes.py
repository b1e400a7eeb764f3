"""Reading, editing, measuring and reviewing tasks."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Body, Header, Path, Query

from backmodel.engine.names import is_catch_all
from backmodel.inputs import as_texts
from backmodel.phrases import plain as plain_text
from backmodel.phrases import tidy
from backmodel.records import NO_LABEL, Example, Text
from backmodel.tasks.records import Address, Content, Kind
from backmodel.tasks.texts import identity
from serving.api.guard import guarded_router
from serving.api.samples import EXAMPLES, TEXT
from serving.api.schemas import plain
from serving.api.tasks import schemas
from serving.api.tasks.store import Store
from serving.messages import Job, TaskSpec

router = guarded_router("tasks", admin=True)

Name = Annotated[str, Path(examples=["example"])]
NameAt = Annotated[str, Path(description="NAME, NAME@REVISION or NAME@TAG", examples=["example"])]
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
    for name, file in tasks.service.files.items():
        sizes = {"labels": len(file.facts.labels), "examples": file.facts.examples}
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
    edit = request.as_edit()
    terms = request.terms(key)._replace(if_revision=request.if_revision or 0)
    return await tasks.revise(name, lambda store: store.edit(name, edit, terms, create=True))


@router.get("/v1/tasks/{name}")
async def get_task(name: NameAt, tasks: Store) -> schemas.TaskDetail:
    """Describe a task: its labels, sizes, settings and tags."""
    task, content = await tasks.read(name)
    sizes = Counter(label for _, label in content.examples)
    labels = [
        schemas.LabelSummary(**it._asdict(), examples=sizes[it.name], is_catch_all=is_catch_all(it))
        for it in content.labels
    ]
    texts = {text for text, _ in content.examples}
    detail = schemas.TaskDetail(**vars(task), examples=len(texts), labels=labels)
    if isinstance(content, Content):
        detail.tests, detail.unlabelled = content.sizes["tests"], content.sizes["unlabelled"]
        detail.teachers = Counter(content.taught.values())
        detail.settings, detail.tags = dict(content.settings), dict(content.head.tags)
    return detail


@router.get("/v1/tasks/{name}/examples")
async def list_examples(
    name: NameAt,
    tasks: Store,
    kind: Annotated[Kind, Query(description="Which of its rows")] = "examples",
    label: Annotated[str | None, Query(description="Only those with it. Empty for none.")] = None,
    teacher: Annotated[str | None, Query(description="Only its own. Empty for people's.")] = None,
    word: Annotated[str, Query(description="Only those that contain this, in any case")] = "",
    shuffled: Annotated[bool, Query(description="In a random order, which stays the same")] = False,
    offset: Offset = 0,
    limit: PageSize = 100,
) -> schemas.ExamplePage:
    """Page through a task's examples, tests or unlabelled texts, in the order they first came."""
    task, content = await tasks.read(name, unlabelled=kind == "unlabelled")
    if isinstance(content, Content):
        rows, taught = content.rows(kind), content.taught
    else:
        rows, taught = content.examples if kind == "examples" else [], {}
    if teacher is not None:
        rows = [it for it in rows if taught.get(it.text, "") == teacher]
    found = await asyncio.to_thread(_matching, rows, label and tidy(label), word)
    if shuffled:
        await asyncio.to_thread(found.sort, key=lambda it: identity(it[0]))
    page = [
        schemas.StoredExample(
            **text._asdict(),
            label=sorted(labels) if labels[1:] else None if labels == [NO_LABEL] else labels[0],
            teacher=taught.get(text),
        )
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
    """Change labels, rows, settings and tags. The next request sees the edit."""
    edit, terms = request.as_edit(), request.terms(key)
    return await tasks.revise(name, lambda store: store.edit(name, edit, terms), terms.dry_run)


@router.get("/v1/tasks/{name}/history")
async def get_history(
    name: Name, tasks: Store, offset: Offset = 0, limit: PageSize = 100
) -> schemas.History:
    """List a task's revisions and the moves of its tags. One from a file has none."""
    if name in tasks.config.tasks:
        return schemas.History(name=name, revisions=[])
    revisions = await tasks.run(lambda store: store.history(name, offset, limit))
    moves = await tasks.run(lambda store: store.tag_moves(name, offset, limit))
    return schemas.History(name=name, revisions=revisions, tag_moves=moves)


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
    """Measure a task on its tests, or else its examples: accuracy, thresholds and suspects."""
    return await tasks.service.report(name)


@router.get("/v1/tasks/{name}/comparison")
async def compare_revisions(
    name: NameAt,
    against: Annotated[str, Query(description="A revision or a tag", examples=["1"])],
    tasks: Store,
) -> dict[str, Any]:
    """Say how far a revision is ahead of another on its tests, and which answers differ."""
    return await tasks.compare(name, f"{Address.of(name).name}@{against}")


@router.post("/v1/tasks/{name}/review")
async def review_texts(
    name: NameAt,
    request: Annotated[schemas.ReviewRequest, Body(examples=[{"texts": [TEXT]}])],
    tasks: Store,
) -> dict[str, Any]:
    """Say which texts to label next, and which groups of them fit no label."""
    job = Job(tuple(as_texts(plain(request.texts))), TaskSpec(task=name))
    return await tasks.service.review(job, request.count)


@router.delete("/v1/tasks/{name}")
async def delete_task(name: Name, tasks: Store) -> dict[str, str]:
    """Remove a task with all its revisions. This cannot be undone."""
    tasks.require_stored(name)
    await tasks.run(lambda store: store.delete(name))
    return {"name": name}


def _matching(
    rows: Sequence[Example], label: str | None, word: str
) -> list[tuple[Text, list[str]]]:
    labels_of: dict[Text, list[str]] = {}
    for text, its in dict.fromkeys(rows):
        labels_of.setdefault(text, []).append(its)
    wanted = plain_text(word)
    return [
        (text, labels)
        for text, labels in labels_of.items()
        if (label is None or label in labels) and (not wanted or wanted in plain_text(text.text))
    ]
