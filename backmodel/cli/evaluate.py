"""`backmodel evaluate`."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from backmodel.cli import options
from backmodel.config import CHAMPION
from backmodel.errors import DataError, SettingsError
from backmodel.phrases import counted, listed

if TYPE_CHECKING:
    from backmodel.config import EvalSpec
    from backmodel.data import Corpus, ReadOptions
    from backmodel.model import Model

QUERIES_A_CLASS = 5
MAX_TEXTS = 4000


@options.reading_flags
def evaluate(
    data: options.DataOption,
    model: options.ModelOption = CHAMPION,
    ways: Annotated[
        str, typer.Option(metavar="N|all", help="Classes an episode, or the whole label set.")
    ] = "5",
    shots: Annotated[int, typer.Option(min=0, help="Examples a class. 0 is zero-shot.")] = 1,
    names: options.NamesOption = True,
    split: Annotated[Literal["test", "val"], typer.Option(help="The episodes' classes.")] = "test",
    episodes: Annotated[int, typer.Option(min=2)] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="It picks the episodes or the examples.")] = 0,
    examples: Annotated[
        str | None, typer.Option(metavar="DATA", help="With --ways all: use these, not --shots.")
    ] = None,
    partition: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With --ways all: classify only this part of the rows."),
    ] = None,
    *,
    reading: "ReadOptions",
    clean: options.CleanOption = False,
    device: options.DeviceOption = "auto",
    home: options.HomeOption = None,
    tracking_uri: options.TrackingUriOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Score a model on episodes of unseen classes, or on the whole label set at once."""
    from backmodel.data import load_corpus, stored
    from backmodel.data.sources import read_source

    if ways != "all" and not (ways.isdecimal() and int(ways) >= 2):
        raise SettingsError(f"--ways {ways}: give a number from 2, or 'all'.")
    if ways != "all" and (examples or partition):
        raise SettingsError(
            "--examples and --partition are for the whole label set. Add --ways all."
        )
    if not (shots or names or examples):
        raise SettingsError("--shots 0 with --no-names leaves nothing to go on. Drop one of them.")
    # A whole label set is cleaned by its task, as it will be in use.
    reading = replace(reading, clean=clean and ways != "all")
    corpus = load_corpus(data, reading, home)
    given = None
    if examples:  # A file's classes are named as the data's are. A task may have only names.
        given = read_source(examples, reading, home, keep_numbers=stored.is_task(examples)).corpus
    for warning in (*corpus.warnings, *(given.warnings if given else ())):
        typer.echo(f"Warning: {warning}", err=True)

    from backmodel.classifier import open_model
    from backmodel.cli.figures import print_evaluation
    from backmodel.config import Condition, EvalSpec

    opened, name, version = open_model(model, home, tracking_uri, device)
    if ways == "all":
        figures = _whole_label_set(opened, corpus, given, shots, names, clean, seed, partition)
    else:
        spec = EvalSpec(
            ways=int(ways),
            conditions=(Condition(shots=shots, use_names=names),),
            episodes=episodes,
            queries=QUERIES_A_CLASS * int(ways),
            texts=MAX_TEXTS,
            seed=seed,
        )
        figures = _episodes(opened, corpus, split, spec)
    report = {
        "model": {"name": name, "version": version, "refit": opened.record.refit},
        "shots": None if examples else shots,
        "use_names": names and opened.network.reads_names,
        **figures,
    }
    if as_json:
        typer.echo(json.dumps(report))
    else:
        print_evaluation(report)


def _episodes(model: "Model", corpus: "Corpus", split: str, spec: "EvalSpec") -> dict[str, Any]:
    from backmodel.data.splits import split_classes
    from backmodel.evaluation import episodic
    from backmodel.evaluation.dataset import Dataset

    classes = getattr(split_classes(corpus), split)
    seen = model.record.seen(classes)
    if seen and len(classes) - len(seen) >= 2:
        typer.echo(f"Left out the classes that the model trained on: {listed(seen)}.", err=True)
        classes = [label for label in classes if label not in seen]
    result = episodic.evaluate(model, Dataset.build(corpus, model.tokenizer), classes, spec)
    if result.ways < spec.ways:
        typer.echo(f"The {split} classes allow {result.ways} ways, not {spec.ways}.", err=True)
    figures = {"accuracy": result.score, "ci95": result.ci95, "ways": result.ways}
    return {**figures, "split": split, "episodes": spec.episodes}


def _whole_label_set(
    model: "Model",
    corpus: "Corpus",
    given: "Corpus | None",
    shots: int,
    use_names: bool,
    clean: bool,
    seed: int,
    partition: str | None,
) -> dict[str, Any]:
    from rich.console import Console
    from rich.progress import Progress

    from backmodel.evaluation.whole_set import answer_rows, draw_examples, summarise

    asked = [row for row, part in enumerate(corpus.partitions or ()) if part == partition]
    if partition and not asked:
        parts = ", ".join(sorted(set(corpus.partitions or ()) - {""})) or "none"
        raise DataError(f"--partition {partition}: no row is in it. This data's parts: {parts}.")
    rows = asked or range(len(corpus))
    if given is None:
        examples, labels = draw_examples(corpus, shots, seed, asked), corpus.task_labels()
    else:
        examples, labels = given.examples(), given.task_labels()
    if lacking := sorted({corpus.labels[row] for row in rows} - {it.name for it in labels}):
        typer.echo(
            f"Warning: --examples lacks {counted(len(lacking), 'label')} of the data, whose rows "
            f"count as mistakes: {listed(lacking)}.",
            err=True,
        )
    with Progress(console=Console(stderr=True), transient=True) as bar:
        job = bar.add_task("Classifying", total=len(rows))
        answers = answer_rows(
            model,
            corpus,
            rows,
            examples,
            labels,
            use_names=use_names,
            clean=clean,
            advance=lambda n: bar.advance(job, n),
        )
    return summarise(model, answers)
