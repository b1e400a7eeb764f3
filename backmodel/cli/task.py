"""`backmodel task`: the store of tasks."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backmodel.cli import options
from backmodel.cli.options import HomeOption, JsonOption, TasksUriOption
from backmodel.config import BUILT_IN_MODELS
from backmodel.errors import BackmodelError, DataError, SettingsError
from backmodel.phrases import counted, listed, printable
from backmodel.records import Label
from backmodel.tasks.changes import Changes, Edited, Revision, TagMove
from backmodel.tasks.edits import Edit, EditTerms
from backmodel.tasks.records import PREFIX, Address, Kind

if TYPE_CHECKING:
    from backmodel.data import ReadOptions
    from backmodel.tasks.store import TaskStore

task = typer.Typer(help="Store label sets, and keep every revision of them.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The task.")]
NameAt = Annotated[str, typer.Argument(metavar="NAME[@REVISION|@TAG]", help="The task.")]
KindOption = Annotated[
    Kind | None, typer.Option("--as", help="Which kind of rows. By default, examples.")
]
TeacherOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The examples are this model's, and not people's."),
]
NoteOption = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the history.")]


@task.command("import")
@options.reading_flags
def import_(
    name: Name,
    data: Annotated[str, typer.Argument(metavar="DATA", help=options.DATA_HELP)],
    kind: KindOption = None,
    replaces: Annotated[
        bool,
        typer.Option(
            "--replace", help="Also remove such rows as DATA lacks, and with examples such labels."
        ),
    ] = False,
    none_label: options.NoneLabelOption = None,
    teacher: TeacherOption = None,
    note: NoteOption = None,
    *,
    reading: "ReadOptions",
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a task, or add to one. A text that it has already gets the labels that DATA gives it."""
    from backmodel.data.label_set import read_for_import

    _check_teacher(teacher, kind)
    reading = replace(reading, none_label=none_label)
    given = read_for_import(data, reading, home, kind, teacher)
    for warning in given.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    edit = given.as_edit((kind or "examples") if replaces else None, teacher)
    edited = _store(reading.tasks_uri, home).edit(name, edit, EditTerms(note), create=True)
    _show(edited, as_json)
    changes = edited.changes
    if (changes.removed or changes.removed_tests or changes.removed_unlabelled) and not as_json:
        typer.echo(f"To undo it: backmodel task rollback {name} {edited.revision - 1}")


@task.command()
def export(
    name: NameAt,
    kind: KindOption = None,
    teacher: TeacherOption = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A .csv, .tsv, .jsonl, .json, .parquet or .xlsx file. Without it, CSV is printed.",
        ),
    ] = None,
    home: HomeOption = None,
    tasks_uri: TasksUriOption = None,
) -> None:
    """Write a revision's rows. Examples get a labels file beside them if their labels need one."""
    from backmodel.data.io import export as files
    from backmodel.data.io.writing import WRITERS

    _check_teacher(teacher, kind)
    labelled = kind != "unlabelled"
    content = _store(tasks_uri, home).read(Address.of(name), unlabelled=not labelled)
    if kind in ("tests", "unlabelled"):
        rows, labels = content.rows(kind), list[Label]()
    else:
        rows, labels = content.examples_by(teacher), list(content.labels)
        if others := sorted(set(content.taught.values()) - {teacher}):
            left = f"left out the examples that {listed(others)} labelled"
            typer.echo(f"Warning: {left}. --teacher NAME exports those.", err=True)
    if out is not None:
        written = " and ".join(map(str, files.export(out, rows, labels, labelled=labelled)))
        typer.echo(f"Wrote revision {content.revision} to {written}.", err=True)
        return
    WRITERS["csv"](sys.stdout.buffer, *files.as_table(rows, labelled=labelled))
    if lost := len(files.beyond_rows(rows, labels)):
        remedy = "To keep their descriptions, and those with no examples, give --out."
        typer.echo(f"Warning: rows cannot say all of {counted(lost, 'label')}. {remedy}", err=True)


