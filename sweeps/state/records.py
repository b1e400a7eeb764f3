"""What a sweep keeps about itself. These are stored as JSON: a change needs a migration."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict

from backmodel.config import EvalSpec, Settings
from backmodel.evaluation.result import EvalResult, Gain
from backmodel.urls import without_secrets
from sweeps.space import Params, Space, describe

FORMAT = 3

# `stopped` is interrupted or out of time: such a trial resumes when the sweep does.
TrialStatus = Literal["running", "stopped", "pruned", "finished", "failed"]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Metrics(Stored):
    """One model's result in one evaluation. `score` is the mean of `accuracies`.

    On held-out rows, it also has their number, the task's `examples`, and other `figures`.
    """

    score: float
    ci95: float
    ways: int
    accuracies: dict[str, float]
    rows: int | None = None
    examples: int | None = None
    figures: dict[str, float] = {}

    @staticmethod
    def of(result: EvalResult) -> "Metrics":
        return Metrics(
            score=result.score,
            ci95=result.ci95,
            ways=result.ways,
            accuracies=result.accuracies,
            rows=len(result.samples) if result.is_of_rows else None,
            examples=result.examples,
            figures=result.figures,
        )


class Validation(Metrics):
    """A point on a trial's learning curve. `losses` maps steps since the last point to losses."""

    step: int
    seconds: float
    texts_seen: int
    timestamp: float
    losses: dict[int, float]


def best_of(points: Sequence[Validation]) -> Validation | None:
    """As the training loop chooses: on rows, the untrained model does not compete."""
    able = [point for point in points if point.step or not point.rows] or points
    return max(able, key=lambda point: point.score, default=None)


class Attempt(Stored):
    """One worker's turn at a trial."""

    node: str
    pid: int
    from_step: int


class Trial(Stored):
    """One model, and how far it has come. In a search, trial 0 has the default settings.

    If its plan tests every trial, it ends with `results`: accuracies, by what was measured.
    """

    number: int
    params: Params
    scheduled: Params = {}  # the settings that follow from `params`
    steps: int
    started: float
    status: TrialStatus = "running"
    cause: str | None = None
    device: str | None = None
    step: int = 0
    seconds: float = 0.0
    compute_seconds: float = 0.0  # of those, in training and validation
    validation_seconds: float = 0.0
    texts_per_second: float | None = None  # that it classifies, at full precision
    texts_seen: int = 0
    validations: tuple[Validation, ...] = ()
    best_step: int = 0
    attempts: tuple[Attempt, ...] = ()
    title: str | None = None
    tags: dict[str, str] = {}
    fingerprint: str | None = None  # of its data, if that is a part of the sweep's
    results: dict[str, float] = {}

    @property
    def name(self) -> str:
        return self.title or describe(self.params)

    @property
    def best(self) -> Validation | None:
        return next((point for point in self.validations if point.step == self.best_step), None)

    @property
    def score(self) -> float | None:
        return self.best.score if self.best else None

    @property
    def has_ended(self) -> bool:
        return self.status not in ("running", "stopped")

    @property
    def just_validated(self) -> bool:
        return bool(self.validations) and self.validations[-1].step == self.step

    def with_validation(self, point: Validation) -> "Trial":
        """A trial that starts again repeats step 0. The first point stands: MLflow may have it."""
        is_repeat = any(each.step == point.step for each in self.validations)
        return self if is_repeat else self.replace(validations=(*self.validations, point))


class Finalist(Stored):
    """One of the best few trials, scored again. With no `trial`, it is the untrained model."""

    trial: int | None
    step: int
    metrics: Metrics
    winner_ahead: Gain


class Confusion(Stored):
    true: str
    predicted: str
    count: int
    out_of: int | None = None
    texts: tuple[str, ...]


class Comparison(Stored):
    """The winner beside a baseline: `base` on held-out rows, the frozen encoder on episodes."""

    winner: Metrics
    baseline: Metrics
    gain: Gain


class Verdict(Stored):
    """Who won and by how much. `finalists` runs from the winner down.

    With `folds`, they were cross-validated. If it `tests_by_folds`, that gave the test figures too.
    """

    timestamp: float
    finalists: tuple[Finalist, ...]
    validation: Comparison
    test: Comparison
    logistic: Comparison | None = None  # on the test rows
    tf_idf: Comparison | None = None
    confusions: tuple[Confusion, ...]
    folds: int = 0
    tests_by_folds: bool = False

    @property
    def winner(self) -> Finalist:
        return self.finalists[0]

    @property
    def peers(self) -> dict[str, Comparison]:
        found = {"logistic": self.logistic, "tf_idf": self.tf_idf}
        return {name: peer for name, peer in found.items() if peer}

    @property
    def over_default(self) -> Gain | None:
        """The winner's lead over trial 0. None if that trial has no model."""
        return next((each.winner_ahead for each in self.finalists if each.trial == 0), None)


class Release(Stored):
    """A registered version. `reason` says why it was or was not the champion at `timestamp`.

    The verdict's figures describe `tested_version`, which is another version if this is a refit.
    """

    name: str
    version: str
    tested_version: str
    champion: bool
    reason: str
    was_promoted: bool
    warning: str | None = None
    timestamp: float
    rival: str | None = None  # the version that stayed the champion

    @property
    def is_refit(self) -> bool:
        return self.version != self.tested_version


class Sweep(Stored):
    """A sweep as a whole, with the plan that it resumes from.

    Attributes:
        facts: The plan in words. A command that resumes it must agree on those that are `named`.
        seconds: The time that trials ran.
        kept_models: If set, trials do not compete. Each is needed, and so many keep their model.
        study: A study's own record, which only `sweeps.study` reads.
    """

    format: int = FORMAT
    id: str
    name: str
    started: float
    sources: tuple[Annotated[str, AfterValidator(without_secrets)], ...]
    fingerprint: str
    facts: dict[str, str]
    named: tuple[str, ...]
    fixed: dict[str, Any]
    space: Space
    spec: EvalSpec | None = None
    objective: str = "unseen"
    prefer: Literal["accuracy", "speed"] = "accuracy"
    status: Literal["running", "stopped", "finished", "failed"] = "stopped"
    seconds: float = 0.0
    verdict: Verdict | None = None
    release: Release | None = None
    kept_models: int | None = None
    study: dict[str, Any] | None = None

    def settings_of(self, trial: Trial) -> Settings:
        return Settings.of({**self.fixed, **trial.params, **trial.scheduled})
