"""`backmodel promote`: move the champion, forward or back."""

import shlex
import time
from typing import Annotated

import typer

from backmodel.cli.options import HomeOption, TasksUriOption, TrackingUriOption
from backmodel.phrases import date


def promote(
    version: Annotated[str, typer.Argument(metavar="VERSION", help="A version's number.")],
    name: Annotated[str, typer.Option("--name", help="The registered model.")] = "back",
    task: Annotated[
        str | None, typer.Option("--task", help="Move this stored task's own champion instead.")
    ] = None,
    tasks_uri: TasksUriOption = None,
    home: HomeOption = None,
    tracking_uri: TrackingUriOption = None,
) -> None:
    """Make a version the champion. Name an older one to roll back."""
    from backmodel.registry import Registry
    from backmodel.tasks import champions

    registry = Registry(home, tracking_uri)
    name = champions.name_of(task) if task else name
    previous = registry.champion(name)
    registry.promote(name, version)
    registry.note(name, version, f"On {date(time.time())}, it was made the champion by hand.")
    if task and (warning := champions.follow(task, version, tasks_uri, registry.home)):
        typer.echo(warning, err=True)
    effect = "Tags keep their models." if task else "Servers that follow it switch shortly."
    print(f"Version {version} of {name} is the champion. {effect}")
    if previous and int(previous.version) != int(version):
        undo = ["backmodel", "promote", previous.version]
        undo += ["--task", task] if task else ["--name", name] * (name != "back")
        undo += ["--home", str(home)] if home else []
        same_store = ", with the same --tracking-uri" if tracking_uri else ""
        print(f"To undo this{same_store}: {shlex.join(undo)}")
