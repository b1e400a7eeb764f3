"""The tables of docs/results.md and docs/research/papers.md."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from backmodel.cli import run
from backmodel.errors import SettingsError
from benchmarks import base_calibration, label_sets, opposites, review, traffic, training
from benchmarks.bench import Bench
from benchmarks.papers import relatedness, table2

TABLES = {
    "suite": label_sets.suite,
    "banking": label_sets.banking,
    "new-labels": label_sets.new_labels,
    "several-labels": label_sets.several_labels,
    "traffic": traffic.traffic,
    "unlabelled": traffic.unlabelled,
    "trained": training.trained,
    "trained-banking": training.trained_banking,
    "sweeps": training.sweeps,
    "opposites": opposites.opposites,
    "review": review.review,
    "table2": table2.table2,
    "relatedness": relatedness.relatedness,
    "base-calibration": base_calibration.base_calibration,
    "base-int8-cost": base_calibration.base_int8_cost,
}


def quality(
    data: Annotated[Path, typer.Option(help="The folder of Parquet files.", exists=True)],
    out: Annotated[Path, typer.Option(help="Where encodings and results are kept between runs.")],
    tables: Annotated[list[str] | None, typer.Argument(help=", ".join(TABLES))] = None,
    split: Literal["test", "val"] = "test",
    seeds: Annotated[int, typer.Option(min=1)] = 3,
    only: Annotated[list[str] | None, typer.Option(help="Only this data set, or peer.")] = None,
) -> None:
    """Print the tables as Markdown."""
    for unknown in set(tables or ()) - TABLES.keys():
        raise SettingsError(f"There is no table {unknown!r}. Choose from {', '.join(TABLES)}.")
    bench = Bench(data, out, split, seeds, tuple(only or ()))
    for name in tables or TABLES:
        typer.echo(f"## {name}\n\n{TABLES[name](bench)}\n")


if __name__ == "__main__":
    run(quality)
