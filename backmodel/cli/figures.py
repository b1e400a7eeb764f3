"""What `backmodel evaluate` prints for a person."""

from collections.abc import Iterable, Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table


def print_figures(report: Mapping[str, Any]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)  # labels are users' text
    model = report["model"]
    refit = ", refitted on all classes" if model["refit"] else ""
    shots = "the given examples" if report["shots"] is None else f"{report['shots']}-shot"
    names = "with names" if report["use_names"] else "without names"
    console.print(
        f"{model['name']} {model['version']}{refit}: {report['ways']}-way, {shots}, {names}"
    )
    if "episodes" in report:
        where = f"{report['episodes']:,} episodes of {report['split']} classes"
        console.print(f"Accuracy {_interval(report)} on {where}")
        return

    labels = [
        (label, "seen" if row["seen"] else "unseen", row["rows"], row["precision"], row["recall"])
        for label, row in sorted(report["labels"].items(), key=lambda item: -item[1]["f1"])
    ]
    console.print(_table(("Label", "In training", "Rows", "Precision", "Recall"), labels))
    groups = {name: report[name] for name in ("seen", "unseen") if report[name]}
    confusions = [
        (name, *row.values()) for name, group in groups.items() for row in group["confusions"]
    ]
    console.print(_table(("Labels", "True", "Taken for", "Rows"), confusions))
    coverage = [
        (name, f"{row['abstain_threshold']:.4f}", row["coverage"], row["accuracy"])
        for name, group in groups.items()
        for row in group["coverage"]
    ]
    console.print(_table(("Labels", "abstain_threshold", "Answered", "Accuracy"), coverage))
    totals = [
        (name, group["ways"], group["rows"], _interval(group), group["macro_f1"])
        for name, group in {**groups, "all": report}.items()
    ]
    console.print(_table(("Labels", "Classes", "Rows", "Accuracy", "Macro-F1"), totals))


def _interval(figures: Mapping[str, Any]) -> str:
    return f"{figures['accuracy']:.1%} ± {figures['ci95']:.1%}"


def _table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    table = Table(*headings, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in row))
    return table
