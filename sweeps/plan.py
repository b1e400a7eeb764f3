"""A plan is all that decides a sweep's trials. Two commands with one plan are the same sweep."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from backmodel.config import STRUCTURAL_SETTINGS, Exam, Settings
from backmodel.data import Corpus
from backmodel.data.dataset import Dataset
from backmodel.data.splits import ClassSplit, split_classes
from backmodel.model import Model
from sweeps.config import Config
from sweeps.space import PAPER_POINT, Choices, Params, Space


class Start(NamedTuple):
    """An untrained model, and the corpus in that model's tokens."""

    model: Model
    dataset: Dataset


@dataclass(frozen=True)
class Plan:
    """`sources` are the names that the data was given. Its `fingerprint` is what identifies it."""

    sources: tuple[str, ...]
    fingerprint: str
    rows: int
    split: ClassSplit
    fixed: dict[str, Any]
    space: Space
    exam: Exam

    def settings(self, params: Params) -> Settings:
        return Settings.of({**self.fixed, **params})

    def default_point(self) -> Params:
        """The paper's point, or as near to it as the space allows. It is the first trial."""
        wanted = {**self.settings({}).as_dict(), **PAPER_POINT}
        return {name: dimension.nearest(wanted[name]) for name, dimension in self.space.items()}

    def facts(self) -> dict[str, str]:
        """All that must stay the same for a sweep to resume, by name, as a user would say it."""
        classes = (self.split.train, self.split.val, self.split.test)
        exam = self.exam.as_dict()
        exam["conditions"] = ", ".join(condition.name for condition in self.exam.conditions)
        facts = {
            "data": f"{self.rows:,} rows with fingerprint {self.fingerprint}",
            "classes": "{} train, {} val, {} test".format(*map(len, classes)),
            **self.settings({}).as_dict(),
            **self.space,
            **{f"exam.{name}": value for name, value in exam.items()},
        }
        return {name: str(value) for name, value in facts.items()}

    def default_name(self) -> str:
        """A name such as `tickets-3fa91c`, which the same data and settings always give."""
        stems = [PurePosixPath(source).name.partition(".")[0] for source in self.sources]
        words = re.sub(r"\W+", "-", "-".join(stems))[:32].strip("-") or "sweep"
        digest = hashlib.sha256(json.dumps(self.facts(), sort_keys=True).encode()).hexdigest()
        return f"{words}-{digest[:6]}"


def structure(settings: Settings) -> tuple[Any, ...]:
    """Trials whose settings have the same structure share one `Start`."""
    values = settings.as_dict()
    return tuple(values[name] for name in STRUCTURAL_SETTINGS)


Starts = dict[tuple[Any, ...], Start]


def build_starts(corpus: Corpus, config: Config) -> Starts:
    """Load every encoder that a trial may ask for, and tokenise the corpus for each, once."""
    choices = {
        name: dimension.values
        for name, dimension in config.space.items()
        if name in STRUCTURAL_SETTINGS and isinstance(dimension, Choices)
    }
    starts = {}
    for values in product(*choices.values()):
        settings = Settings.of({**config.fixed, **dict(zip(choices, values, strict=True))})
        model = Model.create(settings, entities=corpus.has_entities)
        starts[structure(settings)] = Start(model, Dataset.build(corpus, model.tokenizer))
    return starts


def make_plan(sources: Sequence[str], dataset: Dataset, config: Config) -> tuple[Plan, list[str]]:
    """Fit `config` to what the data can supply. Also returns what the user should be told."""
    corpus = dataset.corpus
    split = split_classes(corpus)
    fixed, space = dict(config.fixed), dict(config.space)
    notes = [*corpus.warnings, *split.notes]
    for name, limit in zip(("ways", "shots"), dataset.limits(split.train), strict=True):
        asked = space.get(name) or fixed[name]
        if name in space:
            space[name] = space[name].up_to(limit)
        else:
            fixed[name] = min(fixed[name], limit)
        if (allowed := space.get(name) or fixed[name]) != asked:
            notes.append(
                f"Clipped {name} from {asked} down to {allowed}: the training classes cannot "
                "supply more."
            )
    plan = Plan(tuple(sources), corpus.fingerprint, len(corpus), split, fixed, space, config.exam)
    return plan, notes
