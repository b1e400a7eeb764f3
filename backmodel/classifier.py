"""Texts, plus examples or labels, in; predictions out. Every way of using a model comes here."""

import copy
import hashlib
import json
import threading
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from backmodel.archive import ByteStore, StoredArchive
from backmodel.arguments import Examples, Labels, Texts, as_examples, as_labels, as_tests, as_texts
from backmodel.config import CHAMPION, Device
from backmodel.engine.backbone import Backbone
from backmodel.engine.cache import Archive, EncodingCache
from backmodel.engine.calibration import Calibration
from backmodel.engine.contents import Contents
from backmodel.engine.encoder import ENCODING_FORMAT, Encoding
from backmodel.loading import Source
from backmodel.options import Options
from backmodel.records import Example, Label, Prediction, Text
from backmodel.task import Task

if TYPE_CHECKING:
    from backmodel.model import Model

__all__ = ["Classifier", "Task"]

TASK_BYTES = 96 * 2**20


def open_model(
    address: str | Path,
    home: str | Path | None = None,
    tracking_uri: str | None = None,
    device: Device = "auto",
) -> tuple["Model", str, str]:
    """The torch model at an address, with its name and version."""
    source = Source.of(address, home, tracking_uri)
    model = source.model(device)
    return model, source.name, source.version or model.version


class Classifier:
    """Classifies texts into classes that it is told about as it is asked. Threads may share it.

    >>> model = Classifier.load("models:/back@champion")
    >>> model.classify(["I was billed twice"], labels=["billing", "shipping"])[0].label
    'billing'

    Attributes:
        name: The registered name, or the folder's.
        version: The registered version, or a short hash of a folder's weights.
    """

    def __init__(self, model: "Backbone | Model", name: str = "back", version: str = "") -> None:
        if not isinstance(model, Backbone):
            from backmodel.model.backbones import on_torch

            version, model = version or model.version, on_torch(model)
        self.backbone, self.name, self.version = model, name, version
        self._cache = EncodingCache(model)
        self._tasks: LRUCache[Any, Task] = LRUCache(TASK_BYTES, lambda task: task.nbytes)
        self._task_hits = 0
        self._lock = threading.Lock()

    @classmethod
    def load(
        cls,
        model: str | Path = CHAMPION,
        *,
        home: str | Path | None = None,
        tracking_uri: str | None = None,
        exact: bool = False,
        device: Device = "auto",
    ) -> "Classifier":
        """Load a checkpoint folder, an MLflow address, or "base", which needs no training.

        On a CPU, its encoder runs in 8 bits if that was found to cost it under 0.3 points.
        `exact` keeps full precision.
        """
        source = Source.of(model, home, tracking_uri)
        backbone, version = source.backbone(device, exact=exact)
        return cls(backbone, source.name, version)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model, and none of the caches."""
        return type(self), (self.backbone, self.name, self.version)

    def prepare(
        self,
        examples: Examples = (),
        labels: Labels = (),
        *,
        tests: Examples = (),
        unlabelled: Texts = (),
        use_names: bool = True,
        clean: bool = False,
    ) -> Task:
        """Encode a label set once. Its classes are those of `examples` and of `labels` together.

        `tests` are labelled rows of real traffic, with None for one that should be refused.
        `unlabelled` are texts of the kind that will come. With `clean`, everything is read without
        HTML, quoted replies and shared footers.
        """
        given, described = tuple(as_examples(examples)), tuple(as_labels(labels))
        checked, texts = as_tests(tests), as_texts(unlabelled, "unlabelled")
        if not (checked or texts):
            return self.task(given, described, use_names=use_names, clean=clean)
        contents = Contents(given, described, checked, texts)
        return Task(self._cache, contents, use_names=use_names, clean=clean or self.cleans)

    def task(
        self,
        given: tuple[Example, ...],
        described: tuple[Label, ...],
        *,
        use_names: bool,
        clean: bool,
    ) -> Task:
        """`prepare`, for examples and labels that have been checked. Recent tasks are kept."""
        key = given, described, use_names, (clean := clean or self.cleans)
        with self._lock:
            if task := self._tasks.get(key):
                self._task_hits += task.supports
                return task
        task = Task(self._cache, Contents(given, described), use_names=use_names, clean=clean)
        with self._lock:
            if task.nbytes <= self._tasks.maxsize:
                self._tasks[key] = task
        return task

    def revised_task(
        self,
        given: Sequence[Example],
        described: Sequence[Label],
        earlier: Task | None = None,
        archive: Callable[[str], ByteStore] | None = None,
        *,
        tests: Sequence[Example] = (),
        unlabelled: Sequence[Text] = (),
        taught: Collection[Text] = (),
        use_names: bool = True,
        clean: bool = False,
    ) -> Task:
        """`task`, as an update of an `earlier` one, with its encodings kept in an `archive`.

        Nothing of it stays here once it is dropped.
        """
        return Task(
            self._cache,
            Contents(given, described, tests, unlabelled, taught),
            use_names=use_names,
            clean=clean or self.cleans,
            earlier=earlier,
            archive=StoredArchive(archive(self.encoder_name)) if archive else None,
            keep=False,
        )

    @property
    def cleans(self) -> bool:
        """Whether the model was trained with `clean`. All its tasks are then cleaned."""
        return bool(self.backbone.facts.described["training"].get("clean"))

    @cached_property
    def encoder_name(self) -> str:
        """Models with the same name give a text the same encoding."""
        facts = [ENCODING_FORMAT, self.backbone.encoder.digest, self.backbone.facts.described]
        facts.append(self.backbone.tokenizer.prompt)
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:24]

    def cached_task(
        self, given: tuple[Example, ...], described: tuple[Label, ...], options: Options
    ) -> Task | None:
        """What `task` would return with names, if it is at hand."""
        with self._lock:
            return self._tasks.get((given, described, True, options.clean or self.cleans))

    def classify(
        self,
        texts: Texts,
        examples: Examples = (),
        labels: Labels = (),
        *,
        use_names: bool = True,
        **options: Any,
    ) -> list[Prediction]:
        """`prepare`, then `Task.classify`, which has the options."""
        queries, checked = as_texts(texts), Options.of({**options, "use_names": use_names})
        task = self.prepare(examples, labels, use_names=checked.use_names, clean=checked.clean)
        return [each.prediction for each in task.predict(queries, checked)]

    def encode(self, texts: Sequence[Text], archive: Archive | None = None) -> list[Encoding]:
        """While the caller holds these, no task of this classifier encodes the texts again."""
        return self._cache.supports(texts, archive, keep=False)

    @property
    def modes(self) -> frozenset[str]:
        """The routes that this model can serve."""
        facts = self.backbone.facts
        return frozenset(["episodic"] * facts.reads_examples + ["zero-shot"] * facts.reads_names)

    def describe(self) -> dict[str, Any]:
        """What the model is and how it was trained, as JSON values."""
        facts, encoder = self.backbone.facts, self.backbone.encoder
        return {
            "name": self.name,
            "version": self.version,
            "modes": sorted(self.modes),
            "precision": encoder.precision,
            "device": encoder.device,
            "head": facts.back is not None,
            "calibrated": facts.calibration != Calibration(),
            "abstain_threshold": facts.calibration.abstain_threshold,
            **copy.deepcopy(dict(facts.described)),
        }

    @property
    def cache_hits(self) -> int:
        """Supports that did not have to be encoded again."""
        return self._cache.hits + self._task_hits

    @property
    def cache_misses(self) -> int:
        return self._cache.misses
