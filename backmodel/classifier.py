"""Texts, plus examples or labels, in; predictions out. Every way of using a model comes here."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from backmodel.cancellation import cancellable
from backmodel.cleaning import Cleaner
from backmodel.config import BUILT_IN_MODELS, Device
from backmodel.inference import reuse
from backmodel.inference.arguments import Examples, Labels, Texts, as_examples, as_labels, as_texts
from backmodel.inference.cache import SupportCache
from backmodel.inference.supports import Supports
from backmodel.inference.task import Task
from backmodel.inference.work import Outline, Work, cleaning, tokenising
from backmodel.model import Model, built_in, checkpoint, devices
from backmodel.model.quantization import fastest
from backmodel.nn.calibration import Calibration
from backmodel.nn.tensors import Encoded
from backmodel.options import Options
from backmodel.records import Example, Label, Prediction, Text

__all__ = ["Classifier", "Task"]

TASK_BYTES = 64 * 2**20


def open_model(
    address: str | Path,
    home: str | Path | None = None,
    tracking_uri: str | None = None,
    device: Device = "auto",
) -> tuple[Model, str, str]:
    """The model at an address, with its name and version."""
    with devices.using(device):
        return _open(address, home, tracking_uri)


def _open(
    address: str | Path, home: str | Path | None, tracking_uri: str | None
) -> tuple[Model, str, str]:
    if isinstance(address, str) and address.startswith("models:/"):
        from backmodel.registry import Registry

        registry = Registry(home, tracking_uri)
        found = registry.resolve(address)
        return checkpoint.load(registry.fetch(found)), found.name, found.version
    if isinstance(address, str) and address in BUILT_IN_MODELS:
        model = (built_in.base() if address == "base" else built_in.untuned()).to_best_device()
        return model, address, model.version
    model = checkpoint.load(address)
    return model, Path(address).resolve().name, model.version


class Classifier:
    """Classifies texts into classes that it is told about as it is asked. Threads may share it.

    >>> model = Classifier.load("models:/back@champion")
    >>> model.classify(["I was billed twice"], labels=["billing", "shipping"])[0].label
    'billing'

    Attributes:
        name: The registered name, or the folder's.
        version: The registered version, or a short hash of a folder's weights.
    """

    def __init__(self, model: Model, name: str = "back", version: str | None = None) -> None:
        self.name, self.version = name, version or model.version
        self._model = model
        self._supports = SupportCache(model)
        self._tasks: LRUCache[Any, Task] = LRUCache(TASK_BYTES, lambda task: task.nbytes)
        self._task_hits = 0
        self._lock = threading.Lock()

    @classmethod
    def load(
        cls,
        model: str | Path = "models:/back@champion",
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
        loaded, name, version = open_model(model, home, tracking_uri, device)
        return cls(loaded if exact else fastest(loaded), name, version)

    def __getstate__(self) -> bytes:
        """A pickle holds the model, and none of the caches."""
        return devices.pickled((self._model, self.name, self.version))

    def __setstate__(self, state: bytes) -> None:
        Classifier.__init__(self, *devices.unpickled(state))

    def prepare(
        self,
        examples: Examples = (),
        labels: Labels = (),
        *,
        use_names: bool = True,
        clean: bool = False,
    ) -> Task:
        """Encode a label set once. Its classes are those of `examples` and of `labels` together.

        With `clean`, examples and texts are read without HTML, quoted replies and shared footers.
        """
        given, described = tuple(as_examples(examples)), tuple(as_labels(labels))
        return self.task(given, described, use_names=use_names, clean=clean)

    def task(
        self,
        given: tuple[Example, ...],
        described: tuple[Label, ...],
        *,
        use_names: bool,
        clean: bool,
    ) -> Task:
        """`prepare`, for examples and labels that have been checked."""
        key = given, described, use_names, clean
        with self._lock:
            if task := self._tasks.get(key):
                self._task_hits += task.supports
                return task
        task = Task(
            self._model, self._supports.encode, given, described, use_names=use_names, clean=clean
        )
        with self._lock:
            if task.nbytes <= self._tasks.maxsize:
                self._tasks[key] = task
        return task

    def revised_task(
        self,
        given: Sequence[Example],
        described: Sequence[Label],
        earlier: Task | None,
        archive: Callable[[str], reuse.Archive],
        *,
        clean: bool,
    ) -> Task:
        """`task`, encoding only what neither an earlier task nor this encoder's `archive` has.

        No cache here keeps anything of it.
        """

        def encode(texts: Sequence[Text]) -> Encoded:
            known, stored = [earlier.encodings] if earlier else [], archive(self._encoder_name)
            encoded, misses = reuse.encode(self._model, stored, known, texts)
            self._supports.count(len(texts) - misses, misses)
            return encoded

        return Task(self._model, encode, given, described, clean=clean)

    @cached_property
    def _encoder_name(self) -> str:
        return reuse.encoder_name(self._model)

    def cached_task(
        self, given: tuple[Example, ...], described: tuple[Label, ...], options: Options
    ) -> Task | None:
        """What `task` would return with names, if it is at hand."""
        with self._lock:
            return self._tasks.get((given, described, True, options.clean))

    def work(
        self,
        texts: Sequence[Text],
        given: tuple[Example, ...],
        described: tuple[Label, ...],
        options: Options,
    ) -> tuple[Work, Work]:
        """The most that it takes to prepare a new task with names, and to classify `texts`.

        Finding out means cleaning and tokenising them all. `reading` says what that takes.
        """
        model = self._model
        cleaner = Cleaner.of(cancellable(given)) if options.clean else None
        supports = Supports.of(model, given, described, cleaner)
        supports.chosen(use_names=True)  # Fails as preparing would.
        tokens = model.tokenizer(supports.texts)
        places = {text: place for place, text in enumerate(supports.texts)}
        new = tokens.take([places[text] for text in self.not_encoded(supports.texts)])
        outline = Outline(model, supports, tokens.windows, cleaner)
        preparing = (
            # Once to find the lines that they share, and once to remove those.
            cleaning([example.text.text for example in given if cleaner]) * 2
            + tokenising(model, [text.text for text in supports.texts])
            + Work(tokens=int(new.lengths.sum()))
            + outline.fitting(None, options) * (1 if options.use_names else 2)
        )
        return preparing, outline.classifying(texts, options)

    def reading(self, texts: Sequence[str], *, clean: bool) -> Work:
        """The work of cleaning and tokenising `texts`, which is found without doing either."""
        return cleaning(texts if clean else ()) + tokenising(self._model, texts)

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

    @property
    def modes(self) -> frozenset[str]:
        """The routes that this model can serve."""
        network = self._model.network
        return frozenset(
            ["episodic"] * network.reads_examples + ["zero-shot"] * network.reads_names
        )

    def describe(self) -> dict[str, Any]:
        """What the model is and how it was trained, as JSON values."""
        model = self._model
        return {
            "name": self.name,
            "version": self.version,
            "modes": sorted(self.modes),
            "entities": model.network.entities,
            "precision": model.network.embedder.precision,
            "device": devices.name_of(model.device),
            "encoder_revision": model.network.embedder.revision,
            "head": model.has_head,
            "calibrated": model.calibration != Calibration(),
            "abstain_threshold": model.calibration.abstain_threshold,
            "settings": model.settings.as_dict(),
            "training": asdict(model.record),
        }

    @property
    def cache_hits(self) -> int:
        """Supports that did not have to be encoded again."""
        return self._supports.hits + self._task_hits

    @property
    def cache_misses(self) -> int:
        return self._supports.misses

    def count_tokens(self, texts: Sequence[str | Text]) -> int:
        """How many tokens the encoder would read."""
        given = [Text(text) if isinstance(text, str) else text for text in texts]
        return int(self._model.tokenizer(given).lengths.sum())

    def not_encoded(self, supports: Sequence[Text]) -> list[Text]:
        """Those of `supports` that preparing a task would have to encode."""
        return [text for text in dict.fromkeys(supports) if text not in self._supports]
