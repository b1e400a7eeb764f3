"""What the user watches: a live table in a terminal, and one line a trial in a log.

All of it goes to standard error, which leaves standard output to the result.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from sweeps.config import Budget
from sweeps.report.forecast import seconds_left
from sweeps.report.summary import duration, percent
from sweeps.space import short, symbol
from sweeps.state.plan import BasePlan
from sweeps.state.records import Trial

ROWS = 10
_STYLES = {"running": "cyan", "failed": "red", "pruned": "dim", "stopped": "yellow"}


def make_console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class ProgressTable:
    """The trials as they stand, between validations too."""

    def __init__(
        self, console: Console, plan: BasePlan, budget: Budget, trials: Mapping[int, Trial]
    ) -> None:
        self._console, self._plan, self._budget = console, plan, budget
        self._trials = dict(trials)
        self._validate_every = plan.settings({}).validate_every
        self._left: float | None = None
        self._live = Live(console=console, auto_refresh=False, transient=False)

    @contextmanager
    def showing(self) -> Iterator[None]:
        if not self._console.is_terminal:
            yield
            return
        with self._live:
            try:
                yield
            finally:
                self._live.update(self._table())

    def say(self, message: str) -> None:
        self._console.print(message)

    def show(self, trial: Trial) -> None:
        self._trials[trial.number] = trial
        if trial.status == "failed":
            cause = (trial.cause or "").partition("\n")[0]
            self.say(f"Trial {trial.number} ({trial.name}) failed: {cause}")
        elif trial.has_ended and not self._console.is_terminal:
            self.say(
                f"Trial {trial.number} ({trial.name}) {trial.status} at step "
                f"{trial.step}, score {percent(trial.score)}. {self._progress()}"
            )

    def tick(self, spent: float, workers: int) -> None:
        trials, plan, every = self._trials.values(), self._plan, self._validate_every
        left = seconds_left(trials, every, self._budget, spent, workers, plan.prunes, plan.folds)
        if self._left is None and left is not None:
            self.say(f"Estimate, from the first steps: {duration(left)}.")
        self._left = left
        if self._live.is_started:
            self._live.update(Group(self._table(), Text(self._progress())), refresh=True)

    def _progress(self) -> str:
        ended = sum(trial.has_ended for trial in self._trials.values())
        of = f" of {self._budget.trials}" if self._budget.trials else ""
        left = "starting" if self._left is None else f"{duration(self._left)} left"
        return f"{ended}{of} done, {left}."

    def _table(self) -> Table:
        """The running trials, and as many of the best as there is room for."""
        table = Table(box=None, pad_edge=False)
        params = list(map(symbol, self._plan.space)) or [""]
        for heading in ("trial", *params, "step", "score", "time"):
            table.add_column(heading, justify="right")
        table.add_column("")
        chosen = sorted(self._trials.values(), key=lambda t: (t.has_ended, -(t.score or 0)))
        for trial in sorted(chosen[:ROWS], key=lambda trial: trial.number):
            table.add_row(
                str(trial.number),
                *([trial.title] if trial.title else map(short, trial.params.values())),
                f"{trial.step}/{trial.steps}",
                percent(trial.score),
                f"{trial.seconds:.0f} s",
                trial.status,
                style=_STYLES.get(trial.status),
            )
        return table
