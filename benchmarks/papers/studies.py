"""One cell of a shipped study, trained in this process and tested as the study would."""

import time
from collections.abc import Mapping
from typing import Any

import typer

from backmodel.data import Corpus
from backmodel.training.loop import Progress
from benchmarks.bench import Bench
from sweeps.config import load
from sweeps.study.config import read_study
from sweeps.study.plan import plan_study

GLOVE = "glove.6B.50d.78k.txt.gz"


def run_cell(
    bench: Bench, study: str, row: str, corpora: Mapping[str, Corpus], settings: Mapping[str, Any]
) -> dict[str, float]:
    """The study's figures for one row, on GloVe, with its best step and what it cost."""
    document, began = load(study), time.process_time()
    document["rows"] = {row: document["rows"][row]}
    document["test"] = {**document.get("test", {}), "split": bench.split}
    config = read_study(document, {**settings, "encoder": str(bench.data / GLOVE)})
    plan, starts, _ = plan_study(list(corpora), list(corpora.values()), config)
    job = plan.assignment(plan.new_trial(0, {}))
    start = starts[job.start]
    dataset = start.dataset

    def show(progress: Progress) -> None:
        if progress.result:
            typer.echo(f"{row}, step {progress.step}: {progress.result.score:.1%}", err=True)

    model = job.objective.train(start.model_for(job.settings), dataset, callback=show)
    assert job.test
    figures = job.test(model, dataset, job.objective.spec)
    return {**figures, "step": model.record.step, "minutes": (time.process_time() - began) / 60}
