"""The ledger is the one true account of a sweep. Optuna, ASHA and MLflow are rebuilt from it.

    sweep.json                    the plan, and at the end a search's verdict
    trials/007.json               one trial, as of its last validation
    checkpoints/007/state-150/    what it resumes from
    checkpoints/007/model-100/    its best model so far
    winner/007-100/               the winner, ready to serve
    encoders/0a1b2c-3/            an encoder cut to three layers, which trials share
    report.html

Only the driver writes records, each whole or not at all, and only after the checkpoints that they
name are complete. So a sweep that is killed at any moment has a ledger that can be resumed.
"""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from backmodel.data.io.location import Location
from sweeps.errors import SweepError, machine_fault
from sweeps.state import migration
from sweeps.state.records import FORMAT, Sweep, Trial, Verdict

if TYPE_CHECKING:
    from sweeps.state.plan import BasePlan

FINALISTS = 3
REPORT = "report.html"

_DAMAGE = (ValueError, KeyError, TypeError, AttributeError)
_PLANNED = {"number", "params", "scheduled", "steps", "title", "tags", "fingerprint"}


class Ledger:
    """One sweep's records, in memory and in `folder`.

    `sweep` and `trials` are replaced and never changed in place, so any thread may read them.
    """

    def __init__(self, folder: Location, sweep: Sweep, trials: dict[int, Trial]) -> None:
        self.folder, self.sweep, self.trials = folder, sweep, trials

    @classmethod
    def read(cls, folder: Location) -> "Ledger | None":
        if (sweep := _read_sweep(folder)) is None:
            return None
        names = [name for name in (folder / "trials").names() if re.fullmatch(r"\d+\.json", name)]
        trials = [read_trial(folder, number) for number in sorted(int(n[:-5]) for n in names)]
        return cls(folder, sweep, {trial.number: trial for trial in trials if trial})

    @classmethod
    def open(cls, folder: Location, plan: "BasePlan") -> "Ledger":
        """Resume the sweep in `folder`, or begin one. Refuses one that had another plan."""
        ledger = cls.read(folder) or cls(folder, plan.begin(folder.name), {})
        if differences := plan.differences(ledger.sweep):
            raise SweepError(
                f"Cannot resume the sweep {ledger.sweep.name}: {'; '.join(differences)}. "
                "Change that back, or start a new sweep with another --run."
            )
        ledger.update()
        ledger.stop_trials()
        # The fault may have been the cluster's, and mended since.
        failed = [trial for trial in ledger.trials.values() if trial.status == "failed"]
        if not (ledger.sweep.kept_models or len(failed) == len(ledger.trials)):
            failed = [trial for trial in failed if machine_fault(trial.cause or "")]
        ledger._retry(failed)
        return ledger

    def update(self, **changes: Any) -> None:
        sweep = self.sweep.replace(**changes)
        self.folder.write("sweep.json", sweep.model_dump_json(indent=1))
        self.sweep = sweep

    def commit(self, trial: Trial) -> None:
        """Record `trial`, then delete the checkpoints that no record needs any more."""
        (self.folder / "trials").write(f"{trial.number:03}.json", trial.model_dump_json())
        self.trials = dict(sorted({**self.trials, trial.number: trial}.items()))
        self._tidy(trial)
        if trial.has_ended and not self.sweep.kept_models:
            self._drop_outranked()

    def stop_trials(self) -> None:
        """Record that no trial is running. Their checkpoints stay, to resume from."""
        for trial in self.trials.values():
            if trial.status == "running":
                self.commit(trial.replace(status="stopped"))

    def record_verdict(self, verdict: Verdict) -> None:
        """Record a new verdict, and delete any earlier winner."""
        self.update(verdict=verdict)
        kept = winner_folder(self.folder, verdict.winner.trial, verdict.winner.step)
        for name in (self.folder / "winner").names():
            if name != kept.name:
                kept.beside(name).remove()

    def without_texts(self) -> "Ledger":
        """A copy in memory that quotes none of the data."""
        if verdict := self.sweep.verdict:
            confusions = tuple(each.replace(texts=()) for each in verdict.confusions)
            verdict = verdict.replace(confusions=confusions)
        return Ledger(self.folder, self.sweep.replace(verdict=verdict), self.trials)

    def ranked(self) -> list[Trial]:
        """The trials that could win, from the best down. A tie goes to the earlier trial."""
        field = [trial for trial in self.trials.values() if trial.best and trial.status != "failed"]
        field = [trial for trial in field if trial.step] or field  # One that took no step is not.
        return sorted(field, key=lambda trial: -(trial.score or 0))

    def finalists(self) -> list[Trial]:
        """The best few trials, and trial 0 to measure them against.

        Where speed is preferred, also the best of each architecture.
        """
        return self._finalists(self.ranked())

    def _finalists(self, ranked: list[Trial]) -> list[Trial]:
        chosen = {0, *(trial.number for trial in ranked[:FINALISTS])}
        if self.sweep.prefer == "speed":
            best = {self.sweep.settings_of(t).architecture(): t.number for t in reversed(ranked)}
            chosen.update(best.values())
        return [trial for trial in ranked if trial.number in chosen]

    def winner(self, verdict: Verdict) -> Trial:
        """If the untrained model won, this is the best finalist as it was at step 0."""
        first = next(each for each in verdict.finalists if each.trial is not None)
        assert first.trial is not None
        return self.trials[first.trial].replace(best_step=verdict.winner.step)

    def kept_model(self, trial: Trial) -> Location | None:
        """Where the trial's best model is."""
        kept = self.sweep.kept_models
        is_repeat = kept and trial.has_ended and trial.number >= kept
        if is_repeat or not trial.validations or trial.status == "failed":
            return None
        return model_folder(self.folder, trial)

    def _retry(self, trials: list[Trial]) -> None:
        for trial in trials:
            kept = trial.model_dump(include=_PLANNED)
            self.commit(Trial(**kept, started=time.time(), status="stopped"))

    def _tidy(self, trial: Trial) -> None:
        needed = [self.kept_model(trial)]
        if trial.validations and not trial.has_ended:
            needed.append(state_folder(self.folder, trial))
        checkpoints = _checkpoints(self.folder, trial.number)
        for name in checkpoints.names():
            if checkpoints / name not in needed:
                (checkpoints / name).remove()

    def _drop_outranked(self) -> None:
        # Only trials that have ended may push one out: a running trial can still fail.
        ended = [trial for trial in self.ranked() if trial.has_ended]
        kept = {trial.number for trial in self._finalists(ended)}
        present = (self.folder / "checkpoints").names()
        for trial in ended:
            checkpoints = _checkpoints(self.folder, trial.number)
            if trial.number not in kept and checkpoints.name in present:
                checkpoints.remove()


