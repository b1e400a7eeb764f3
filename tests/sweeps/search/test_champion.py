"""Judging and the champion rule, with real models and a real registry. Ray has no part in them."""

from dataclasses import replace

import pytest

from backmodel.config import EvalSpec
from backmodel.data.io.location import Location
from backmodel.evaluation.episodic import evaluate
from backmodel.model import Model, checkpoint
from backmodel.registry import Registry
from sweeps.config import read_config
from sweeps.report import render
from sweeps.runner.cluster import Resources
from sweeps.runner.tracking import Tracker
from sweeps.search.champion import Registrar
from sweeps.search.planning import make_plan
from sweeps.search.selection import load, save, select_winner
from sweeps.state.ledger import Ledger, model_folder, winner_folder
from tests.sweeps.user import backmodel, make_trial

HERE = Resources(cpus=1, gpus=0, concurrency=None, wait_minutes=0, may_grow=False)


@pytest.fixture(scope="module")
def strong(train_tiny):
    return train_tiny({"steps": 40})


@pytest.fixture(scope="module")
def weak(train_tiny):
    return train_tiny({"steps": 0})


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    return Registry(tmp_path_factory.mktemp("home"))


@pytest.fixture
def selected(planned, tmp_path):
    def selected(run, *models, sources=("topics.csv",), **changes):
        """A sweep whose trials left these models. Later trials claim higher scores."""
        plan = replace(planned[0], sources=sources, **changes)
        ledger = Ledger.open(Location.at(tmp_path) / run, plan)
        for number, model in enumerate(models):
            trial = make_trial(number, [0.1, 0.5 + number / 10])
            save(model, model_folder(ledger.folder, trial))
            ledger.commit(trial)
        ledger.record_verdict(
            select_winner(plan, planned[1], ledger.folder, ledger.finalists(), None, HERE)
        )
        return plan, ledger

    return selected


@pytest.fixture
def release(planned, registry, tmp_path):
    def release(sweep, refit=False, promote=True):
        (plan, ledger), [start] = sweep, planned[1].values()
        run_id = Tracker(registry, ledger, print).sync()
        verdict, name = ledger.sweep.verdict, tmp_path.name
        registrar = Registrar(registry, run_id, name, plan, start, ledger, verdict, HERE)
        ledger.update(release=registrar.release(refit=refit, promote=promote))
        done, champion = ledger.sweep.release, registry.champion(name)
        assert done.champion == (champion is not None and champion.version == done.version)
        return done

    return release


def test_fresh_episodes_overrule_a_lucky_score(selected, planned, strong, weak):
    plan, ledger = selected("a", strong, weak)
    verdict, [start] = ledger.sweep.verdict, planned[1].values()
    assert (ledger.ranked()[0].number, verdict.winner.trial) == (1, 0)
    on_fresh = plan.objective.fresh().validate(strong, start.dataset)
    served = load(winner_folder(ledger.folder, 0, verdict.winner.step))
    assert verdict.winner.metrics.score == on_fresh.score
    assert verdict.finalists[1].winner_ahead.is_clear
    assert (
        verdict.test.winner.score
        == evaluate(served, start.dataset, plan.objective.split.test, plan.objective.spec).score
    )
    assert {each.true for each in verdict.confusions} <= set(plan.objective.split.test)


def test_a_winner_that_wins_again_is_not_tested_again(selected, planned, strong):
    plan, ledger = selected("a", strong)
    earlier = ledger.sweep.verdict.replace(confusions=())
    again = select_winner(plan, planned[1], ledger.folder, ledger.finalists(), earlier, HERE)
    assert again.confusions == ()


def test_only_a_clear_gain_replaces_the_champion(selected, release, strong, weak):
    first = release(selected("a", weak))
    assert (first.version, first.champion, first.reason) == ("1", True, "there was none")
    assert release(selected("b", strong)).champion
    tie = release(selected("c", strong))
    assert (tie.version, tie.champion) == ("3", False)
    assert "within noise" in tie.reason
    assert not release(selected("d", weak)).champion


