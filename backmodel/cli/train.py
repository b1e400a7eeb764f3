"""`backmodel train`: one model, with no Ray."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backmodel.cli import options

if TYPE_CHECKING:
    from backmodel.data import ReadOptions
    from backmodel.objectives.base import Tested
    from backmodel.training.loop import Progress


@options.reading_flags
def train(
    data: options.DataOption,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write the model.")],
    preset: Annotated[str, typer.Option(metavar="tuned|paper", help="The form of BACK.")] = "tuned",
    seed: Annotated[int, typer.Option(help="The same seed gives the same model.")] = 0,
    assignments: options.SetOption = None,
    objective_name: options.ObjectiveOption = None,
    holdout: options.HoldoutOption = None,
    *,
    reading: "ReadOptions",
    clean: options.CleanOption = False,
    device: options.DeviceOption = "auto",
    home: options.HomeOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Train one model on this machine, and keep its best step."""
    from backmodel.config import Settings, parse_assignments
    from backmodel.data.holdout import load_with_holdout, with_traffic

    named = {"preset": preset, "seed": seed, **parse_assignments(assignments or ())}
    settings = Settings.of(named)
    reading = replace(reading, clean=clean)
    corpus = load_with_holdout(data, holdout, reading, home)

    from backmodel.evaluation.dataset import Dataset
    from backmodel.evaluation.peers import base_name
    from backmodel.model import Model, checkpoint, devices
    from backmodel.objectives import OBJECTIVES, OwnLabels, choose_objective

    name, notes = choose_objective(objective_name, corpus, [settings], has_holdout=bool(holdout))
    if name == "own":
        corpus = with_traffic(corpus, data, reading, home)
    objective = OBJECTIVES[name].of(corpus)
    settings = objective.settings(named)
    checkpoint.check_destination(out)
    start = Model.create(settings, entities=corpus.has_entities)
    dataset = Dataset.build(corpus, start.tokenizer)
    part, classes = objective.training_part(dataset)
    ways, shots = part.limits(classes)
    notes += [*corpus.warnings, *objective.split.notes]
    if named.keys() & {"ways", "shots"} and (settings.ways > ways or settings.shots > shots):
        notes.append(f"The training classes allow at most {ways} ways and {shots} shots.")
    for note in notes:
        typer.echo(note, err=True)

    with devices.using(device), _progress_bar("Training") as show:
        if isinstance(objective, OwnLabels):
            model, rescored = objective.choose(start, dataset, show)
        else:
            model = objective.train(start, dataset, callback=show)
    with devices.using(device), _progress_bar("Finishing") as show:
        model = objective.finish(model, start, dataset, show)
    checkpoint.save(model, out)

    record = model.record
    facts: dict[str, Any] = {
        "version": model.version,
        "step": record.step,
        "validation": record.validation,
    }
    lines = [f"Saved step {record.step}, at {record.validation:.1%} on validation, to {out}."]
    if objective.trains_on_every_class:  # So `evaluate` has no unseen class to test it on.
        with devices.using(device):
            facts["test"] = _figures(objective.test(model, start, dataset, rescored))
        facts["test"]["cross_validated"] = objective.tests_by_folds
        lines += _findings(facts["test"], base_name(settings.encoder))
    result = {"model": str(out), "objective": name, **facts}
    typer.echo(json.dumps(result) if as_json else "\n".join(lines))


@contextmanager
def _progress_bar(title: str) -> Iterator[Callable[["Progress"], None]]:
    import rich.progress
    from rich.console import Console

    with rich.progress.Progress(console=Console(stderr=True), transient=True) as bar:
        steps = bar.add_task(title, total=None)

        def show(progress: "Progress") -> None:
            bar.update(steps, completed=progress.step, total=progress.steps)
            if result := progress.result:
                bar.console.print(f"step {progress.step:>5}  validation {result.score:.1%}")

        yield show


def _figures(tested: "Tested") -> dict[str, Any]:
    from backmodel.evaluation.result import EvalResult, paired

    def scores(result: EvalResult) -> dict[str, float]:
        return {"score": result.score, "ci95": result.ci95, "macro_f1": result.figures["macro_f1"]}

    model, base, logistic, tf_idf = tested
    assert logistic
    assert tf_idf
    return {
        **scores(model),
        "rows": len(model.samples),
        "baseline": scores(base),
        "gain": asdict(paired(model, base)),
        "logistic": scores(logistic),
        "gain_over_logistic": asdict(paired(model, logistic)),
        "tf_idf": scores(tf_idf),
        "gain_over_tf_idf": asdict(paired(model, tf_idf)),
    }


def _findings(test: dict[str, Any], base: str) -> Iterator[str]:
    rows = "rows, by cross-validation" if test["cross_validated"] else "test rows"
    yield f"On {test['rows']:,} {rows}: {test['score']:.1%}, macro-F1 {test['macro_f1']:.1%}."
    for name, peer, gain in (
        (base, test["baseline"], test["gain"]),
        ("logistic regression", test["logistic"], test["gain_over_logistic"]),
        ("TF-IDF", test["tf_idf"], test["gain_over_tf_idf"]),
    ):
        lead = f"{100 * gain['mean']:+.1f} ± {100 * gain['ci95']:.1f} points"
        yield f"Against {name}, at {peer['score']:.1%} and macro-F1 {peer['macro_f1']:.1%}: {lead}."
    if test["gain"]["mean"] <= 0:
        yield f"Training did not beat {base}, which needs none."
    elif test["gain"]["mean"] <= test["gain"]["ci95"]:
        yield f"It is probably better than {base}, but these rows are too few to be sure."