@task.command("set")
def set_(
    name: Name,
    pairs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="`model`, or an option. KEY= unsets it."),
    ] = None,
    note: NoteOption = None,
    home: HomeOption = None,
    tasks_uri: TasksUriOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a task its own model, and defaults for the options. With no KEY=VALUE, show them."""
    store = _store(tasks_uri, home)
    if pairs:
        changes = dict(map(_setting, pairs))
        _show(store.edit(name, Edit(settings=changes), EditTerms(note)), as_json)
        if changes.get("precision"):
            _try_precision(name, home, tasks_uri)
        return
    settings = store.read(Address.of(name), unlabelled=False).settings
    lines = [f"{key}={json.dumps(it, ensure_ascii=False)}" for key, it in settings.items()]
    typer.echo(json.dumps(settings) if as_json else "\n".join(lines) or f"{name} has no settings.")


@task.command()
def tag(
    name: NameAt,
    tag: Annotated[str, typer.Argument(metavar="TAG", help="Such as prod.")],
    remove: Annotated[bool, typer.Option("--remove", help="Take the tag away.")] = False,
    note: NoteOption = None,
    home: HomeOption = None,
    tasks_uri: TasksUriOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make NAME@TAG stand for a revision: the newest, unless another is named."""
    store, address = _store(tasks_uri, home), Address.of(name)
    head = store.head(address.name)
    revision = head.resolve(tag if remove else address.revision)
    edited = store.edit(head.name, Edit(tags={tag: None if remove else revision}), EditTerms(note))
    if as_json:
        _show(edited, as_json)
        return
    typer.echo(f"{head.name}@{tag} {'is no longer' if remove else 'is'} revision {revision}.")
    if edited.changes.tags and tag in head.tags:
        typer.echo(f"To undo it: backmodel task tag {head.name}@{head.tags[tag]} {tag}")


@task.command()
def copy(
    name: Name,
    new_name: Annotated[
        str | None, typer.Argument(metavar="[NEW_NAME]", help="By default, the same.")
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="URI", help="Another store: postgresql://... or sqlite:///FILE."),
    ] = None,
    home: HomeOption = None,
    tasks_uri: TasksUriOption = None,
) -> None:
    """Copy a task whole, with its history, settings and tags, to another store or another name."""
    if not (to or new_name):
        raise SettingsError("Say where the copy goes: give it a new name, or a store with --to.")
    target = _store(to or tasks_uri, home)
    head = _store(tasks_uri, home).copy(name, target, new_name or name)
    revisions = counted(head.revision, "revision")
    typer.echo(f"Copied {name} and its {revisions} to {head.name} in {target.database.name}.")


@task.command("list")
def list_(
    home: HomeOption = None, tasks_uri: TasksUriOption = None, as_json: JsonOption = False
) -> None:
    """Show every stored task."""
    heads = _store(tasks_uri, home).heads()
    if as_json:
        typer.echo(json.dumps([head.summary() for head in heads]))
    elif not heads:
        typer.echo("There are no tasks. Make one with: backmodel task import NAME DATA")
    else:
        sizes = ("revision", "labels", "examples", "tests", "unlabelled")
        typer.echo("  ".join([*sizes, "task"]))
        for it in heads:
            cells = [f"{getattr(it, size):>{len(size)},}" for size in sizes]
            tags = [f"@{tag}={revision}" for tag, revision in sorted(it.tags.items())]
            typer.echo("  ".join([*cells, it.name, *tags]))


