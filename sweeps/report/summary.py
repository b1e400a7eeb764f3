"""A sweep's result in words. The terminal and the report say the same things."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from backmodel.data.holdout import NEW_SHOTS
from backmodel.evaluation.peers import base_name
from backmodel.phrases import counted, date
from backmodel.tasks.champions import DEFAULT_NAME, task_of
from sweeps.space import describe
from sweeps.state.ledger import Ledger
from sweeps.state.records import Comparison, Metrics, Release, Verdict

_PEERS = {"logistic": "logistic regression", "tf_idf": "TF-IDF"}


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes >= 120:
        return f"about {minutes / 60:.1f} hours"
    return f"about {minutes} min" if minutes else "under a minute"


def findings(ledger: Ledger, verdict: Verdict, *, dated: bool = False) -> list[str]:
    """What to do, then who won, by how much, and what became of it: one paragraph each.

    `dated` is for those who will read it later, when the champion may be another.
    """
    lines = [
        *_choice(ledger, verdict),
        *(_on_rows(ledger, verdict) if verdict.test.winner.rows else _on_classes(verdict)),
    ]
    if release := ledger.sweep.release:
        lines.insert(0, decision(ledger, verdict, release))
        lines += _fate(release, date(release.timestamp) if dated else None)
    return lines


def decision(ledger: Ledger, verdict: Verdict, release: Release) -> str:
    """One sentence that says what to do, and how sure that is."""
    gain, version = verdict.test.gain, f"{release.name} version {release.version}"
    on_rows = bool(verdict.test.winner.rows)
    base = _base(ledger, verdict) if on_rows else "the frozen encoder"
    points = f"{100 * gain.mean:+.1f} ± {100 * gain.ci95:.1f} points"
    if verdict.winner.trial is None:
        standing = f"it is {base}, which no trained model beat"
    elif gain.is_clear:
        standing = f"it is clearly {'better' if gain.is_win else 'worse'} than {base} ({points})"
    elif gain.mean > 0:
        standing = f"it is probably better than {base}, though that could be chance ({points})"
    else:
        standing = f"this test cannot tell it from {base} ({points})"
        version += f", or {base}" * release.champion
    if release.champion:
        return f"Use {version}: {standing}."
    kept = f"version {release.rival}" if release.rival else "what you serve now"
    return f"Keep {kept}: {version} was not promoted, since {release.reason}, and {standing}."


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
            f"On {date(verdict.timestamp)}, it chose a winner among the trials that it had then. "
            "No later trial has been compared with that."
        )
    return lines


def serve_command(release: Release) -> list[str]:
    is_followed = release.name == DEFAULT_NAME or task_of(release.name)
    model = [] if is_followed else ["--model", f"models:/{release.name}@champion"]
    return ["backmodel", "serve", *model]


def as_json(ledger: Ledger, verdict: Verdict, release: Release, run_id: str) -> dict[str, Any]:
    """What `sweep --json` prints. Scores are fractions."""
    winner, over_default = ledger.winner(verdict), verdict.over_default
    peers: dict[str, Any] = {}
    for name in _PEERS:
        peer = verdict.peers.get(name)
        peers[name] = peer and _metrics(peer.baseline)
        peers[f"gain_over_{name}"] = peer and asdict(peer.gain)
    return {
        "decision": decision(ledger, verdict, release),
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
            **peers,
            "cross_validated": verdict.tests_by_folds,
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


def _base(ledger: Ledger, verdict: Verdict) -> str:
    return base_name(ledger.sweep.settings_of(ledger.winner(verdict)).encoder)


def _choice(ledger: Ledger, verdict: Verdict) -> Iterator[str]:
    if verdict.winner.trial is None:
        best = verdict.finalists[1]
        yield f"Winner: the untrained model. Against trial {best.trial}: {best.winner_ahead}."
    else:
        yield from _trained_choice(ledger, verdict)
    if failed := sum(trial.status == "failed" for trial in ledger.trials.values()):
        yield f"{counted(failed, 'trial')} failed."


def _trained_choice(ledger: Ledger, verdict: Verdict) -> Iterator[str]:
    winner = ledger.winner(verdict)
    yield (
        f"Winner: trial {winner.number} ({describe(winner.params)}) at step {verdict.winner.step}, "
        f"with a validation score of {percent(winner.score)}."
    )
    if verdict.winner.step == 0:
        yield "No training helped: the winner is the model as it was before its first step."
    if ledger.sweep.prefer == "speed":
        scores = {it.trial: it.metrics.score for it in verdict.finalists if it.trial is not None}
        best = ledger.trials[max(scores, key=scores.__getitem__)]
        speeds = (each.texts_per_second or 0 for each in (winner, best))
        yield (
            "It is the most accurate finalist, and no faster one is within a point of it."
            if best.number == winner.number
            else "It is the fastest finalist within a point of the most accurate: "
            "{:,.0f} texts a second, against {:,.0f}.".format(*speeds)
        )
    elif winner.number == 0 and (others := len(ledger.ranked()) - 1):
        scored = counted(others, "other trial")
        yield f"Those are the default settings: the search found nothing better in {scored}."
    if winner.number and (gain := verdict.over_default):
        yield f"Against the default settings, on the validation data that chose it: {gain}."


def _on_rows(ledger: Ledger, verdict: Verdict) -> Iterator[str]:
    own, figures = verdict.test.winner, verdict.validation.winner.figures
    if verdict.folds:  # They withhold no label, as the trials do.
        points = {point.step: point for point in ledger.winner(verdict).validations}
        figures = points[verdict.winner.step].figures if verdict.winner.step in points else {}
    if new := [(n, figures[f"new_{n}_shot"]) for n in (0, NEW_SHOTS) if f"new_{n}_shot" in figures]:
        each = ", and ".join(f"{percent(accuracy)} with {n} examples" for n, accuracy in new)
        yield f"Withheld labels' validation rows, with all labels competing: {each}."
    else:
        yield "No label was scored as new, so these figures say nothing of labels added later."
    rows = (
        "rows, by the cross-validation that chose it"
        if verdict.tests_by_folds
        else "test rows that it never saw"
    )
    yield (
        f"It scores {percent(own.score)} ± {percent(own.ci95)} on {own.rows:,} {rows}, given "
        f"{own.examples:,} examples. Its macro-F1 is {percent(own.figures['macro_f1'])}."
    )
    peers = {_PEERS[name]: peer for name, peer in verdict.peers.items()}
    for name, peer in {_base(ledger, verdict): verdict.test, **peers}.items():
        score, f1 = percent(peer.baseline.score), percent(peer.baseline.figures["macro_f1"])
        yield f"Against {name} ({score}, macro-F1 {f1}): {peer.gain}."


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
    if not release.champion:
        task, name = task_of(release.name), release.name
        flags = ["--task", task] if task else ["--name", name] * (name != DEFAULT_NAME)
        yield f"To overrule that: {shlex.join(['backmodel', 'promote', release.version, *flags])}"
    if release.warning:
        yield f"Warning: {release.warning}"
