"""`backmodel sweep` and `backmodel report`. All that is slow to import is imported inside them."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backmodel.cli.options import (
    DATA_HELP,
    AddressOption,
    CleanOption,
    DeviceOption,
    HoldoutOption,
    HomeOption,
    JsonOption,
    ObjectiveOption,
    PreferOption,
    SetOption,
    TrackingUriOption,
    reading_flags,
)
from backmodel.errors import SettingsError
from backmodel.urls import without_secrets
from infra.experiment import EXPERIMENT, runs_page

if TYPE_CHECKING:
    from rich.console import Console

    from backmodel.data import ReadOptions
    from backmodel.data.io.location import Location
    from backmodel.registry import Registry
    from sweeps.runner.driver import SweepArgs
    from sweeps.study.config import StudyConfig

INTERRUPTED = 130

StorageOption = Annotated[
    str | None,
    typer.Option(
        metavar="FOLDER",
        envvar="BACKMODEL_STORAGE",
        help="Where sweeps keep their records and checkpoints: a folder that every node sees, or "
        "s3://BUCKET/PREFIX. By default, sweeps/ in the home folder.",
    ),
]


def _option(metavar: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar=metavar, help=text)
    return option


@reading_flags
def sweep(
    data: Annotated[
        list[str] | None, _option("DATA", f"{DATA_HELP} Repeat it to merge. By default, example.")
    ] = None,
    objective: ObjectiveOption = None,
    holdout: HoldoutOption = None,
    prefer: PreferOption = "accuracy",
    trials: Annotated[
        int | None, _option("N", "Stop after this many trials. With neither limit: 16 trials.")
    ] = None,
    minutes: Annotated[
        float | None, _option("M", "End in about this time. With neither limit: 30 minutes.")
    ] = None,
    run: Annotated[
        str | None,
        _option("NAME", "The sweep to start or resume. By default, named after data and settings."),
    ] = None,
    name: Annotated[
        str | None,
        _option("NAME", "What the winner is registered as: back, or task-NAME for a stored task."),
    ] = None,
    no_promote: Annotated[
        bool, typer.Option("--no-promote", help="Register the winner, and leave the champion.")
    ] = False,
    refit: Annotated[
        bool, typer.Option("--refit", help="Under unseen, train the winner again on all classes.")
    ] = False,
    config: Annotated[
        str | None,
        _option("FILE", "A TOML file, or a shipped one, such as quick, methods or table2."),
    ] = None,
    seeds: Annotated[
        int | None, _option("N", "In a study, how often each model is trained.")
    ] = None,
    set_: SetOption = None,
    *,
    reading: "ReadOptions",
    clean: CleanOption = False,
    device: DeviceOption = "auto",
    gpus_per_trial: Annotated[
        float | None, _option("N", "By default, 0.5 if the cluster has GPUs now, else 0.")
    ] = None,
    cpus_per_trial: Annotated[
        float | None, _option("N", "By default, 1, or with no GPU a quarter of a large node.")
    ] = None,
    concurrency: Annotated[
        int | None, _option("N", "The most trials at once. By default, as many as fit.")
    ] = None,
    wait_minutes: Annotated[
        float | None,
        _option(
            "M", "How long to wait for a free node (5). Also lets an autoscaler add the first."
        ),
    ] = None,
    address: AddressOption = None,
    storage: StorageOption = None,
    home: HomeOption = None,
    tracking_uri: TrackingUriOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search for the best model on labelled data, and register it. Run it again to resume."""
    from backmodel.config import parse_assignments
    from sweeps.config import Config, load, read_config
    from sweeps.study.config import read_study

    sources = tuple(data or ["example"])
    config = config or ("quick" if sources == ("example",) else None)
    document, assignments = load(config), parse_assignments(set_ or ())
    asked: Config | StudyConfig
    if "study" in document:
        flags = {
            "--refit": refit,
            "--objective own": objective == "own",
            "--holdout": holdout,
            "--prefer": prefer == "speed",
        }
        for flag in filter(flags.get, flags):
            raise SettingsError(f"{config} is a study, which has no winner. Leave out {flag}.")
        asked = read_study(document, assignments, seeds, trials, minutes)
    elif seeds is not None:
        raise SettingsError("--seeds is for a study. A search has one: give --set seed=N.")
    else:
        asked = read_config(config, assignments, trials, minutes, prefer)
    registry = _registry(home, tracking_uri)

    from backmodel.data.stored import pinned
    from sweeps.runner.cluster import ResourceRequest
    from sweeps.runner.driver import SweepArgs

    args = SweepArgs(
        sources=tuple(pinned(source, reading.tasks_uri, registry.home) for source in sources),
        read_options=replace(reading, clean=clean),
        run=run,
        storage=_storage(storage, registry),
        address=address,
        request=ResourceRequest(cpus_per_trial, gpus_per_trial, concurrency, wait_minutes, device),
    )
    if not isinstance(asked, Config):
        _study(args, asked, registry, as_json)
        return

    from sweeps.report import summary
    from sweeps.search.run import run_search

    with _working() as console:
        outcome = run_search(
            args,
            asked,
            registry,
            console,
            objective=objective,
            holdout=holdout,
            name=name,
            promote=not no_promote,
            refit=refit,
        )
    ledger, verdict, release = outcome.ledger, outcome.verdict, outcome.release
    if as_json:
        typer.echo(json.dumps(summary.as_json(ledger, verdict, release, outcome.run_id), indent=2))
        return
    is_secret = tracking_uri and without_secrets(tracking_uri) != tracking_uri
    given = {"--home": home, "--tracking-uri": None if is_secret else tracking_uri}
    stores = [str(word) for flag, value in given.items() if value for word in (flag, value)]
    typer.echo("\n".join(["", *summary.findings(ledger, verdict)]))
    typer.echo(f"Report: {ledger.folder}/report.html")
    if registry.tracking_uri.startswith(("http:", "https:")):
        server = without_secrets(registry.tracking_uri)
        typer.echo(f"Trials: {runs_page(server, registry.experiment(EXPERIMENT))}")
    if release.champion:
        same_store = ", with the same --tracking-uri" if is_secret else ""
        typer.echo(f"Next{same_store}: {shlex.join([*summary.serve_command(release), *stores])}")


