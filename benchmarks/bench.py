"""The data, models and results that the tables share. Each is made once and kept on disk."""

import json
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from backmodel.config import DEFAULT_ENCODER, EvalSpec, Settings
from backmodel.data import Corpus, load_corpus
from backmodel.data.splits import split_classes
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model, checkpoint
from backmodel.objectives import UnseenClasses
from backmodel.training.finishing import finish, refit


@cache
def _corpus(*paths: Path) -> Corpus:
    return load_corpus(paths)


@cache
def frozen(encoder: str = DEFAULT_ENCODER) -> Model:
    return Model.create(Settings(encoder=encoder, method="frozen")).to_best_device()


@dataclass(frozen=True)
class Bench:
    """`split` is the classes to score on: `val` while developing, and `test` at the end."""

    data: Path
    out: Path
    split: str
    seeds: int
    only: Sequence[str]

    def corpus(self, name: str) -> Corpus:
        """`name` is a file of `data` without its .parquet, or several joined by "+"."""
        return _corpus(*(self.data / f"{part}.parquet" for part in name.split("+")))

    def chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self.only or name in self.only]

    def classes(self, name: str) -> tuple[str, ...]:
        classes: tuple[str, ...] = getattr(split_classes(self.corpus(name)), self.split)
        return classes

    def model(self, name: str, **changes: Any) -> Model:
        return checkpoint.load(self.trained(name, **changes))

    def trained(self, name: str, **changes: Any) -> Path:
        """The folder of the model trained on `name` with these changes to the default settings."""
        settings = Settings.of(changes)
        changed = sorted(settings.as_dict().items() - Settings().as_dict().items())
        tag = ",".join([name, *(f"{key}={Path(str(value)).name}" for key, value in changed)])
        folder = self.out / "models" / tag
        if not folder.exists():
            corpus, began = self.corpus(name), time.process_time()
            start = Model.create(settings, entities=corpus.has_entities)
            dataset, split = Dataset.build(corpus, start.tokenizer), split_classes(corpus)
            model = finish(
                UnseenClasses(split, EvalSpec()).train(start, dataset), dataset, split.val
            )
            checkpoint.save(model, folder)
            cost = {"step": model.record.step, "core_seconds": round(time.process_time() - began)}
            self.result(f"training {tag}", lambda: cost)
        return folder

    def refit(self, name: str) -> Model:
        """The default model trained again on all of `name`'s classes, as by `sweep --refit`."""
        folder = self.out / "models" / f"{name},refit"
        if not folder.exists():
            corpus = self.corpus(name)
            start = Model.create(Settings(), entities=corpus.has_entities)
            dataset = Dataset.build(corpus, start.tokenizer)
            checkpoint.save(refit(start, self.model(name), dataset), folder)
        return checkpoint.load(folder)

    def result(self, key: str, measure: Callable[[], Any]) -> Any:
        """`measure()`, or what it gave in an earlier run."""
        path = self.out / self.split / f"{key}.json"
        if not path.exists():
            value = json.dumps(measure(), indent=2)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(value, "utf-8")
        return json.loads(path.read_text("utf-8"))


def peak_mib() -> float:
    """This process's own, on Linux. `getrusage` would start from the size of its parent."""
    (kib,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text("utf-8"))
    return int(kib) / 1024
