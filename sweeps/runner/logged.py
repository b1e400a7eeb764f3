"""A ledger's records as MLflow's tags and metrics."""

from collections.abc import Mapping
from typing import Any

from mlflow.entities import Metric

from sweeps.space import DEFAULT_SPACE
from sweeps.state.records import Comparison, Metrics, Trial, Validation, Verdict, best_of


def trial_tags(trial: Trial, won: bool) -> dict[str, str]:
    flags = {"pruned": trial.status == "pruned", "default": trial.number == 0, "winner": won}
    own = trial.tags or {name: str(flag).lower() for name, flag in flags.items()}
    tags = {"status": trial.status, **own}
    if trial.device:
        tags["device"] = trial.device
    if trial.cause:
        tags["cause"] = trial.cause
    if resumed := [str(attempt.from_step) for attempt in trial.attempts[1:]]:
        tags["resumed_from_steps"] = ", ".join(resumed)
    return tags


def axes(settings: Mapping[str, Any], trial: Trial) -> list[Metric]:
    """MLflow's params are strings. As metrics they can be filtered, sorted and plotted too."""
    values = {name: settings[name] for name in {**DEFAULT_SPACE, **trial.params}}
    numbers = {name: value for name, value in values.items() if not isinstance(value, str)}
    return as_metrics(numbers, trial.started, 0)


def curves(trial: Trial, point: Validation) -> list[Metric]:
    """`score` is the best so far, so that its last value, which MLflow sorts by, ranks trials."""
    best = best_of([each for each in trial.validations if each.step <= point.step]) or point
    values = {
        **_scores("val", point),
        "score": best.score,
        "best_step": best.step,
        "seconds": point.seconds,
        "texts_seen": point.texts_seen,
    }
    if trial.texts_per_second and point.step == 0:
        values["texts_per_second"] = trial.texts_per_second
    losses = [
        Metric("loss", loss, milliseconds(point.timestamp), at) for at, loss in point.losses.items()
    ]
    return as_metrics(values, point.timestamp, point.step) + losses


def figures_of(verdict: Verdict) -> dict[str, float]:
    figures = {**_comparison("fresh_val", verdict.validation), **_comparison("test", verdict.test)}
    for name, peer in verdict.peers.items():
        figures |= _scores(f"test_{name}", peer.baseline)
        figures |= {f"gain_over_{name}": peer.gain.mean, f"gain_over_{name}_ci95": peer.gain.ci95}
    if gain := verdict.over_default:
        figures |= {"gain_over_default": gain.mean, "gain_over_default_ci95": gain.ci95}
    return figures


def _comparison(prefix: str, comparison: Comparison) -> dict[str, float]:
    return {
        **_scores(prefix, comparison.winner),
        **_scores(f"{prefix}_baseline", comparison.baseline),
        f"{prefix}_gain": comparison.gain.mean,
        f"{prefix}_gain_ci95": comparison.gain.ci95,
    }


def _scores(prefix: str, metrics: Metrics) -> dict[str, float]:
    accuracies = {f"{prefix}_accuracy_{name}": value for name, value in metrics.accuracies.items()}
    figures = {"score": metrics.score, "ci95": metrics.ci95, **metrics.figures}
    return {f"{prefix}_{name}": value for name, value in figures.items()} | accuracies


def as_metrics(values: Mapping[str, float], timestamp: float, step: int) -> list[Metric]:
    return [
        Metric(name, float(value), milliseconds(timestamp), step) for name, value in values.items()
    ]


def milliseconds(seconds: float) -> int:
    return round(1000 * seconds)
