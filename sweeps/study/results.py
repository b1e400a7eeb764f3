"""A study's results: each row's mean and deviation over its seeds, beside the published figure."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from sweeps.report.summary import percent
from sweeps.state.ledger import Ledger
from sweeps.study.config import Study


@dataclass(frozen=True)
class Result:
    """`values` has one accuracy for each seed that has ended."""

    values: tuple[float, ...]
    published: float | None

    @property
    def mean(self) -> float | None:
        return fmean(self.values) if self.values else None

    @property
    def deviation(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None

    def __str__(self) -> str:
        if not self.values:
            return "not run"
        return percent(self.mean) + (
            "" if self.deviation is None else f" ± {percent(self.deviation)}"
        )


@dataclass(frozen=True)
class ResultTable:
    """A column's name is its data's and its measure's, as in `huffpost: 5-way 1-shot`."""

    columns: list[str]
    published: set[str]  # the columns that have any published figure
    rows: dict[str, list[Result]]

    @classmethod
    def of(cls, ledger: Ledger) -> "ResultTable":
        study = Study.model_validate(ledger.sweep.study)
        found: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        for trial in ledger.trials.values():
            for measure, value in trial.results.items():
                found[trial.tags["row"], f"{trial.tags['source']}: {measure}"].append(value)
        columns = list(dict.fromkeys([*study.columns, *(column for _, column in found)]))
        rows = {
            row: [Result(tuple(found[row, c]), study.published[row].get(c)) for c in columns]
            for row in study.rows
        }
        return cls(columns, {c for each in study.published.values() for c in each}, rows)

    def lines(self) -> list[str]:
        """For a terminal: each column that has any result, with one line a row."""
        width, lines = max(map(len, self.rows)), []
        for index, column in enumerate(self.columns):
            figures = {row: each[index] for row, each in self.rows.items()}
            if any(figure.values for figure in figures.values()):
                lines += ["", column]
                for row, figure in figures.items():
                    beside = f"published {percent(figure.published)}" if figure.published else ""
                    lines.append(f"  {row:{width}}  {figure!s:12}{beside}".rstrip())
        return lines

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {
                "row": row,
                "column": column,
                "mean": figure.mean,
                "deviation": figure.deviation,
                "values": figure.values,
                "published": figure.published,
            }
            for row, figures in self.rows.items()
            for column, figure in zip(self.columns, figures, strict=True)
        ]
