"""Register the winner, and decide whether it becomes the champion by itself.

It does only if there is no champion, or the champion was trained on the bundled example, or the
winner is clearly ahead of it on data that neither trained on, and serves the same routes.
So an experiment never replaces a production model. Nor is a model promoted that is clearly
behind `base`.
"""

import time
from contextlib import suppress
from dataclasses import dataclass

from backmodel.data.io.location import Location
from backmodel.data.named import EXAMPLE
from backmodel.errors import BackmodelError, RegistryError
from backmodel.model import Model, checkpoint
from backmodel.registry import ModelVersion, NoSuchModelError, Registry
from sweeps.report.summary import findings
from sweeps.runner.cluster import Resources
from sweeps.runner.tracking import version_run
from sweeps.search.challenge import compare, slowdown
from sweeps.search.selection import refit_winner
from sweeps.state.ledger import Ledger, winner_folder
from sweeps.state.plan import Plan, Start
from sweeps.state.records import Release, Verdict


@dataclass(frozen=True)
class Registrar:
    """Puts a sweep's winner in the registry. A step that was done before is not repeated."""

    registry: Registry
    run_id: str
    name: str
    plan: Plan
    start: Start
    ledger: Ledger
    verdict: Verdict
    resources: Resources

    def release(self, *, refit: bool, promote: bool) -> Release:
        tested = self._register(self._winner, self._figures())
        version = self._register_refit(tested) if refit else tested
        champion = self.registry.champion(self.name)
        earlier = self.ledger.sweep.release
        if earlier and (earlier.name, earlier.version) != (self.name, version):
            earlier = None

        if champion and champion.version == version:
            wins = True
            reason = earlier.reason if earlier and earlier.champion else "it was promoted earlier"
        elif not promote:
            wins, reason = False, "--no-promote was given"
        elif self.plan.objective.trains_on_every_class and self.verdict.test.gain.is_loss:
            wins, reason = False, "it is clearly behind the untrained model"
        elif champion is None:
            wins, reason = True, "there was none"
        elif earlier and earlier.was_promoted:  # Running a sweep again undoes no rollback.
            wins, reason = False, f"the champion has since been moved to version {champion.version}"
        else:
            wins, reason = self._challenge(champion)
        warning = earlier.warning if earlier and wins else None
        if wins and champion and champion.version != version:
            warning = self._slowdown(champion)
        if wins:
            self.registry.promote(self.name, version)
        return Release(
            name=self.name,
            version=version,
            tested_version=tested,
            champion=wins,
            reason=reason,
            was_promoted=wins or bool(earlier and earlier.was_promoted),
            warning=warning,
            timestamp=time.time(),
            rival=champion.version if champion and not wins else None,
        )

    def describe(self, release: Release) -> None:
        """Put the result on the version's page in MLflow."""
        description = "\n\n".join(findings(self.ledger, self.verdict, dated=True))
        self.registry.client.update_model_version(release.name, release.version, description)

    @property
    def _winner(self) -> Location:
        winner = self.verdict.winner
        return winner_folder(self.ledger.folder, winner.trial, winner.step)

    def _register_refit(self, tested: str) -> str:
        folder = self._winner.beside(f"{self._winner.name}-refit")
        if (version := self._registered(folder)) is None:
            self.resources.run(refit_winner, self.start, self._winner, folder)
            run_id = self.registry.resolve(f"models:/{self.name}/{tested}").run_id
            version = self._register(folder, {"refit_of": tested}, run_id)
        folder.remove()
        return version

    def _register(self, folder: Location, tags: dict[str, str], run_id: str | None = None) -> str:
        if version := self._registered(folder):
            return version
        tags = {
            "sweep": self.ledger.sweep.name,
            "sweep_run": self.run_id,
            "checkpoint": folder.name,
            "objective": self.plan.objective.name,
            "data_fingerprint": self.plan.fingerprint,
            "example": str(self.plan.sources == (EXAMPLE,)).lower(),
            **tags,
        }
        with folder.reading() as path:
            run_id = run_id or version_run(self.registry, self.ledger, f"{self.name} {folder.name}")
            return self.registry.register(path, self.name, run_id, tags)

    def _registered(self, folder: Location) -> str | None:
        for version in self.registry.client.search_model_versions(f"name = '{self.name}'"):
            origin = version.tags.get("sweep_run", version.run_id), version.tags.get("checkpoint")
            if origin == (self.run_id, folder.name):
                return str(version.version)
        return None

    def _figures(self) -> dict[str, str]:
        """`validation_score` is the trial's own."""
        return {
            **{f"test_{n}_score": str(it.baseline.score) for n, it in self.verdict.peers.items()},
            "validation_score": str(self.ledger.winner(self.verdict).score),
            "test_score": str(self.verdict.test.winner.score),
            "test_baseline_score": str(self.verdict.test.baseline.score),
        }

    def _challenge(self, champion: ModelVersion) -> tuple[bool, str]:
        if champion.tags.get("example") == "true":
            return True, f"version {champion.version} was trained on the bundled example"
        try:
            rival = self._rival(champion)
        except BackmodelError as error:
            if isinstance(error, RegistryError) and not isinstance(error, NoSuchModelError):
                self.registry.champion(self.name)  # Raises if the fault is an outage.
            return False, f"version {champion.version} could not be loaded to compare: {error}"
        wins, outcome = self.resources.run(compare, self._winner, rival, self.plan, self.start)
        return wins, outcome.format(champion=f"version {champion.version}")

    def _slowdown(self, champion: ModelVersion) -> str | None:
        with suppress(BackmodelError):  # A champion that cannot be loaded has no speed.
            rival, corpus = self._rival(champion), self.start.dataset.corpus
            if warning := self.resources.run(slowdown, self._winner, rival, corpus):
                return warning.format(champion=f"version {champion.version}")
        return None

    def _rival(self, version: ModelVersion) -> Model:
        """A refit has seen every class, so on episodes the model that it came from stands in."""
        tested = version.tags.get("refit_of")
        if tested and not self.plan.objective.trains_on_every_class:
            version = self.registry.resolve(f"models:/{version.name}/{tested}")
        return checkpoint.load(self.registry.fetch(version))
