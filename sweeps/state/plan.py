"""A plan is all that decides a sweep's trials. Two commands with one plan are the same sweep."""

import hashlib
import json
import re
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from backmodel.config import ENCODER_SETTINGS, EvalSpec, Settings
from backmodel.data import Corpus
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model
from backmodel.objectives import Objective
from sweeps.config import Config, Preference
from sweeps.space import PAPER_POINT, Params, Space
from sweeps.state.records import Sweep, Trial


class Start(NamedTuple):
    """A pretrained encoder, as the frozen baseline, and the corpus in that encoder's tokens.

    `distilled` has that encoder cut to some numbers of layers, for trials to share.
    """

    model: Model
    dataset: Dataset
    distilled: Mapping[int | None, Model] = {}

    def model_for(self, settings: Settings) -> Model:
        return self.distilled.get(settings.layers, self.model).with_settings(settings)


Starts = dict[tuple[Any, ...], Start]


class Assignment(NamedTuple):
    """What a worker needs for one trial. `test`, in a study, measures the model that results."""

    settings: Settings
    start: tuple[Any, ...]
    objective: Objective
    test: Callable[[Model, Dataset, EvalSpec], dict[str, float]] | None = None


@dataclass(frozen=True)
class BasePlan(ABC):
    """What the plans of a search and of a study share.

    `sources` are the names that the data was given. Its `fingerprint` is what identifies it.
    """

    sources: tuple[str, ...]
    fingerprint: str
    fixed: dict[str, Any]
    space: Space

    @abstractmethod
    def facts(self) -> dict[str, str]:
        """All that must stay the same for a sweep to resume, by name, as a user would say it."""

    @abstractmethod
    def assignment(self, trial: Trial) -> Assignment: ...

    def settings(self, params: Params) -> Settings:
        return Settings.of({**self.fixed, **params, **self.scheduled(params)})

    def scheduled(self, params: Params) -> Params:
        """The settings that follow from the others."""
        return {}

    def default_name(self) -> str:
        """A name such as `tickets-3fa91c`, which the same data and settings always give."""
        words = re.sub(r"\W+", "-", "-".join(map(stem, self.sources)))[:32].strip("-") or "sweep"
        return f"{words}-{digest(self.facts())[:6]}"

    def begin(self, name: str) -> Sweep:
        return Sweep(
            id=uuid.uuid4().hex,
            name=name,
            started=time.time(),
            sources=self.sources,
            fingerprint=self.fingerprint,
            facts=self.facts(),
            fixed=self.fixed,
            space=self.space,
        )

    def new_trial(self, number: int, params: Params) -> Trial:
        return Trial(
            number=number,
            params=params,
            scheduled=self.scheduled(params),
            steps=self.settings(params).steps,
            started=time.time(),
        )


@dataclass(frozen=True)
class Plan(BasePlan):
    """The plan of a search."""

    rows: int
    objective: Objective
    prefer: Preference = "accuracy"

    def scheduled(self, params: Params) -> Params:
        return self.objective.scheduled({**self.fixed, **params})

    def begin(self, name: str) -> Sweep:
        return super().begin(name).replace(objective=self.objective.name, prefer=self.prefer)

    def default_point(self) -> Params:
        """The paper's point, or as near to it as the space allows. It is the first trial."""
        wanted = {**self.settings({}).as_dict(), **PAPER_POINT}
        return {name: dimension.nearest(wanted[name]) for name, dimension in self.space.items()}

    def assignment(self, trial: Trial) -> Assignment:
        settings = self.settings(trial.params)
        return Assignment(settings, structure(settings), self.objective)

    def facts(self) -> dict[str, str]:
        facts: dict[str, Any] = {"data": f"{self.rows:,} rows with fingerprint {self.fingerprint}"}
        settings = Settings.of(self.fixed).stored()
        facts |= {"objective": "own"} if self.objective.name == "own" else {}
        facts |= self.objective.facts() | settings
        facts |= dict.fromkeys(self.scheduled({}), "by the episodes' size") | self.space
        if self.prefer == "speed":
            facts["prefer"] = self.prefer
        return {name: str(value) for name, value in facts.items()}


def stem(source: str) -> str:
    return PurePosixPath(source).name.partition(".")[0]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def structure(settings: Settings) -> tuple[Any, ...]:
    """Trials whose settings have the same structure share one `Start`."""
    return tuple(value for name, value in settings.stored().items() if name in ENCODER_SETTINGS)


def make_start(corpus: Corpus, settings: Settings) -> Start:
    model = Model.create(settings.replace({"method": "frozen"}), entities=corpus.has_entities)
    return Start(model, Dataset.build(corpus, model.tokenizer))


def build_starts(corpus: Corpus, config: Config) -> Starts:
    """Load every encoder that a trial may ask for, and tokenise the corpus for each, once."""
    distinct = {structure(settings): settings for settings in config.models()}
    return {key: make_start(corpus, settings) for key, settings in distinct.items()}
