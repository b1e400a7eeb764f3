"""The task that a package exports, and the files that hold it."""

import gzip
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from backmodel.arguments import Texts
from backmodel.engine import folder
from backmodel.engine.arrays import Doubles
from backmodel.engine.backbone import Backbone
from backmodel.errors import InputError
from backmodel.records import Prediction
from backmodel.task import Task

MODEL, TASK = "model", "task.pickle.gz"
NO_EXPLAIN = "it quotes the examples, and a package holds none. Use backmodel itself for that."


class PackagedTask:
    """Threads may share it.

    Attributes:
        origin: The model, the release and any stored task's revision that it was made from.
    """

    def __init__(self, task: Task, origin: dict[str, Any]) -> None:
        self._task, self.origin = task, origin

    @property
    def labels(self) -> list[str]:
        """The labels, sorted."""
        return self._task.labels

    def classify(self, texts: Texts, **options: Any) -> list[Prediction]:
        """One prediction a text. The keywords are the fields of `Options`."""
        self._check(texts, options)
        return self._task.classify(texts, **options)

    def scores(self, texts: Texts, **options: Any) -> Doubles:
        """The scores that `classify` gives, as an array [texts, labels], in `labels`' order."""
        self._check(texts, options)
        return self._task.scores(texts, **options)

    def _check(self, texts: Texts, given: dict[str, Any]) -> None:
        if hasattr(texts, "columns") or getattr(texts, "ndim", 1) > 1:
            raise InputError("texts", "a package reads no tables. Give the column of texts.")
        options = self._task.options(given)
        if options.explain:
            raise InputError("explain", NO_EXPLAIN)
        if options.use_names != self._task.use_names:
            flag = "--names" if options.use_names else "--no-names"
            raise InputError("use_names", f"a package keeps its choice. Make one with {flag}.")
        if options.clean and not self._task.cleans:
            raise InputError("clean", "the examples were not cleaned. Make a package with --clean.")

    def save(self, path: Path) -> None:
        """It leaves out the rows' texts, and the record of what the model was trained on."""
        backbone = self._task.backbone
        facts = replace(backbone.facts, trained_texts=None, described={})
        folder.save(replace(backbone, facts=facts), path / MODEL)
        with gzip.open(path / TASK, "wb", compresslevel=6) as file:
            _Pickler(file, backbone).dump((self._task.without_texts(), self.origin))

    @classmethod
    def load(cls, path: Path) -> Self:
        with gzip.open(path / TASK) as file:
            return cls(*_Unpickler(file, folder.load(path / MODEL)).load())


def _in_own_files(backbone: Backbone) -> list[object]:
    return [backbone, backbone.tokenizer]


class _Pickler(pickle.Pickler):
    def __init__(self, file: gzip.GzipFile, backbone: Backbone) -> None:
        super().__init__(file, protocol=5)
        self._places = {id(part): place for place, part in enumerate(_in_own_files(backbone))}

    def persistent_id(self, value: object) -> int | None:
        return self._places.get(id(value))


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: gzip.GzipFile, backbone: Backbone) -> None:
        super().__init__(file)
        self._parts = _in_own_files(backbone)

    def persistent_load(self, place: int) -> object:
        return self._parts[place]

    def find_class(self, module: str, name: str) -> Any:
        """backmodel's classes come from the copy that this file is in."""
        if module.startswith("backmodel."):
            module = __name__.removesuffix(".package.task") + module.removeprefix("backmodel")
        return super().find_class(module, name)
