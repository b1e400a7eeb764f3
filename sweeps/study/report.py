"""A study's report and its plots. Accuracies are in percent."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from html import escape

from plotly import graph_objects as go
from plotly.colors import qualitative

from sweeps.report.page import Plot, fill
from sweeps.space import symbol
from sweeps.state.ledger import Ledger
from sweeps.state.records import Trial
from sweeps.study.config import Study
from sweeps.study.results import Result, ResultTable

Line = list[tuple[float, Result]]

_SPREAD = "Mean over seeds. A bar is one standard deviation, where there are several."


def render(ledger: Ledger) -> str:
    """The report of a study, finished or not."""
    study, table = Study.model_validate(ledger.sweep.study), ResultTable.of(ledger)
    trials = ledger.trials.values()
    plots = [*_by_setting(study, table), *_by_ways(table), *_curves(trials)]
    for plot in plots:
        plot.figure.update_layout(showlegend=True, colorway=qualitative.Dark24)
    values = {"sweep": ledger.sweep, "trials": trials, "kept_model": ledger.kept_model}
    return fill("study.html", plots, study=study, table=table, **values)


def _by_setting(study: Study, table: ResultTable) -> Iterator[Plot]:
    """For each of the study's `curves`, a line through the rows that name that setting."""
    for name in study.curves:
        lines: defaultdict[str, Line] = defaultdict(list)
        for row, figures in table.rows.items():
            for column, figure in zip(table.columns, figures, strict=True):
                if figure.values and isinstance(value := study.rows[row].get(name), int | float):
                    lines[column].append((value, figure))
        if lines:
            yield Plot(f"Accuracy against {symbol(name)}", _SPREAD, _lines(lines, symbol(name)))


def _by_ways(table: ResultTable) -> Iterator[Plot]:
    """Where columns differ only in their ways, a line for each row."""
    plots: defaultdict[str, defaultdict[str, Line]] = defaultdict(lambda: defaultdict(list))
    for row, figures in table.rows.items():
        for column, figure in zip(table.columns, figures, strict=True):
            if figure.values and (match := re.fullmatch(r"(.*: )(\d+)-way (.*)", column)):
                plots[match[1] + match[3]][row].append((int(match[2]), figure))
    for title, lines in plots.items():
        if any(len(line) > 1 for line in lines.values()):
            yield Plot(f"Accuracy against ways, {title}", _SPREAD, _lines(lines, "Ways"))


def _lines(lines: Mapping[str, Line], axis: str) -> go.Figure:
    figure = go.Figure(layout={"xaxis_title": axis, "yaxis_title": "Accuracy"})
    for name, line in lines.items():
        xs, figures = zip(*sorted(line, key=lambda point: point[0]), strict=True)
        figure.add_scatter(
            x=xs,
            y=[100 * each.mean for each in figures],
            error_y_array=[each.deviation and 100 * each.deviation for each in figures],
            name=escape(name),
            mode="lines+markers",
        )
    figure.update_xaxes(tickvals=sorted({x for line in lines.values() for x, _ in line}))
    return figure


def _curves(trials: Iterable[Trial]) -> Iterator[Plot]:
    firsts: defaultdict[str, dict[str, Trial]] = defaultdict(dict)
    for trial in trials:
        if trial.validations:
            firsts[trial.tags["task"]].setdefault(trial.tags["row"], trial)
    for task, rows in firsts.items():
        figure = go.Figure(layout={"xaxis_title": "Step", "yaxis_title": "Validation score"})
        for row, trial in rows.items():
            steps, scores = zip(*((p.step, 100 * p.score) for p in trial.validations), strict=True)
            figure.add_scatter(x=steps, y=scores, name=escape(row))
        yield Plot(f"Learning curves, {task}", "Each row's first seed.", figure)
