"""What `backmodel evaluate`, `check` and `review` print for a person."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from backmodel.evaluation.result import Gain
from backmodel.phrases import counted, printable

SUSPECTS_SHOWN = 10
CHANGES_SHOWN = 15  # of the labels, and of the texts, that differ in a comparison
SAMPLES_SHOWN = 3  # of a group's texts
TEXT_SHOWN = 200  # characters
_THRESHOLDS = ("min_score", "Answered", "Precision")


def print_report(report: Mapping[str, Any]) -> None:
    console = _console()
    if report["rows"]:
        has_tests = report["source"] == "tests"
        noun = "Tests" if has_tests else "Examples"
        labels = sorted(report["labels"].items(), key=lambda item: item[1]["f1"])
        rows = [(label, row["rows"], row["precision"], row["recall"]) for label, row in labels]
        console.print(_table(("Label, weakest first", noun, "Precision", "Recall"), rows))
        if confusions := [row.values() for row in report["confusions"]]:
            console.print(_table(("True", "Taken for", noun), confusions))
        console.print(_table(_THRESHOLDS, map(_threshold, report["thresholds"])))
        if suspects := report["suspects"]:
            shown = [(row["text"][:TEXT_SHOWN], row["label"], row["suggested"]) for row in suspects]
            console.print(
                _table(("Label looks wrong", "Label", "Suggested"), shown[:SUSPECTS_SHOWN])
            )
            if len(suspects) > SUSPECTS_SHOWN:
                console.print(f"--json lists all {len(suspects):,} suspects, worst first.\n")
        micro = f", micro-F1 {report['micro_f1']:.1%}" if "micro_f1" in report else ""
        console.print(
            f"{_origin(report)}: accuracy {_interval(report)}{micro} and macro-F1 "
            f"{report['macro_f1']:.1%}, on "
            f"{counted(report['rows'], 'test' if has_tests else 'left-out example')}."
        )
        if (outside := report.get("out_of_scope")) and outside["rows"]:
            tests = counted(outside["rows"], "test")
            console.print(f"It refuses {outside['refused']:.1%} of the {tests} that fit no label.")
    for warning in report["warnings"]:
        console.print(f"Warning: {warning}")


def print_comparison(found: Mapping[str, Any]) -> None:
    console = _console()
    labels = [
        (_names([it["label"]]), it["rows"], it["before"], it["now"]) for it in found["labels"]
    ]
    texts = [
        (it["text"][:TEXT_SHOWN], *(_names(it[key]) for key in ("true", "before", "now")))
        for it in found["changed"]
    ]
    for headings, rows in (
        (("Label, greatest loss first", "Tests", "Right before", "Right now"), labels),
        (("Changed answer, broken first", "True", "Before", "Now"), texts),
    ):
        if rows:
            console.print(_table(headings, rows[:CHANGES_SHOWN]))
        if len(rows) > CHANGES_SHOWN:
            console.print(f"--json lists all {len(rows):,}.\n")
    outcomes = Counter(it["outcome"] for it in found["changed"])
    console.print(
        f"Against {_origin(found)}: {Gain(found['gain'], found['ci95'])}. As served, it gets "
        f"{found['now']['accuracy']:.1%} of {counted(found['rows'], 'test')} right, against "
        f"{found['before']['accuracy']:.1%}: {outcomes['fixed']:,} fixed and "
        f"{outcomes['broken']:,} broken."
    )
    if found["left_out"]:
        console.print(
            f"Left out {counted(found['left_out'], 'test')} among the other side's examples."
        )


def print_groups(groups: Sequence[Mapping[str, Any]]) -> None:
    console = _console()
    if not groups:
        console.print("No group of texts looks like a new label.\n")
    for number, group in enumerate(groups, 1):
        size, nearest = counted(len(group["texts"]), "text"), printable(group["nearest"])
        words = f": {', '.join(group['words'])}" if group["words"] else ""
        doubt = "" if group["stands_out"] else ", perhaps by chance"
        console.print(f"Group {number}{words} ({size}, nearest to {nearest}{doubt})")
        for text in group["texts"][:SAMPLES_SHOWN]:
            console.print(f"    {printable(text[:TEXT_SHOWN])}")
        console.print()


def print_evaluation(report: Mapping[str, Any]) -> None:
    console = _console()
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
    console.print(_table(_THRESHOLDS, map(_threshold, report["thresholds"])))
    totals = [
        (name, group["ways"], group["rows"], _interval(group), group["macro_f1"])
        for name, group in {**groups, "all": report}.items()
    ]
    console.print(_table(("Labels", "Classes", "Rows", "Accuracy", "Macro-F1"), totals))


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)  # labels are users' text


def _origin(report: Mapping[str, Any]) -> str:
    model, task = report["model"], report.get("task")
    used = f"{model['name']} {model['version']}"
    return f"{task['name']}@{task['revision']} on {used}" if task else used


def _names(labels: Iterable[str | None]) -> str:
    return ", ".join(filter(None, labels)) or "[no label]"


def _threshold(row: Mapping[str, float]) -> tuple[str, float, float]:
    """Rounded down, so that the figure as printed refuses no more than the table says."""
    return f"{math.floor(row['min_score'] * 1e6) / 1e6:.6f}", row["coverage"], row["precision"]


def _interval(figures: Mapping[str, Any]) -> str:
    return f"{figures['accuracy']:.1%} ± {figures['ci95']:.1%}"


def _table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    table = Table(*headings, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(
            *(f"{cell:.1%}" if isinstance(cell, float) else printable(str(cell)) for cell in row)
        )
    return table
