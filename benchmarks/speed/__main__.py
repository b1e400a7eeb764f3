from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from backmodel.cli import run
from backmodel.errors import SettingsError
from benchmarks.bench import Bench

TABLES = {
    "in-process": "in_process.in_process",
    "large-tasks": "in_process.large_tasks",
    "small-requests": "over_http.small_requests",
    "stored-tasks": "stored_tasks.stored_tasks",
    "batch": "batch.batch",
}


def speed(
    data: Annotated[Path, typer.Option(help="The folder of Parquet files.", exists=True)],
    out: Annotated[Path, typer.Option(help="Where results are kept between runs.")],
    tables: Annotated[list[str] | None, typer.Argument(help=", ".join(TABLES))] = None,
    earlier: Annotated[
        Path | None,
        typer.Option(help="A copy of another commit, for small-requests.", exists=True),
    ] = None,
) -> None:
    """Time the product and its peers, and print the tables as Markdown."""
    for unknown in set(tables or ()) - TABLES.keys():
        raise SettingsError(f"There is no table {unknown!r}. Choose from {', '.join(TABLES)}.")
    if earlier is None and "small-requests" in (tables or TABLES):
        raise SettingsError("small-requests needs --earlier, such as a `git worktree` of 57a6992.")
    bench = Bench(data, out.absolute(), split="val", seeds=1, only=())
    for name in tables or TABLES:
        module, function = TABLES[name].split(".")
        measure = getattr(import_module(f"benchmarks.speed.{module}"), function)
        measured = measure(bench, earlier) if name == "small-requests" else measure(bench)
        typer.echo(f"## {name}\n\n{measured}\n")


run(speed)
