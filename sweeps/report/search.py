"""A search's plots. Scores are in percent, and no scale is narrower than a score's interval."""

from collections.abc import Sequence
from html import escape
from statistics import median
from typing import Any

from plotly import graph_objects as go

from sweeps.report import importance
from sweeps.report.page import Plot
from sweeps.space import Choices, Range, Space, describe, short, symbol
from sweeps.state.ledger import Ledger
from sweeps.state.records import Trial

MIN_SURFACE_TRIALS = 20

_PAIRS = (("gamma", "lambda"), ("ways", "shots"))
_SCORE = "Validation score"
_WINNER, _DEFAULT, _OTHER = "#d9480f", "#1864ab", "#98a2ad"


def draw_search(ledger: Ledger, winner: int | None) -> tuple[list[Plot], str | None]:
    """Every plot that the trials so far can support, and why not importance, if they cannot."""
    if not (trials := ledger.ranked()):
        return [], None
    space = ledger.sweep.space
    varied = {name: it for name, it in space.items() if len({t.params[name] for t in trials}) > 1}
    left_out = _why_no_importance(varied, trials)
    effects = [] if left_out else importance.effects(varied, trials)
    clear = {effect.name for effect in effects if effect.is_clear}
    plots = [
        _map(varied, trials, *pair, winner, has_surface=not clear.isdisjoint(pair))
        for pair in _PAIRS
        if set(pair) <= varied.keys()
    ]
    if "learning_rate" in varied:
        rates = [trial.params["learning_rate"] for trial in trials]
        axis = _axis("learning_rate", space["learning_rate"])
        plots.append(
            _against("Learning rate", "Other settings vary too.", axis, rates, trials, winner)
        )
    if effects:
        plots.append(_importance(effects))
    plots.append(_curves(trials, winner))
    texts, axis = [t.texts_seen for t in trials], {"title": "Texts read", "rangemode": "tozero"}
    caption = "How much each trial trained, whichever worker ran it."
    plots.append(_against("Accuracy against cost", caption, axis, texts, trials, winner))
    timed = [trial for trial in trials if trial.texts_per_second]
    shapes = [ledger.sweep.settings_of(trial).architecture() for trial in timed]
    if len(set(shapes)) > 1:  # Trials of one architecture differ in speed only by their worker.
        measured = [(it, t.texts_per_second or 0) for it, t in zip(shapes, timed, strict=True)]
        speeds = [median(speed for it, speed in measured if it == own) for own in shapes]
        axis = {"title": "Texts a second", "rangemode": "tozero"}
        caption = "Classifying at full precision: the median for each architecture."
        plots.append(_against("Accuracy against speed", caption, axis, speeds, timed, winner))
    return plots, left_out


def _why_no_importance(space: Space, trials: Sequence[Trial]) -> str | None:
    if len(trials) < importance.MIN_TRIALS:
        return f"it takes {importance.MIN_TRIALS} trials or more"
    if not _differ(trials):
        return "the scores differ by less than their interval"
    if not any(effect.is_clear for effect in importance.effects(space, trials)):
        return "no setting explains the scores better than chance could"
    return None


def _map(
    space: Space,
    trials: Sequence[Trial],
    first: str,
    second: str,
    winner: int | None,
    *,
    has_surface: bool,
) -> Plot:
    """Where trials share a spot, the best is on top, and the winner over all."""
    trials = sorted(trials, key=lambda trial: (trial.number == winner, _points(trial)))
    x, y = ([trial.params[name] for trial in trials] for name in (first, second))
    scores, (low, high) = list(map(_points, trials)), _scale(trials)
    colours = {"colorscale": "Blues", "cmin": low, "cmax": high, "colorbar_thickness": 12}
    axes = {"xaxis": _axis(first, space[first]), "yaxis": _axis(second, space[second])}
    figure = go.Figure(layout={**axes, "coloraxis": colours})
    if has_surface and len(trials) >= MIN_SURFACE_TRIALS:
        # On the markers' colour axis, Plotly would redraw it for ever.
        scale = {"colorscale": "Blues", "zmin": low, "zmax": high, "showscale": False}
        figure.add_contour(x=x, y=y, z=scores, connectgaps=True, line_width=0, **scale)
    won = [trial.number == winner for trial in trials]
    line = {
        "width": [3 if it else 1 for it in won],
        "color": [_WINNER if it else "#444" for it in won],
    }
    marker = {"size": 14, "color": scores, "coloraxis": "coloraxis", "line": line}
    hover = list(map(_label, trials))
    figure.add_scatter(x=x, y=y, mode="markers", marker=marker, hovertext=hover, cliponaxis=False)
    caption = "Darker is better. Each dot is a trial, whose other settings and steps vary too."
    return Plot(f"{symbol(first)} × {symbol(second)}", caption, figure)