def read_trial(folder: Location, number: int) -> Trial | None:
    content = (folder / "trials").read(name := f"{number:03}.json")
    try:
        return Trial.model_validate(migration.trial(json.loads(content))) if content else None
    except _DAMAGE:
        raise SweepError(f"{folder}/trials/{name} is damaged. Move that file away.") from None


def state_folder(folder: Location, trial: Trial) -> Location:
    return _checkpoints(folder, trial.number) / f"state-{trial.validations[-1].step}"


def model_folder(folder: Location, trial: Trial) -> Location:
    return _checkpoints(folder, trial.number) / f"model-{trial.best_step}"


def winner_folder(folder: Location, number: int | None, step: int) -> Location:
    return folder / "winner" / ("untrained" if number is None else f"{number:03}-{step}")


def sweep_folder(storage: Location, name: str) -> Location:
    if not re.fullmatch(r"\w[\w.+-]{0,79}", name):
        raise SweepError(
            f"{name!r} cannot name a sweep. Use up to 80 letters, digits, dots, dashes and "
            "underscores, starting with a letter or digit."
        )
    return storage / name


def find_begun(storage: Location, name: str | None, plan: "BasePlan") -> Sweep | None:
    """The sweep that `plan`'s command began, under this release or one with other defaults.

    With no `name`, it is the latest of those that were named after the same data.
    """
    pattern = re.escape(name) if name else f"{re.escape(plan.stem)}(-[0-9]*)?-[0-9a-f]{{6}}"
    found = []
    with suppress(OSError):  # The driver says what is wrong with the storage, or with its ledger.
        for each in filter(re.compile(pattern).fullmatch, storage.names()):
            with suppress(SweepError):
                if (sweep := _read_sweep(storage / each)) and not plan.differences(sweep):
                    found.append(sweep.replace(name=each))  # Its folder may have been renamed.
    return max(found, key=lambda sweep: sweep.started, default=None)


def find_ledger(storage: Location, name: str | None, warn: Callable[[str], None]) -> Ledger:
    """The sweep of that name in `storage`, else the last to start of those that can be read."""
    if name and (ledger := Ledger.read(sweep_folder(storage, name))):
        return ledger
    sweeps = {}
    for each in storage.names():
        try:
            if sweep := _read_sweep(storage / each):
                sweeps[each] = sweep.started
        except SweepError as error:
            warn(f"Warning: {error}")
    names = sorted(sweeps, key=lambda each: -sweeps[each])
    if not names:
        raise SweepError(f"{storage} holds no sweep. Run `backmodel sweep`, or give --storage.")
    if not name and (ledger := Ledger.read(storage / names[0])):
        return ledger
    raise SweepError(f"{storage} has no sweep {name!r}. The latest are {', '.join(names[:5])}.")


@contextmanager
def sole_driver(folder: Location, home: Path, tell: Callable[[str], None]) -> Iterator[None]:
    """Wait until no other process drives this sweep. The lock dies with its holder."""
    place = Path(folder.path) if folder.is_local else home / "locks" / folder.name
    lock = FileLock(place / "driver.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        tell("Another process is running this sweep. Waiting for it to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _checkpoints(folder: Location, number: int) -> Location:
    return folder / "checkpoints" / f"{number:03}"


def _read_sweep(folder: Location) -> Sweep | None:
    if "sweep.json" not in folder.names():
        return None
    try:
        values = json.loads(folder.read("sweep.json") or "")
        if values["format"] > FORMAT:
            raise SweepError(f"A newer backmodel wrote the sweep in {folder}. Upgrade to read it.")
        return Sweep.model_validate(migration.sweep(values))
    except _DAMAGE:
        raise SweepError(f"{folder}/sweep.json is damaged. Move that folder away.") from None