def test_each_version_keeps_its_own_figures_and_a_promotion_by_hand_is_noted(
    selected, release, registry, strong, weak
):
    name = release(selected("a", weak)).name
    release(selected("b", strong))
    for number in "12":
        version = registry.resolve(f"models:/{name}/{number}")
        run = registry.client.get_run(version.run_id)
        assert version.run_id != version.tags["sweep_run"]
        assert run.data.metrics["test_score"] == float(version.tags["test_score"])
    assert backmodel("promote", 1, "--name", name, "--home", registry.home).returncode == 0
    assert "champion by hand" in registry.client.get_model_version(name, "1").description


def test_an_untrained_model_that_is_ahead_wins(planned, weak, tmp_path):
    [start] = planned[1].values()
    plan, _ = make_plan(["x.csv"], start.dataset, read_config(None, {"steps": "10"}), "own")
    plan = replace(plan, fixed={**plan.fixed, "encoder": weak.settings.encoder})
    plain = weak.with_settings(weak.settings.replace({"method": "proto"}))
    ledger = Ledger.open(Location.at(tmp_path), plan)
    trial = make_trial(0, [0.1, 0.9], **plan.default_point())
    save(replace(plain, record=replace(plain.record, step=1)), model_folder(ledger.folder, trial))
    ledger.commit(trial)
    verdict = select_winner(plan, planned[1], ledger.folder, [trial], None, HERE)
    assert [each.trial for each in verdict.finalists] == [None, 0]
    assert verdict.test.gain.mean == 0
    ledger.update(status="finished", verdict=verdict)
    assert "Winner: the untrained model" in render(ledger)


def test_any_winner_replaces_the_example_model(selected, release, strong, weak):
    release(selected("a", strong, sources=("example",)))
    assert release(selected("b", weak)).champion


def test_a_champion_of_another_corpus_stands(selected, release, strong, weak):
    classes = weak.record.training_classes[:3]  # a quarter of this corpus's
    release(selected("a", replace(weak, record=replace(weak.record, training_classes=classes))))
    assert release(selected("b", strong)).reason == "version 1 was trained on another corpus"


def test_a_winner_that_serves_fewer_routes_does_not_replace_it(selected, release, weak):
    paper = Model.create(weak.settings.replace({"preset": "paper", "hidden": 4}))
    release(selected("a", weak))
    assert release(selected("b", paper)).reason == "it cannot serve zero-shot, and version 1 can"


def test_fixed_ways_neither_replace_a_champion_of_any_ways_nor_break_a_duel(
    selected, release, registry, weak, plan
):
    maml, proto = (weak.settings.replace({"method": m, "ways": 4}) for m in ("maml", "proto"))
    maml, proto = (replace(Model.create(s), record=weak.record) for s in (maml, proto))
    narrow = {"objective": replace(plan.objective, spec=EvalSpec(ways=4, episodes=4))}
    release(selected("a", maml, **narrow))
    second = release(selected("b", proto))
    assert second.reason.startswith("against version 1 it scores")
    registry.promote(second.name, second.version)
    assert release(selected("c", maml, **narrow)).reason.startswith("it takes 4 classes at most")


def test_a_damaged_champion_stands_and_the_winner_is_still_registered(
    selected, release, registry, weak
):
    first = release(selected("a", weak))
    (registry.fetch(registry.champion(first.name)) / checkpoint.WEIGHTS).write_bytes(b"")
    second = release(selected("b", weak))
    assert (second.version, second.champion) == ("2", False)
    assert "could not be loaded" in second.reason


def test_running_again_registers_nothing_and_undoes_no_rollback(
    selected, release, registry, strong, weak
):
    release(selected("a", weak))
    sweep = selected("b", strong)
    assert not release(sweep, promote=False).champion
    promoted = release(sweep)
    assert (promoted.version, promoted.champion) == ("2", True)
    registry.promote(promoted.name, 1)
    for _ in range(2):
        again = release(sweep)
        assert (again.version, again.champion) == ("2", False)


def test_a_refit_sees_every_class_and_is_challenged_through_its_tested_model(
    selected, release, registry, strong, weak
):
    refit = release(selected("a", weak), refit=True)
    assert (refit.tested_version, refit.version, refit.champion) == ("1", "2", True)
    version = registry.champion(refit.name)
    record = checkpoint.load(registry.fetch(version)).record
    assert (record.refit, len(record.training_classes)) == (True, 24)
    assert "test_score" not in version.tags
    assert release(selected("b", strong)).reason.startswith("against version 2 it scores +")