def _importance(effects: Sequence[importance.Effect]) -> Plot:
    bars = go.Bar(
        x=[effect.share for effect in effects],
        y=[symbol(effect.name) for effect in effects],
        marker_color=[_DEFAULT if effect.is_clear else _OTHER for effect in effects],
        orientation="h",
    )
    axis = {"title": "Share of the scores' variance", "range": (0, 1)}
    figure = go.Figure(bars, {"xaxis": axis, "yaxis_autorange": "reversed"})
    caption = "What each setting explains by itself. A grey bar could be chance."
    return Plot("Parameter importance", caption, figure)


def _curves(trials: Sequence[Trial], winner: int | None) -> Plot:
    every = [100 * point.score for trial in trials for point in trial.validations]
    figure = go.Figure(layout={"xaxis_title": "Step", "showlegend": False})
    figure.update_yaxes(title=_SCORE, range=_scale(trials, every))
    for trial in trials:
        colour = _colour(trial, winner)
        figure.add_scatter(
            x=[point.step for point in trial.validations],
            y=[100 * point.score for point in trial.validations],
            line_color=colour,
            hovertext=_label(trial),
            zorder=int(colour != _OTHER),
        )
    caption = "Blue is the default settings" + ", and orange the winner" * (winner is not None)
    return Plot("Learning curves", f"{caption}.", figure)


def _against(
    title: str,
    caption: str,
    axis: dict[str, Any],
    values: Sequence[Any],
    trials: Sequence[Trial],
    winner: int | None,
) -> Plot:
    order = sorted(range(len(trials)), key=lambda at: trials[at].number == winner)
    trials = [trials[at] for at in order]
    dots = go.Scatter(
        x=[values[at] for at in order],
        y=list(map(_points, trials)),
        text=[trial.number for trial in trials],
        hovertext=list(map(_label, trials)),
        mode="markers+text",
        textposition="top center",
        cliponaxis=False,
        marker={
            "size": 10,
            "color": [_colour(trial, winner) for trial in trials],
            "symbol": ["circle" if t.status == "finished" else "circle-open" for t in trials],
        },
    )
    figure = go.Figure(dots, {"xaxis": axis, "yaxis": {"title": _SCORE, "range": _scale(trials)}})
    return Plot(title, f"{caption} A hollow dot was stopped early.", figure)


def _axis(name: str, dimension: Range | Choices) -> dict[str, Any]:
    """Ticks fall only on values that the setting can take."""
    axis: dict[str, Any] = {"title": symbol(name)}
    if isinstance(dimension, Choices):
        return axis | {"tickvals": dimension.values, "ticktext": list(map(short, dimension.values))}
    if dimension.log:
        ticks = [digit * 10.0**power for power in range(-9, 6) for digit in (1, 2, 5)]
        ticks = [it for it in ticks if dimension.low <= it <= dimension.high]
        ticks = ticks if len(ticks) > 1 else [dimension.low, dimension.high]
        return axis | {"type": "log", "tickvals": ticks, "ticktext": [f"{it:g}" for it in ticks]}
    if isinstance(dimension.low, int):
        return axis | {"tick0": 0, "dtick": 1 + (dimension.high - dimension.low) // 8}
    return axis


def _scale(trials: Sequence[Trial], scores: Sequence[float] = ()) -> tuple[float, float]:
    """From an interval under the lowest score to one over the highest."""
    scores, margin = scores or list(map(_points, trials)), _interval(trials)
    return min(scores) - margin, max(scores) + margin


def _differ(trials: Sequence[Trial]) -> bool:
    return max(map(_points, trials)) - min(map(_points, trials)) > _interval(trials)


def _interval(trials: Sequence[Trial]) -> float:
    return max(0.1, 100 * median(trial.best.ci95 for trial in trials if trial.best))


def _points(trial: Trial) -> float:
    return 100 * (trial.score or 0)


def _label(trial: Trial) -> str:
    # Plotly reads a label as HTML, and a choice such as an encoder's name is the user's text.
    return escape(f"Trial {trial.number}: {describe(trial.params)}, score {_points(trial):.1f}")


def _colour(trial: Trial, winner: int | None) -> str:
    return _WINNER if trial.number == winner else _DEFAULT if trial.number == 0 else _OTHER
