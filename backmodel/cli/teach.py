"""`backmodel teach`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from backmodel.cli import options
from backmodel.errors import SettingsError
from backmodel.phrases import counted
from backmodel.tasks.edits import Edit
from backmodel.tasks.records import Content

if TYPE_CHECKING:
    from backmodel.classifier import Task
    from backmodel.teachers.teacher import Teacher
    from backmodel.teachers.teaching import Teaching

_KINDS = "chat:MODEL, decisions:MODEL or nli:MODEL"


def teach(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A stored task.")],
    teacher: Annotated[str, typer.Option(metavar="KIND:MODEL", help=f"{_KINDS}.")],
    teacher_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="A server such as http://localhost:8000/v1, else OpenAI's client's."
        ),
    ] = None,
    budget: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most texts to ask about.")
    ] = None,
    remove: Annotated[
        bool, typer.Option("--remove", help="Make all that it labelled unlabelled again.")
    ] = False,
    model: options.TaskModelOption = None,
    exact: options.ExactOption = False,
    device: options.DeviceOption = "auto",
    home: options.HomeOption = None,
    tasks_uri: options.TasksUriOption = None,
    tracking_uri: options.TrackingUriOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Have another model label a stored task's unlabelled texts, the most useful first."""
    from backmodel.tasks.store import TaskStore

    if remove == (budget is not None):
        raise SettingsError("Give either --budget N, the most texts to ask about, or --remove.")
    store = TaskStore(tasks_uri, home)
    if budget is None:
        edited = store.edit(name, Edit(remove_teacher=teacher))
        said = f"Task {name!r} is at revision {edited.revision}: {edited.changes}."
        found = {"revision": edited.revision, "removed": edited.changes.removed}
        typer.echo(json.dumps(found) if as_json else said)
        return

    from backmodel.data.label_set import LabelSet
    from backmodel.opening import Opener
    from backmodel.teachers.teaching import Teaching

    opener = Opener(home, tasks_uri, tracking_uri, exact=exact, device=device)

    def prepare(it: Content) -> "Task":
        given = LabelSet(it.examples, it.labels, [], it.tests, it.unlabelled, it)
        return opener.open(given, model, {})[1]

    teaching = Teaching(store, name, teacher, prepare, budget)
    kind, _, its_model = teacher.partition(":")
    chosen: Teacher
    if kind in ("chat", "decisions") and its_model:
        from backmodel.teachers.remote import ChatTeacher, DecisionsTeacher

        remote = (ChatTeacher if kind == "chat" else DecisionsTeacher)(its_model, teacher_url)
        examples = counted(len(teaching.question.examples), "example")
        chosen, where = remote, f"go to {remote.address}, each with the labels and {examples}"
    elif kind == "nli" and its_model:
        if teacher_url is not None:
            raise SettingsError("An NLI teacher runs on this machine. Leave out --teacher-url.")
        from backmodel.teachers.nli import NliTeacher

        chosen, where = NliTeacher(its_model, teaching.texts, device), "be labelled on this machine"
    else:
        raise SettingsError(f"--teacher: expected {_KINDS}, and got {teacher!r}.")
    most = min(budget, len(teaching.texts))
    typer.echo(f"Up to {counted(most, 'text')} will {where}.", err=True)
    _run(teaching, chosen, most)

    done = teaching.progress
    typer.echo(
        json.dumps(asdict(done))
        if as_json
        else f"Stopped, because {done.stopped}. Task {name!r} is at revision {done.revision}. "
        f"To check what the teacher said, run:\n    backmodel review --examples task:{name} "
        "--out todo.xlsx"
    )


def _run(teaching: "Teaching", teacher: "Teacher", most: int) -> None:
    """What it has cost is said however it ends."""
    from rich.console import Console
    from rich.progress import Progress

    done, console = teaching.progress, Console(stderr=True, soft_wrap=True, highlight=False)
    try:
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            line = bar.add_task("Teaching", total=most)

            def advance() -> None:
                bar.update(line, completed=done.asked, description=counted(done.tokens, "token"))

            for _ in teaching.rounds(teacher, advance):
                console.print(
                    f"{done.asked:,} asked, {counted(done.tokens, 'token')}. Agreement with the "
                    f"teacher on {counted(done.sample, 'text')} set aside: {done.agreement[-1]:.0%}"
                )
    finally:
        console.print(
            f"Kept {counted(done.asked, 'answer')}, for {counted(done.tokens, 'token')}. No label "
            f"fitted {done.no_label:,}. Dropped {done.dropped:,} as refused or not a label."
        )
