"""What a model is trained for: how data is split, and a model validated, finished and compared."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

from backmodel.config import EvalSpec, Settings
from backmodel.data.corpus import Corpus
from backmodel.data.holdout import RowSplit
from backmodel.data.splits import ClassSplit
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.result import EvalResult
from backmodel.model import Model
from backmodel.training import loop

Callback = Callable[[loop.Progress], None] | None


class Tested(NamedTuple):
    """A model on the test data, beside what a user could have had with no training."""

    model: EvalResult
    baseline: EvalResult
    logistic: EvalResult | None = None
    tf_idf: EvalResult | None = None


@dataclass(frozen=True)
class Objective(ABC):
    """A `start` is a model that has not been trained, on the same encoder."""

    name: ClassVar[str]
    unit: ClassVar[str]  # what is split
    finishing_share: ClassVar[float]  # of a sweep's time, to choose, finish and test the winner
    trains_on_every_class: ClassVar[bool]  # in the end

    split: RowSplit | ClassSplit
    spec: EvalSpec

    @classmethod
    @abstractmethod
    def of(cls, corpus: Corpus, exam: EvalSpec = EvalSpec()) -> Self:
        """Split the corpus."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """What tells this split from another of the same corpus."""

    @abstractmethod
    def training_part(self, dataset: Dataset) -> tuple[Dataset, Sequence[str]]:
        """The rows and the classes that a model may learn from."""

    def defaults(self, named: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that suit the data, and are not `named`. A search starts from them."""
        return {}

    def scheduled(self, named: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that follow from the data and from those that are `named`."""
        return {}

    @abstractmethod
    def validate(self, model: Model, dataset: Dataset) -> EvalResult:
        """Score a model that is not yet calibrated."""

    @property
    def folds(self) -> int:
        """How many calls of `rescore` a model takes."""
        return 1

    @property
    def tests_by_folds(self) -> bool:
        """Whether the last model trains on every row, and so has cross-validated figures."""
        return False

    def rescore(
        self, model: Model, start: Model, dataset: Dataset, fold: int, callback: Callback = None
    ) -> EvalResult:
        """Score a model that validation has chosen, as far as possible on other data."""
        return self.fresh().validate(model, dataset)

    @abstractmethod
    def baseline(self, start: Model) -> Model: ...

    @abstractmethod
    def finish(
        self, model: Model, start: Model, dataset: Dataset, callback: Callback = None
    ) -> Model:
        """From the model that validation chose to the one that is tested and served."""

    @abstractmethod
    def test(self, model: Model, start: Model, dataset: Dataset, rescored: EvalResult) -> Tested:
        """`rescored` stands for the model's result where no data is left to test it on."""

    @abstractmethod
    def compare(
        self, model: Model, champion: Model, start: Model, dataset: Dataset
    ) -> tuple[bool, str]:
        """Whether `model` is clearly ahead on data that neither trained on, and why.

        The reason says `{champion}` for the champion's name.
        """

    def train(self, start: Model, dataset: Dataset, **keywords: Any) -> Model:
        """The model at its best step. `keywords` go to the training loop."""
        validate = partial(self.validate, dataset=dataset)
        return loop.train(start, *self.training_part(dataset), validate, **keywords)

    def settings(self, named: Mapping[str, Any]) -> Settings:
        """Those that are `named`, and for the others what suits the data."""
        named = {**named, **self.defaults(named)}
        return Settings.of({**named, **self.scheduled(named)})

    def fresh(self, round_: int = 1) -> Self:
        """The objective on other validation data, as far as there is any."""
        return replace(self, spec=self.spec.replace({"seed": self.spec.seed + round_}))

    def limited_to(self, result: EvalResult) -> Self:
        """The objective without the conditions that the model behind `result` could not meet."""
        met = [each for each in self.spec.conditions if each.name in result.accuracies]
        return replace(self, spec=self.spec.replace({"conditions": met})) if met else self
