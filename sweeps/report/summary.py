"""A sweep's result in words. The terminal and the report say the same things."""

import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from backmodel.data.holdout import NEW_SHOTS
from backmodel.evaluation.peers import base_name
from backmodel.phrases import counted
from sweeps.space import describe
from sweeps.state.ledger import Ledger
from sweeps.state.records import Comparison, Metrics, Release, Verdict


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes >= 120:
        return f"about {minutes / 60:.1f} hours"
    return f"about {minutes} min" if minutes else "under a minute"


def date(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d at %H:%M UTC", time.gmtime(timestamp))


def findings(ledger: Ledger, verdict: Verdict, *, dated: bool = False) -> list[str]:
    """Who won, by how much, and what became of it: one paragraph each.

    `dated` is for those who will read it later, when the champion may be another.
    """
    lines = [
        *_choice(ledger, verdict),
        *(_on_rows(ledger, verdict) if verdict.test.winner.rows else _on_classes(verdict)),
    ]
    if release := ledger.sweep.release:
        lines += _fate(release, date(release.timestamp) if dated else None)
    return lines


def unfinished(ledger: Ledger) -> list[str]:
    """What stands in for the findings of a sweep that has not reached its end."""
    sweep, ended = ledger.sweep, sum(trial.has_ended for trial in ledger.trials.values())
    state = {
        "running": "is still running, or its driver was killed",
        "failed": "ended in an error",
    }.get(sweep.status, "was stopped")
    lines = [
        f"This sweep {state}, with {counted(ended, 'trial')} ended, and has chosen no winner among "
        "them. To resume it, run the same `backmodel sweep` command again."
    ]
    if verdict := sweep.verdict:
        lines.append(
            f"On {date(verdict.timestamp)}, trial {verdict.winner.trial} won among the trials that "
            "it had then. No later trial has been compared with it."
        )
    return lines


def next_command(release: Release) -> list[str]:
    named = [] if release.name == "back" else ["--name", release.name]
    model = [] if release.name == "back" else ["--model", f"models:/{release.name}@champion"]
    action = ["serve", *model] if release.champion else ["promote", release.version, *named]
    return ["backmodel", *action]


def as_json(ledger: Ledger, verdict: Verdict, release: Release, run_id: str) -> dict[str, Any]:
    """What `sweep --json` prints. Scores are fractions."""
    winner = ledger.trials[verdict.winner.trial]
    over_default, logistic = verdict.over_default, verdict.logistic
    return {
        "run": ledger.sweep.name,
        "mlflow_run_id": run_id,
        "objective": ledger.sweep.objective,
        "model": {
            "name": release.name,
            "version": release.version,
            "refit": release.is_refit,
            "tested_version": release.tested_version,
        },
        "champion": release.champion,
        "reason": release.reason,
        "warning": release.warning,
        "winner": {
            "trial": winner.number,
            "params": winner.params,
            "step": verdict.winner.step,
            "score": winner.score,
        },
        "validation": {
            **_comparison(verdict.validation),
            "gain_over_default": asdict(over_default) if over_default else None,
        },
        "test": {
            **_comparison(verdict.test),
            "logistic": _metrics(logistic.baseline) if logistic else None,
            "gain_over_logistic": asdict(logistic.gain) if logistic else None,
        },
        "trials": [
            {
                "trial": t.number,
                "params": t.params,
                "status": t.status,
                "score": t.score,
                "texts_per_second": t.texts_per_second,
            }
            for t in ledger.trials.values()
        ],
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        **_metrics(comparison.winner),
        "baseline": _metrics(comparison.baseline),
        "gain": asdict(comparison.gain),
    }


def _metrics(metrics: Metrics) -> dict[str, Any]:
    return metrics.model_dump(exclude={"figures"}, exclude_none=True) | metrics.figures


def _choice(ledger: Ledger, verdict: Verdict) -> Iterator[str]:
    winner = ledger.trials[verdict.winner.trial]
    yield (
        f"Winner: trial {winner.number} ({describe(winner.params)}) at step {verdict.winner.step}, "
        f"with a validation score of {percent(winner.score)}."
    )
    if verdict.winner.step == 0:
        yield "No training helped: the winner is the model as it was before its first step."
    if ledger.sweep.prefer == "speed":
        best = max(verdict.finalists, key=lambda each: each.metrics.score)
        speeds = (
            ledger.trials[each.trial].texts_per_second or 0 for each in (verdict.winner, best)
        )
        yield (
            "It is the most accurate finalist, and no faster one is within a point of it."
            if best.trial == winner.number
            else "It is the fastest finalist within a point of the most accurate: "
            "{:,.0f} texts a second, against {:,.0f}.".format(*speeds)
        )
    elif winner.number == 0:
        scored = counted(len(ledger.ranked()) - 1, "other trial")
        yield f"That is the paper's default point: the search found nothing better in {scored}."
    if winner.number and (gain := verdict.over_default):
        yield f"Against the paper's default point, on the validation data that chose it: {gain}."
    if failed := sum(trial.status == "failed" for trial in ledger.trials.values()):
        yield f"{counted(failed, 'trial')} failed."


def _on_rows(ledger: Ledger, verdict: Verdict) -> Iterator[str]:
    assert verdict.logistic
    own, figures = verdict.test.winner, verdict.validation.winner.figures
    base = base_name(ledger.sweep.settings_of(ledger.trials[verdict.winner.trial]).encoder)
    if new := [(n, figures[f"new_{n}_shot"]) for n in (0, NEW_SHOTS) if f"new_{n}_shot" in figures]:
        each = ", and ".join(f"{percent(accuracy)} with {n} examples" for n, accuracy in new)
        yield f"Withheld labels' validation rows, with all labels competing: {each}."
    else:
        yield "No label was scored as new, so these figures say nothing of labels added later."
    yield (
        f"Trained again on every label, it scores {percent(own.score)} ± {percent(own.ci95)} on "
        f"{own.rows:,} test rows that it never saw, given {own.examples:,} examples. "
        f"Its macro-F1 is {percent(own.figures['macro_f1'])}."
    )
    for name, peer in ((base, verdict.test), ("logistic regression", verdict.logistic)):
        score, f1 = percent(peer.baseline.score), percent(peer.baseline.figures["macro_f1"])
        yield f"Against {name} ({score}, macro-F1 {f1}): {peer.gain}."
    if not verdict.test.gain.is_win:
        yield f"Training did not beat {base}, which needs none."


def _on_classes(verdict: Verdict) -> Iterator[str]:
    parts = {"Fresh validation episodes": verdict.validation, "Test classes": verdict.test}
    for where, each in parts.items():
        yield (
            f"{where}, {each.winner.ways}-way: {percent(each.winner.score)} against the frozen "
            f"baseline's {percent(each.baseline.score)}, {each.gain}."
        )


def _fate(release: Release, when: str | None) -> Iterator[str]:
    if release.is_refit:
        yield (
            f"Every figure here describes version {release.tested_version}, which never saw the "
            f"validation and test classes. Version {release.version} is the same settings trained "
            "again on all classes, so it has no figures of its own."
        )
    version = f"{release.name} version {release.version}"
    opening = f"On {when}, {version} was" if when else f"{version} is"
    yield f"{opening} {'the' if release.champion else 'not the'} champion: {release.reason}."
    if release.warning:
        yield f"Warning: {release.warning}"
