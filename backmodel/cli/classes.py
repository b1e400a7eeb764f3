"""The classes of a command that takes `--examples`, `--label` and `--label-file`."""

from collections.abc import Sequence
from pathlib import Path

import typer

from backmodel.data.io.columns import ReadOptions
from backmodel.data.label_set import LabelSet, read_label_set
from backmodel.errors import SettingsError


def read_classes(
    examples: str | None,
    names: Sequence[str] | None,
    label_file: str | None,
    reading: ReadOptions,
    home: Path | None,
    tests: str | None = None,
    unlabelled: str | None = None,
) -> LabelSet:
    """Read them, and print what reading them found."""
    if not (examples or names or label_file):
        raise SettingsError("Name the classes with --examples FILE, or --label NAME for each.")
    classes = read_label_set(
        examples, names or (), label_file, reading, home, tests=tests, unlabelled=unlabelled
    )
    for warning in classes.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    return classes
