"""The models that a replica holds, each kept at the newest version of its address."""

import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

from backmodel.config import CHAMPION
from backmodel.errors import BackmodelError, CheckpointError
from backmodel.records import Text
from backmodel.registry import Registry
from serving.config import ServerConfig
from serving.messages import ModelId
from serving.refusals import Refusal
from serving.replica.watch import Watch, file_stamp

if TYPE_CHECKING:
    from backmodel import Classifier

_TEXT_BYTES = 16  # what a text costs besides its words
_TOKEN_BYTES = 5  # in English
_SENTENCE = "It asks when the order that was placed on the first of the month will be here. "


@dataclass(frozen=True, eq=False)
class Model:
    """One version of the model at `address`, which has been tried and timed."""

    address: str
    classifier: "Classifier"
    max_bytes: int  # that it reads of a text
    pace: float = 1  # in seconds a byte

    @classmethod
    def tried(cls, address: str, classifier: "Classifier") -> Self:
        """Raises unless the classifier gives usable scores on a made-up task."""
        texts = [f"{index}. {_SENTENCE * 3}" for index in range(12)]
        if "episodic" in classifier.modes:  # Two classes are the fewest that any model takes.
            task = classifier.prepare((it, f"label {n % 2}") for n, it in enumerate(texts[:4]))
        else:
            task = classifier.prepare(labels=texts[:4])
        if not math.isfinite(task.scores([_SENTENCE], multi_label=True).sum()):
            raise CheckpointError("The model gives scores that are not numbers. Train it again.")
        # In processor time, so that a neighbour who is busy now gets no request refused later.
        started = time.thread_time()
        for text in texts[4:]:  # One at a time, which keeps the work on this thread.
            task.classify([text])
        taken, settings = time.thread_time() - started, classifier.describe()["settings"]
        max_bytes = _TOKEN_BYTES * settings["max_tokens"] * settings["max_windows"]
        model = cls(address, classifier, max_bytes)
        return replace(model, pace=taken / model.seconds(map(Text, texts[4:])))

    @property
    def id(self) -> ModelId:
        return ModelId(self.classifier.name, self.classifier.version)

    def seconds(self, texts: Iterable[Text]) -> float:
        """About how long these take to classify, or to prepare as examples."""
        sizes = (len(text.text[: self.max_bytes].encode()) for text in texts)
        return self.pace * sum(_TEXT_BYTES + min(size, self.max_bytes) for size in sizes)


class Models:
    """The server's own model, and those that tasks name. Threads may share it.

    `take_over(model)` readies whatever must not wait for a new version, which then goes live.
    """

    def __init__(self, config: ServerConfig, take_over: Callable[[Model], None]) -> None:
        self.current: dict[str, Model] = {}
        self._config, self._take_over = config, take_over
        self._registry = Registry(config.home, config.tracking_uri)
        self.watch = self._watch(config.model)
        self._watches = {config.model: self.watch}
        self._loading = threading.Lock()

    @property
    def watches(self) -> list[Watch]:
        return list(self._watches.values())

    @property
    def default(self) -> Model:
        if model := self.current.get(self._config.model):
            return model
        problem = self.watch.problem or "The model is being loaded. Try again soon."
        raise Refusal("unavailable", problem, retry_after=5)

    def at(self, address: str | None) -> Model:
        """A task's model, which is loaded now if it must be, and followed from then on."""
        if address is None or address == self._config.model:
            return self.default
        if address in self._watches:
            return self.current[address]
        with self._loading:
            if address not in self._watches:
                watch = self._watch(address)
                try:
                    watch.start()
                except BackmodelError as error:
                    problem = f"The task's own model, {address}, cannot be loaded. {error}"
                    raise Refusal("unavailable", problem, retry_after=5) from None
                self._watches[address] = watch
            return self.current[address]

    def keep_only(self, addresses: Collection[str]) -> None:
        for address in {*self._watches, *self.current} - {*addresses, self._config.model}:
            self._watches.pop(address, None)
            self.current.pop(address, None)

    def _watch(self, address: str) -> Watch:
        look = partial(self._stamp, address)
        return Watch(f"The model at {address}", look, partial(self._load, address))

    def _stamp(self, address: str) -> object:
        """A champion that is being served does not give way to `base` if its alias is lost."""
        served = self.current.get(address)
        return model_stamp(self._registry, address, or_base=not served or served.id.name == "base")

    def _load(self, address: str, stamp: object) -> None:
        from backmodel import Classifier
        from backmodel.loading import Source

        config, version = self._config, stamp if isinstance(stamp, str) else address
        if config.replica_device == "cpu" and "torch" not in sys.modules:
            _compile_apart(Source.of(version, config.home, config.tracking_uri).place, config.exact)
        classifier = Classifier.load(
            version,
            home=config.home,
            tracking_uri=config.tracking_uri,
            exact=config.exact,
            device=config.replica_device,
        )
        model = Model.tried(address, classifier)
        self._take_over(model)
        self.current[address] = model


def _compile_apart(model: object, exact: bool) -> None:
    """A model's first load takes torch, which this process would then hold for good.

    If the child fails, the load that follows says why.
    """
    script = f"import backmodel as b; b.Classifier.load({str(model)!r}, {exact=}, device='cpu')"
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-P", "-c", script], env=variables, capture_output=True)


def model_stamp(registry: Registry, address: str, *, or_base: bool = True) -> object:
    """A version's own address, or the state of a folder's files. `base` stands in for a first
    champion."""
    if address == CHAMPION and or_base:
        return champion.address if (champion := registry.champion("back")) else "base"
    if address.startswith("models:/"):
        return registry.resolve(address).address
    return file_stamp(address)
