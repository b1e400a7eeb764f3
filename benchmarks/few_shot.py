"""5-way episodes: BACK beside the frozen baseline, and what its parts add in training."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from backmodel.config import Condition, EvalSpec
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import evaluate
from backmodel.evaluation.result import Interval
from backmodel.model import Model
from benchmarks.bench import Bench, frozen
from benchmarks.tables import percent, table

SETS = ("huffpost", "banking77", "reuters", "fewrel")
CONDITIONS = tuple(Condition(shots=k, use_names=names) for names in (False, True) for k in (1, 5))
SPEC = EvalSpec(ways=5, conditions=CONDITIONS, episodes=400, queries=25, texts=1600)
HEADINGS = ["Examples only, 1 / 5 shots", "With names, 1 / 5 shots"]
PLAIN = {"bi_attention": False, "instance_attention": False, "whitening": False, "lambda": 0}
ABLATIONS: dict[str, dict[str, Any]] = {
    "BACK": {},
    "no margin loss": {"lambda": 0},
    "plain tuned encoder": PLAIN,
}


def _accuracies(bench: Bench, name: str, who: str, model: Callable[[], Model]) -> Any:
    """[condition, episode]"""

    def measure() -> list[list[float]]:
        loaded = model()
        dataset = Dataset.build(bench.corpus(name), loaded.tokenizer)
        result = evaluate(loaded, dataset, bench.classes(name), SPEC)
        return [values.tolist() for values in result.by_condition.values()]

    return np.array(bench.result(f"few-shot {name} {who}", measure))


def _back(bench: Bench, name: str) -> Any:
    """[seed, condition, episode]"""
    models = [partial(bench.model, name, seed=seed) for seed in range(bench.seeds)]
    return np.array(
        [_accuracies(bench, name, f"BACK {n}", model) for n, model in enumerate(models)]
    )


def _cells(accuracies: Any) -> list[str]:
    means = accuracies.mean(-1)
    return [percent(*means[:2]), percent(*means[2:])]


def few_shot(bench: Bench) -> str:
    rows = []
    for name in bench.chosen(SETS):
        back = _back(bench, name)
        spread = f"{100 * np.ptp(back.mean(-1), axis=0).max():.1f}"
        rows.append([name, "BACK", *_cells(back.mean(0)), spread])
        rows.append(["", "frozen", *_cells(_accuracies(bench, name, "frozen", frozen)), ""])
    return table(["Data", "Model", *HEADINGS, "Widest gap between seeds"], rows)


def ablations(bench: Bench) -> str:
    rows = []
    for name in bench.chosen(SETS[:2]):
        whole = _accuracies(bench, name, "BACK 0", partial(bench.model, name))
        for who, changes in ABLATIONS.items():
            model = partial(bench.model, name, **changes)
            found = _accuracies(bench, name, who, model) if changes else whole
            mean, ci95 = Interval.of((found - whole).mean(0))
            change = f"{100 * mean:+.2f} ± {100 * ci95:.2f}" if changes else ""
            rows.append([name, who, *_cells(found), change])
    return table(["Data", "Model", *HEADINGS, "Mean change"], rows)
