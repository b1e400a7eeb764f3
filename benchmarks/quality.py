"""The tables of docs/results.md."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from backmodel.cli import run
from backmodel.errors import SettingsError
from benchmarks import few_shot, transfer, trust
from benchmarks.bench import Bench

TABLES = {
    "few-shot": few_shot.few_shot,
    "setfit": few_shot.setfit,
    "ablations": few_shot.ablations,
    "larger-encoder": few_shot.larger_encoder,
    "many-classes": transfer.many_classes,
    "zero-shot": transfer.zero_shot,
    "calibration": trust.calibration,
    "uneven-classes": trust.uneven_classes,
    "none-or-several": trust.none_or_several,
}


def quality(
    data: Annotated[Path, typer.Option(help="The folder of Parquet files.", exists=True)],
    out: Annotated[Path, typer.Option(help="Where models and results are kept between runs.")],
    tables: Annotated[list[str] | None, typer.Argument(help=", ".join(TABLES))] = None,
    split: Literal["test", "val"] = "test",
    seeds: Annotated[int, typer.Option(min=1)] = 3,
    only: Annotated[list[str] | None, typer.Option(help="Only this data set.")] = None,
) -> None:
    """Train the models that the tables need, and print the tables as Markdown."""
    for unknown in set(tables or ()) - TABLES.keys():
        raise SettingsError(f"There is no table {unknown!r}. Choose from {', '.join(TABLES)}.")
    bench = Bench(data, out, split, seeds, only or ())
    for name in tables or TABLES:
        typer.echo(f"## {name}\n\n{TABLES[name](bench)}\n")


if __name__ == "__main__":
    run(quality)
