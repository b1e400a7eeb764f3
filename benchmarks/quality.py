"""The tables of docs/results.md and docs/papers.md."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from backmodel.cli import run
from backmodel.errors import SettingsError
from benchmarks import (
    base_calibration,
    encoders,
    few_shot,
    label_sets,
    opposites,
    parts,
    real_labels,
    review,
    self_check,
    training,
    transfer,
    trust,
)
from benchmarks.bench import Bench
from benchmarks.papers import relatedness, table2

TABLES = {
    "curve": label_sets.curve,
    "label-sets": label_sets.label_sets,
    "new-labels": label_sets.new_labels,
    "parts": parts.parts,
    "recipe": training.recipe,
    "trained": training.trained,
    "sweeps": training.sweeps,
    "encoders": encoders.encoders,
    "self-check": self_check.self_check,
    "suspects": self_check.suspects,
    "review": review.review,
    "review-cost": review.cost,
    "catch-all": real_labels.catch_all,
    "several-labels": real_labels.several_labels,
    "opposites": opposites.opposites,
    "few-shot": few_shot.few_shot,
    "ablations": few_shot.ablations,
    "zero-shot": transfer.zero_shot,
    "calibration": trust.calibration,
    "none-or-several": trust.none_or_several,
    "table2": table2.table2,
    "relatedness": relatedness.relatedness,
    "base-calibration": base_calibration.base_calibration,
    "base-int8-cost": base_calibration.base_int8_cost,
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
    bench = Bench(data, out, split, seeds, tuple(only or ()))
    for name in tables or TABLES:
        typer.echo(f"## {name}\n\n{TABLES[name](bench)}\n")


if __name__ == "__main__":
    run(quality)
