"""`backmodel task`: the store of tasks."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backmodel.cli import options
from backmodel.cli.options import HomeOption, JsonOption, TasksUriOption
from backmodel.errors import DataError
from backmodel.phrases import counted, listed, printable
from backmodel.tasks.records import Address, Changes, Edit, Edited, Terms

if TYPE_CHECKING:
    from backmodel.tasks.store import TaskStore

task = typer.Typer(help="Store label sets, and keep every revision of them.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The task.")]
NoteOption = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the history.")]


@task.command("import")
def import_(
    name: Name,
    data: Annotated[str, typer.Argument(metavar="DATA", help=options.DATA_HELP)],
    replace: Annotated[
        bool, typer.Option("--replace", help="Also remove the examples and labels that DATA lacks.")
    ] = False,
    note: NoteOption = None,
    text_columns: options.TextColumnOption = None,
    label_column: options.LabelColumnOption = None,
    encoding: options.EncodingOption = None,
    no_header: options.NoHeaderOption = False,
    tag_separator: options.TagSeparatorOption = None,
    home: HomeOption = None,
    tasks_uri: TasksUriOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a task, or add to one. A text that it has already gets the labels that DATA gives it."""
    from backmodel.data.io.export import fields_of
    from backmodel.data.label_set import read_for_import

    reading = options.read_options(
        text_columns, label_column, encoding, no_header, tag_separator, tasks_uri=tasks_uri
    )
    given = read_for_import(data, reading, home)
    for warning in given.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    store, terms = _store(tasks_uri, home), Terms(note)
    if replace:
        edited = store.put(name, given.examples, given.labels, terms)
    else:
        edit = Edit(labels=list(map(fields_of, given.labels)), add=given.examples)
        edited = store.edit(name, edit, terms, create=True)
    _show(edited, as_json)
    if edited.changes.removed and not as_json:
        typer.echo(f"To undo it: backmodel task rollback {name} {edited.revision - 1}")


@task.command()
def export(
    name: Annotated[str, typer.Argument(metavar="NAME[@REVISION]", help="The task.")],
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
    """Write a revision's examples, with a labels file beside them if its labels need one."""
    from backmodel.data.io import export as files
    from backmodel.data.io.writing import WRITERS

    content = _store(tasks_uri, home).read(Address.of(name))
    if out is not None:
        written = " and ".join(map(str, files.export(out, content.examples, content.labels)))
        typer.echo(f"Wrote revision {content.revision} to {written}.", err=True)
        return
    WRITERS["csv"](sys.stdout.buffer, *files.as_table(content.examples))
    if lost := len(files.beyond_rows(content.examples, content.labels)):
        remedy = "To keep their descriptions, and those with no examples, give --out."
        typer.echo(f"Warning: rows cannot say all of {counted(lost, 'label')}. {remedy}", err=True)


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
        typer.echo(f"{'revision':>8}  {'labels':>6}  {'examples':>8}  task")
        for it in heads:
            typer.echo(f"{it.revision:>8}  {it.labels:>6,}  {it.examples:>8,}  {it.name}")


@task.command()
def history(
    name: Name,
    home: HomeOption = None,
    tasks_uri: TasksUriOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a task's revisions, the newest first."""
    revisions = _store(tasks_uri, home).history(name)
    if as_json:
        typer.echo(json.dumps([asdict(it) | {"time": it.time.isoformat()} for it in revisions]))
        return
    for it in revisions:
        note = f" ({printable(it.note)})" if it.note else ""
        typer.echo(f"{it.revision:>6}  {it.time:%Y-%m-%d %H:%M} UTC  {it.changes}{note}")


@task.command()
def rollback(
    name: Name,
    revision: Annotated[int, typer.Argument(metavar="REVISION", help="The one to go back to.")],
    note: NoteOption = None,
    home: HomeOption = None,
    tasks_uri: TasksUriOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a new revision with the content of an earlier one."""
    _show(_store(tasks_uri, home).roll_back(name, revision, Terms(note)), as_json)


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


def _store(uri: str | None, home: Path | None) -> "TaskStore":
    from backmodel.tasks.store import TaskStore

    return TaskStore(uri, home)


def _show(edited: Edited, as_json: bool, **more: object) -> None:
    name, revision, changes = edited
    if as_json:
        typer.echo(json.dumps(edited._asdict() | {"changes": asdict(changes)} | more))
    else:
        verb = "is at" if changes == Changes() else "is now at"
        typer.echo(f"{name} {verb} revision {revision}: {changes}.")
