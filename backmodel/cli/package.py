"""`backmodel package`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backmodel import __version__
from backmodel.cli import options
from backmodel.errors import InputError
from backmodel.phrases import counted

if TYPE_CHECKING:
    from backmodel.data import ReadOptions


@options.reading_flags
@options.classification_flags
def package(
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="The project to write. It names the package.")
    ],
    data: Annotated[
        str | None, typer.Argument(metavar="DATA", help="The task's examples, or task:NAME.")
    ] = None,
    model: options.TaskModelOption = None,
    label: options.LabelOption = None,
    label_file: options.LabelFileOption = None,
    tests: options.TestsOption = None,
    none_label: options.NoneLabelOption = None,
    unlabelled: options.UnlabelledOption = None,
    exact: options.ExactOption = False,
    *,
    reading: "ReadOptions",
    home: options.HomeOption = None,
    tracking_uri: options.TrackingUriOption = None,
    **defaults: Any,
) -> None:
    """Write a task as a small Python project, which needs no torch, server or network."""
    from backmodel.cli.classes import read_classes
    from backmodel.opening import Opener
    from backmodel.package import project
    from backmodel.package.task import NO_EXPLAIN

    if not (data or label or label_file):
        raise typer.BadParameter("give the task's examples, or --label NAME.", param_hint="DATA")
    name = project.package_name(out)
    reading = replace(reading, none_label=none_label)
    given = read_classes(data, label, label_file, reading, home, tests, unlabelled)
    opener = Opener(home, reading.tasks_uri, tracking_uri, exact=exact, device="cpu")
    with options.naming_flags():
        if defaults["explain"]:
            raise InputError("explain", NO_EXPLAIN)
        classifier, task = opener.open(given, model, defaults)
        task.score_for_precision(task.options({}))  # One out of reach would refuse every text.

    origin: dict[str, Any] = {"model": {"name": classifier.name, "version": classifier.version}}
    if stored := given.stored:
        origin["task"] = {"name": stored.head.name, "revision": stored.revision}
    project.write(task, origin | {"release": __version__}, out)
    size = sum(path.stat().st_size for path in (out / name).rglob("*"))
    typer.echo(f"Wrote {counted(len(task.labels), 'label')} to {out}: {size / 2**20:,.0f} MiB.")
    typer.echo(f"Install that folder with pip, and then: from {name} import task")
