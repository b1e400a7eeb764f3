"""A `--config` file that has a [study] table, with the flags on top."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from backmodel.config import EvalSpec, Settings, Validated
from backmodel.errors import SettingsError
from sweeps.config import Budget, limits
from sweeps.space import Params
from sweeps.state.records import Stored

Tree = dict[str, tuple[str, ...]]


class Study(Stored):
    """What a study keeps in its ledger: each row's own settings, and its published accuracy in
    some `columns`. `curves` are the settings to plot accuracy against."""

    title: str
    caption: str
    rows: dict[str, Params]
    columns: tuple[str, ...]
    published: dict[str, dict[str, float]]
    curves: tuple[str, ...]


class Protocol(Validated):
    """How every model is tested: at each of `ways`, under each condition of [exam]."""

    split: Literal["test", "val"] = "test"
    ways: tuple[Annotated[int, Field(ge=2)], ...] = (5,)
    episodes: int = Field(3000, ge=2)
    queries: int = Field(1, ge=1, description="Of each class")
    pairs: int = Field(0, ge=0, description="Half of them related")


class _Heading(Validated):
    title: str
    caption: str = ""
    seeds: int = Field(5, ge=1)
    shots: tuple[Annotated[int, Field(ge=1)], ...] = ()
    columns: tuple[str, ...] = ()
    curves: tuple[str, ...] = ()


class _Row(Validated):
    settings: dict[str, Any] = Field(default_factory=dict)
    published: tuple[Annotated[float, Field(allow_inf_nan=True)], ...] = ()


class _File(Validated):
    study: dict[str, Any]
    settings: dict[str, Any] = Field(default_factory=dict)
    spec: dict[str, Any] = Field(default_factory=dict, alias="exam")
    test: dict[str, Any] = Field(default_factory=dict)
    rows: dict[str, dict[str, Any]] = Field(min_length=1)
    trees: dict[str, Tree] = Field(default_factory=dict)


@dataclass(frozen=True)
class StudyConfig:
    """`rows` holds the settings of the rows to run. With no `shots`, [exam] is as written.

    Attributes:
        trees: A category tree for each source that is only tested on, by that source's name.
    """

    record: Study
    fixed: Params
    rows: dict[str, Params]
    shots: tuple[int, ...]
    seeds: int
    spec: EvalSpec
    protocol: Protocol
    trees: dict[str, Tree]
    budget: Budget


def read_study(
    document: Mapping[str, Any],
    assignments: Mapping[str, str],
    seeds: int | None = None,
    trials: int | None = None,
    minutes: float | None = None,
) -> StudyConfig:
    """`--set` overrules [settings] and not a row. Its `method` and `shots` pick which to run."""
    file = _File.of(document)
    study = _Heading.of({**file.study, **({} if seeds is None else {"seeds": seeds})})
    fixed = _typed({**file.settings, **assignments})
    rows = {name: _Row.of(row) for name, row in file.rows.items()}
    settings = {name: _typed(row.settings) for name, row in rows.items()}

    chosen = settings
    if method := assignments.get("method"):
        methods = {n: {**file.settings, **own}.get("method", "back") for n, own in settings.items()}
        chosen = {name: own for name, own in settings.items() if methods[name] == method}
        if not chosen:
            known = ", ".join(dict.fromkeys(methods.values()))
            raise SettingsError(f"No row of this study has the method {method}. Use {known}.")
    shots = (int(fixed["shots"]),) if study.shots and "shots" in assignments else study.shots

    record = Study(
        title=study.title,
        caption=study.caption,
        rows=settings,
        columns=study.columns,
        published={name: _published(name, row, study.columns) for name, row in rows.items()},
        curves=study.curves,
    )
    spec, protocol = EvalSpec.of(file.spec), Protocol.of(file.test)
    budget = limits(trials, minutes)
    return StudyConfig(
        record, fixed, chosen, shots, study.seeds, spec, protocol, file.trees, budget
    )


def _typed(values: Mapping[str, Any]) -> Params:
    typed = Settings.of(values).as_dict()
    return {name: typed[name] for name in values}


def _published(name: str, row: _Row, columns: tuple[str, ...]) -> dict[str, float]:
    if row.published and len(row.published) != len(columns):
        raise SettingsError(
            f"The row {name!r} has {len(row.published)} published figures for {len(columns)} "
            "columns. Give one percentage a column, and nan where there is none."
        )
    pairs = zip(columns, row.published, strict=False)
    return {column: round(value / 100, 6) for column, value in pairs if math.isfinite(value)}