def _study(args: "SweepArgs", config: "StudyConfig", registry: "Registry", as_json: bool) -> None:
    from sweeps.study.results import ResultTable
    from sweeps.study.run import run_study

    with _working() as console:
        ledger, run_id = run_study(args, config, registry, console)
    table = ResultTable.of(ledger)
    if as_json:
        trials = [
            {"trial": t.number, "name": t.name, "status": t.status, "model": model and str(model)}
            for t in ledger.trials.values()
            for model in [ledger.kept_model(t)]
        ]
        names = {"run": ledger.sweep.name, "mlflow_run_id": run_id}
        typer.echo(json.dumps({**names, "figures": table.as_json(), "trials": trials}, indent=2))
    else:
        typer.echo("\n".join([*table.lines(), "", f"Report: {ledger.folder}/report.html"]))


@contextmanager
def _working() -> Iterator["Console"]:
    from sweeps.report.terminal import make_console

    try:
        with redirect_stdout(sys.stderr):  # Ray prints there when a worker or a node dies.
            yield make_console()
    except KeyboardInterrupt:
        typer.echo("Stopped. Run the same command again to resume.", err=True)
        raise typer.Exit(INTERRUPTED) from None


def report(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="The sweep's name. By default, the latest."),
    ] = None,
    out: Annotated[Path | None, _option("FILE", "By default, RUN.html in this folder.")] = None,
    storage: StorageOption = None,
    home: HomeOption = None,
    tracking_uri: TrackingUriOption = None,
) -> None:
    """Write a sweep's report as one HTML page, and log it in MLflow without its texts."""
    registry = _registry(home, tracking_uri)

    from backmodel.data.io.writing import whole_file
    from sweeps.report import render as render_search
    from sweeps.runner.tracking import attach_report
    from sweeps.state.ledger import find_ledger
    from sweeps.study.report import render as render_study

    ledger = find_ledger(_storage(storage, registry), run, partial(typer.echo, err=True))
    render = render_study if ledger.sweep.study else render_search
    out = out or Path(f"{ledger.sweep.name}.html")
    with whole_file(out) as file:
        file.write(render(ledger).encode())
    typer.echo(out.resolve())
    attach_report(registry, ledger, render)


def _registry(home: Path | None, tracking_uri: str | None) -> "Registry":
    """The registry, once it has answered. It must be the first to import MLflow, to set it up."""
    from backmodel.registry import Registry

    registry = Registry(home, tracking_uri)
    registry.client  # noqa: B018
    return registry


def _storage(address: str | None, registry: "Registry") -> "Location":
    from backmodel.data.io.location import Location

    try:
        return Location.at(address or registry.home / "sweeps")
    except (ValueError, OSError) as error:
        shown = without_secrets(address or "")
        cause = error if shown == address else f"cannot use {shown}"  # pyarrow quotes it whole.
        raise SettingsError(f"--storage: {cause}. Give a folder, or s3://BUCKET/PREFIX.") from None