@task.command()
def history(
    name: Name,
    home: HomeOption = None,
    tasks_uri: TasksUriOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a task's revisions and the moves of its tags, the newest first."""
    store = _store(tasks_uri, home)
    entries: list[Revision | TagMove] = [*store.history(name)]
    for move in reversed(
        store.tag_moves(name)
    ):  # Clocks may differ, so revisions keep their order.
        place = next((n for n, it in enumerate(entries) if it.time <= move.time), len(entries))
        entries.insert(place, move)
    if as_json:
        typer.echo(json.dumps([asdict(it) | {"time": it.time.isoformat()} for it in entries]))
        return
    for it in entries:
        note = f" ({printable(it.note)})" if it.note else ""
        if isinstance(it, TagMove):
            number, changes = "", Changes(tags={it.tag: it.revision})
        else:
            number, changes = str(it.revision), it.changes
        typer.echo(f"{number:>6}  {it.time:%Y-%m-%d %H:%M} UTC  {changes}{note}")


@task.command()
def rollback(
    name: Name,
    revision: Annotated[str, typer.Argument(metavar="REVISION|TAG", help="The one to go back to.")],
    note: NoteOption = None,
    home: HomeOption = None,
    tasks_uri: TasksUriOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a new revision with the content of an earlier one."""
    number_or_tag = int(revision) if revision.isdecimal() else revision
    _show(_store(tasks_uri, home).roll_back(name, number_or_tag, EditTerms(note)), as_json)


@task.command()
def erase(
    name: Name,
    texts: Annotated[
        list[str], typer.Argument(metavar="TEXT...", help="'-' reads one from standard input.")
    ],
    containing: Annotated[
        bool, typer.Option("--containing", help="Erase whatever has TEXT in it, even in a word.")
    ] = False,
    home: HomeOption = None,
    tasks_uri: TasksUriOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take a text out of every revision, note, description and cache. This cannot be undone."""
    words = [sys.stdin.read() if text == "-" else text for text in texts]
    store = _store(tasks_uri, home)
    # First, so that nothing can fail once the text has gone.
    labels, others = store.remains(name, words, containing=containing)
    edited = store.erase(name, words, containing=containing)
    if labels:
        problem = f"It is still in the names of {counted(len(labels), 'label')}: {listed(labels)}."
        typer.echo(f"Warning: {problem} Rename or remove them, and erase it again.", err=True)
    if others:
        problem = f"It is still in {counted(len(others), 'other task')}: {', '.join(others)}."
        typer.echo(f"Warning: {problem} Erase it from each.", err=True)
    if edited.changes == Changes():
        remedy = "Check the spelling." if containing else "Give it whole, or add --containing."
        raise DataError(f"No revision of {name!r} has such a text. {remedy}")
    _show(edited, as_json, still_in={"labels": labels, "tasks": others})


@task.command()
def delete(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", help="In a terminal, do not ask first.")] = False,
    home: HomeOption = None,
    tasks_uri: TasksUriOption = None,
) -> None:
    """Remove a task with all its revisions. This cannot be undone."""
    store = _store(tasks_uri, home)
    revisions = counted(store.head(name).revision, "revision")
    if sys.stdin.isatty() and not yes:
        typer.confirm(f"Delete {name} and its {revisions}?", abort=True)
    store.delete(name)
    typer.echo(f"Deleted {name} and its {revisions}.")


def _check_teacher(teacher: str | None, kind: Kind | None) -> None:
    if teacher and kind in ("tests", "unlabelled"):
        raise SettingsError("--teacher is for examples: only people's labels count as tests.")


def _setting(pair: str) -> tuple[str, str | None]:
    key, equals, value = pair.partition("=")
    if not equals:
        raise SettingsError(f"{pair!r} is no KEY=VALUE. Write it as in precision=0.9.")
    if key == "model" and value and value not in BUILT_IN_MODELS and ":/" not in value:
        if not (folder := Path(value).expanduser().absolute()).is_dir():
            remedy = "Give a checkpoint's folder, an address such as models:/back/3, or base."
            raise SettingsError(f"There is no model at {value!r}. {remedy}")
        value = str(folder)  # Others will open it from elsewhere.
    return key.replace("-", "_"), value or None


def _try_precision(name: str, home: Path | None, tasks_uri: str | None) -> None:
    from backmodel import Task

    with suppress(BackmodelError):  # Its model may be elsewhere, or its labels still to come.
        task = Task.load(f"{PREFIX}{name}", home=home, tasks_uri=tasks_uri)
        if problem := task.unmet_precision():
            typer.echo(f"Warning: {problem}", err=True)


def _store(uri: str | None, home: Path | None) -> "TaskStore":
    from backmodel.tasks.store import TaskStore

    return TaskStore(uri, home)


def _show(edited: Edited, as_json: bool, **more: object) -> None:
    name, revision, changes = edited
    if as_json:
        typer.echo(json.dumps(edited._asdict() | {"changes": asdict(changes)} | more))
    else:
        verb = "is at" if changes == Changes(skipped=changes.skipped) else "is now at"
        typer.echo(f"{name} {verb} revision {revision}: {changes}.")
