"""`backmodel check`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backmodel.cli import options
from backmodel.errors import SettingsError

if TYPE_CHECKING:
    from backmodel.data import ReadOptions
    from backmodel.data.label_set import LabelSet


@options.reading_flags
def check(
    data: Annotated[str, typer.Argument(metavar="DATA", help="The task's labelled examples.")],
    model: options.TaskModelOption = None,
    label: options.LabelOption = None,
    label_file: options.LabelFileOption = None,
    tests: options.TestsOption = None,
    none_label: options.NoneLabelOption = None,
    unlabelled: options.UnlabelledOption = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="DATA", help="Compare with this, such as task:NAME@prod, on the tests."
        ),
    ] = None,
    against_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Compare with this model, on the tests.")
    ] = None,
    fail_under: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="X", help="Exit with 1 if the accuracy is lower."),
    ] = None,
    fail_if_worse: Annotated[
        bool,
        typer.Option("--fail-if-worse", help="Exit with 1 if it is behind by more than noise."),
    ] = False,
    names: options.TaskNamesOption = None,
    clean: options.TaskCleanOption = None,
    exact: options.ExactOption = False,
    device: options.DeviceOption = "auto",
    *,
    reading: "ReadOptions",
    home: options.HomeOption = None,
    tracking_uri: options.TrackingUriOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Measure a task on its tests, or else its examples, and compare it with another."""
    from backmodel.cli.classes import read_classes

    if fail_if_worse and not (against or against_model):
        raise SettingsError(
            "--fail-if-worse needs another side. Give --against or --against-model."
        )
    reading = replace(reading, none_label=none_label)
    given = other = read_classes(data, label, label_file, reading, home, tests, unlabelled)
    if (against or against_model) and not given.tests:
        raise SettingsError(
            f"{data} has no tests to compare on. Give --tests, or add some with "
            "`backmodel task import NAME DATA --as tests`."
        )
    if against:
        other = read_classes(against, label, label_file, reading, home)
        if tests:
            other = replace(other, tests=other.known(given.tests))

    from backmodel.cli.figures import print_comparison, print_report
    from backmodel.evaluation.comparison import Side, compare
    from backmodel.opening import Opener

    opener = Opener(home, reading.tasks_uri, tracking_uri, exact=exact, device=device)

    def opened(classes: "LabelSet", its_model: str | None) -> tuple[Side, dict[str, Any]]:
        classifier, task = opener.open(classes, its_model, {"use_names": names, "clean": clean})
        origin: dict[str, Any] = {"model": {"name": classifier.name, "version": classifier.version}}
        if stored := classes.stored:
            origin["task"] = {"name": stored.head.name, "revision": stored.revision}
        return Side(task, classes.examples, stored, task.defaults), origin

    with options.naming_flags():
        new, report = opened(given, model)
        report |= new.task.report()
        if against or against_model:
            old, origin = opened(other, against_model or model)
            report["against"] = origin | compare(new, old, given.tests)
    if as_json:
        typer.echo(json.dumps(report))
    else:
        print_report(report)
        if "against" in report:
            print_comparison(report["against"])
    if failures := list(_failures(report, fail_under, fail_if_worse)):
        typer.echo("\n".join(f"Failed: {it}" for it in failures), err=True)
        raise typer.Exit(1)


def _failures(report: Mapping[str, Any], least: float | None, if_worse: bool) -> Iterator[str]:
    if least is not None and report["accuracy"] is None:
        yield "--fail-under needs an accuracy, and there are too few rows to measure one."
    elif least is not None and not report["accuracy"] >= least:
        yield f"the accuracy, {report['accuracy']:.1%}, is under {least:.1%}."
    if if_worse and report["against"]["is_worse"]:
        yield f"it is {-100 * report['against']['gain']:.1f} points worse than the other side."
