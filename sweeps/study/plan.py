"""Which trials a study has. They are numbered seed by seed, so more seeds only add trials."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from backmodel.config import Condition, Settings
from backmodel.data import Corpus
from backmodel.data.splits import ClassSplit, split_classes
from backmodel.errors import DataError
from backmodel.objectives import UnseenClasses
from backmodel.phrases import listed
from sweeps.space import Params, describe
from sweeps.state.plan import (
    Assignment,
    BasePlan,
    Starts,
    digest,
    make_start,
    stem,
    structure,
)
from sweeps.state.records import Sweep, Trial
from sweeps.study.config import StudyConfig
from sweeps.study.measures import Evaluator, Transfer

HELD_OUT = 10  # one text in so many, of the training classes, is kept back for pairs


class Cell(NamedTuple):
    """A trial's place in the table. `shots` is None unless the study has a trial for each."""

    row: str
    data: str
    shots: int | None


@dataclass(frozen=True)
class Data:
    """One source that is trained on, and how its models are tested."""

    fingerprint: str
    split: ClassSplit
    evaluator: Evaluator


@dataclass(frozen=True)
class StudyPlan(BasePlan):
    prunes = False
    extended_by = "--seeds"

    config: StudyConfig
    data: dict[str, Data]

    @property
    def cells(self) -> list[tuple[Cell, Params]]:
        """The trials of one seed."""
        config, cells = self.config, []
        for name, shots in product(self.data, config.shots or [None]):
            for row, own in config.rows.items():
                cell = Cell(row, name, shots)
                cells.append((cell, {**own, **({"shots": shots} if shots else {})}))
        return cells

    def params(self, number: int) -> Params:
        repeat, index = divmod(number, len(self.cells))
        own = self.cells[index][1]
        return {**own, "seed": self.settings(own).seed + repeat}

    def new_trial(self, number: int, params: Params) -> Trial:
        cell, _ = self.cells[number % len(self.cells)]
        trial = super().new_trial(number, self.params(number))
        task = cell.data + (f" {cell.shots}-shot" if cell.shots else "")
        return trial.replace(
            title=f"{cell.row}, {task}, seed {trial.params['seed']}",
            tags={"row": cell.row, "source": cell.data, "task": task},
            fingerprint=self.data[cell.data].fingerprint,
        )

    def assignment(self, trial: Trial) -> Assignment:
        cell, _ = self.cells[trial.number % len(self.cells)]
        settings, data, spec = self.settings(trial.params), self.data[cell.data], self.config.spec
        if cell.shots:
            spec = spec.replace({"conditions": [Condition(shots=cell.shots, use_names=False)]})
        start = cell.data, *structure(settings)
        return Assignment(settings, start, UnseenClasses(data.split, spec), data.evaluator)

    def begin(self, name: str) -> Sweep:
        """The first seed's models are kept."""
        record = self.config.record.model_dump(mode="json")
        return super().begin(name).replace(study=record, kept_models=len(self.cells))

    def facts(self) -> dict[str, str]:
        config = self.config
        rows = [f"{name}: {describe(own, exact=True)}" for name, own in config.rows.items()]
        facts = {
            "data": f"{', '.join(map(stem, self.sources))} with fingerprint {self.fingerprint}",
            "settings": describe(self.fixed, exact=True),
            "rows": len(rows),
            **{f"row.{number}": row for number, row in enumerate(rows, 1)},
            "each_of_shots": list(config.shots),
            **config.spec.facts(),
            **{f"test.{name}": value for name, value in config.protocol.as_dict().items()},
            "trees": digest(config.trees)[:16] if config.trees else "none",
        }
        return {name: str(value) for name, value in facts.items()}


def plan_study(
    sources: Sequence[str], corpora: Sequence[Corpus], config: StudyConfig
) -> tuple[StudyPlan, Starts, list[str]]:
    """Each source is a data set of its own. Also returns what the user should be told."""
    named = dict(zip(map(stem, sources), corpora, strict=True))
    if len(named) < len(sources):
        raise DataError("A study knows each --data by its name, and two have the same. Rename one.")
    transfers = _transfers(named, config)
    training = {name: corpus for name, corpus in named.items() if name not in transfers}
    if not training:
        raise DataError(f"This study only tests on {listed(list(named))}. Add --data to train on.")

    data, starts, notes = {}, Starts(), []
    for name, whole in training.items():
        split = split_classes(whole)
        kept, held_out = _hold_out(whole, split.train) if config.protocol.pairs else (whole, None)
        evaluator = Evaluator(config.protocol, split, held_out, transfers)
        data[name] = Data(whole.fingerprint, split, evaluator)
        notes += [f"{name}: {len(whole):,} rows. Classes: {split}.", *whole.warnings, *split.notes]
        for own in config.rows.values():
            settings = Settings.of({**config.fixed, **own})
            if (key := (name, *structure(settings))) not in starts:
                starts[key] = make_start(kept, settings)
    fingerprint = digest([corpus.fingerprint for corpus in corpora])[:16]
    return StudyPlan(tuple(sources), fingerprint, config.fixed, {}, config, data), starts, notes


def _transfers(named: Mapping[str, Corpus], config: StudyConfig) -> dict[str, Transfer]:
    transfers = {n: Transfer(named[n], tree) for n, tree in config.trees.items() if n in named}
    for name, (corpus, tree) in transfers.items():
        if corpus.rows_by_label.keys() != tree.keys():
            raise DataError(
                f"{name} has the labels {listed(list(corpus.rows_by_label), 8)}, and its category "
                f"tree has {listed(list(tree), 8)}. Rename them in {name}.labels.json, or change "
                "the tree."
            )
    return transfers


def _hold_out(corpus: Corpus, classes: Sequence[str]) -> tuple[Corpus, Corpus]:
    """The corpus without some texts of these classes, and those texts. No class is emptied."""
    held = set()
    for rows in map(corpus.rows_by_label.__getitem__, classes):
        # By the text, so that one with several tags is held out under all of them.
        chosen = [r for r in rows if zlib.crc32(corpus.texts[r].text.encode()) % HELD_OUT == 0]
        held.update(chosen[: len(rows) - 1])
    return corpus.take(sorted(set(range(len(corpus))) - held)), corpus.take(sorted(held))
