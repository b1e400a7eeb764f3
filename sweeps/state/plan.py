"""A plan is all that decides a sweep's trials. Two commands with one plan are the same sweep."""

import hashlib
import json
import re
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, ClassVar, NamedTuple

from backmodel.config import ENCODER_SETTINGS, EvalSpec, Settings
from backmodel.data import Corpus
from backmodel.evaluation.dataset import Dataset
from backmodel.model import Model
from backmodel.objectives import OBJECTIVES, Objective
from backmodel.urls import without_secrets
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
    """What a worker needs for one trial. A `test` measures the model that results."""

    settings: Settings
    start: tuple[Any, ...]
    objective: Objective
    test: Callable[[Model, Dataset, EvalSpec], dict[str, float]] | None = None


@dataclass(frozen=True)
class BasePlan(ABC):
    """What the plans of a search and of a study share.

    `sources` are the names that the data was given. Its `fingerprint` is what identifies it.
    """

    prunes: ClassVar[bool] = True
    extended_by: ClassVar[str] = "--trials"

    sources: tuple[str, ...]
    fingerprint: str
    fixed: dict[str, Any]
    space: Space

    @abstractmethod
    def facts(self) -> dict[str, str]:
        """All that decides the trials, by name, as a user would say it."""

    @abstractmethod
    def assignment(self, trial: Trial) -> Assignment: ...

    @property
    def folds(self) -> int:
        """In which the best trials are scored again."""
        return 1

    def settings(self, params: Params) -> Settings:
        return Settings.of({**self.fixed, **params, **self.scheduled(params)})

    def scheduled(self, params: Params) -> Params:
        """The settings that follow from the others."""
        return {}

    def named(self) -> set[str]:
        """The facts that the command gave. The others are defaults, which a release may change."""
        return set(self.facts())

    def differences(self, sweep: Sweep) -> list[str]:
        """Why this command cannot resume `sweep`, if it cannot."""
        before, now = sweep.facts, self.facts()
        return [
            f"{name} was {before.get(name, 'not set')}, now {now.get(name, 'not set')}"
            for name in sorted({*sweep.named, *self.named()})
            if before.get(name) != now.get(name)
        ]

    @property
    def stem(self) -> str:
        """A task's revision is left out, since its first champion gives it another."""
        stems = (re.sub(r"^(task:.+)@\d+$", r"\1", stem(source)) for source in self.sources)
        return re.sub(r"\W+", "-", "-".join(stems))[:32].strip("-") or "sweep"

    def default_name(self) -> str:
        """A name such as `tickets-3fa91c`, from the data and the settings."""
        return f"{self.stem}-{digest(self.facts())[:6]}"

    def begin(self, name: str) -> Sweep:
        return Sweep(
            id=uuid.uuid4().hex,
            name=name,
            started=time.time(),
            sources=self.sources,
            fingerprint=self.fingerprint,
            facts=self.facts(),
            named=tuple(sorted(self.named())),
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
    """The plan of a search. `explicit` has the facts that the command gave, beside `fixed`."""

    rows: int
    objective: Objective
    prefer: Preference = "accuracy"
    explicit: frozenset[str] = frozenset()

    @property
    def folds(self) -> int:
        return self.objective.folds

    def scheduled(self, params: Params) -> Params:
        return self.objective.scheduled({**self.fixed, **params})

    def begin(self, name: str) -> Sweep:
        objective, sweep = self.objective, super().begin(name)
        named = (*sweep.named, "objective", objective.unit.lower())  # Another split would leak.
        return sweep.replace(
            named=named, objective=objective.name, spec=objective.spec, prefer=self.prefer
        )

    def as_stored(self, sweep: Sweep, corpus: Corpus) -> "Plan":
        """The plan that `sweep` began with, in place of today's defaults."""
        objective = self.objective
        if sweep.objective != objective.name:
            objective = OBJECTIVES[sweep.objective].of(corpus)
        objective = replace(objective, spec=sweep.spec or objective.spec)
        return replace(self, fixed=sweep.fixed, space=sweep.space, objective=objective)

    def default_point(self) -> Params:
        """The first trial: as `train` would set it under `own`, and else the paper's point."""
        point = {} if self.objective.defaults({}) else PAPER_POINT
        wanted = self.objective.settings({**point, **self.fixed}).as_dict()
        return {name: dimension.nearest(wanted[name]) for name, dimension in self.space.items()}

    def assignment(self, trial: Trial) -> Assignment:
        settings = self.settings({**trial.params, **trial.scheduled})
        return Assignment(settings, structure(settings), self.objective)

    def facts(self) -> dict[str, str]:
        facts = {
            "data": f"{self.rows:,} rows with fingerprint {self.fingerprint}",
            "objective": self.objective.name,
            "prefer": self.prefer,
            **self.objective.facts(),
            **Settings.of(self.fixed).as_dict(),
            **dict.fromkeys(self.scheduled({}), "by the episodes' size"),
            **self.space,
        }
        return {name: str(value) for name, value in facts.items() if value is not None}

    def named(self) -> set[str]:
        return {"data", "prefer", *self.fixed, *self.explicit}


def stem(source: str) -> str:
    return PurePosixPath(without_secrets(source)).name.partition(".")[0]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def structure(settings: Settings) -> tuple[Any, ...]:
    """Trials whose settings have the same structure share one `Start`."""
    values = settings.as_dict().items()
    return tuple(value for name, value in values if name in ENCODER_SETTINGS and value is not None)


def make_start(corpus: Corpus, settings: Settings) -> Start:
    model = Model.create(settings.replace({"method": "frozen"}), entities=corpus.has_entities)
    return Start(model, Dataset.build(corpus, model.tokenizer))


def build_starts(corpus: Corpus, config: Config) -> Starts:
    """Load every encoder that a trial may ask for, and tokenise the corpus for each, once."""
    distinct = {structure(settings): settings for settings in config.models()}
    return {key: make_start(corpus, settings) for key, settings in distinct.items()}
