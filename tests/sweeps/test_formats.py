"""Sweeps as each release wrote them, less their checkpoints. Never rewrite one."""

import shutil
from pathlib import Path

import pytest

from backmodel.data import load_corpus
from backmodel.data.io.location import Location
from backmodel.evaluation.dataset import Dataset
from sweeps.config import read_config
from sweeps.errors import SweepError
from sweeps.report import render
from sweeps.search.planning import make_plan
from sweeps.state.ledger import Ledger, find_begun
from sweeps.state.plan import build_starts
from tests.released.user import unpack


def resumed(storage, plan, corpus):
    """The ledger that the command finds. Once it has been rewritten, it is found again."""
    sweep = find_begun(storage, None, plan)
    ledger = Ledger.open(storage / sweep.name, plan.as_stored(sweep, corpus))
    assert find_begun(storage, None, plan) == ledger.sweep == sweep
    return ledger


def test_the_same_command_resumes_a_released_sweep(planned, tmp_path):
    shutil.copytree(Path(__file__).with_name("formats") / "1", tmp_path, dirs_exist_ok=True)
    [start] = planned[1].values()
    dataset = Dataset.build(load_corpus("example"), start.model.tokenizer)

    def plan(**assignments):
        return make_plan(["example"], dataset, read_config("quick", assignments))[0]

    ledger = resumed(Location.at(tmp_path), plan(), dataset.corpus)
    assert [trial.has_ended for trial in ledger.trials.values()] == [True] * 4
    assert ledger.sweep.spec == read_config("quick", {}).spec
    assert "back version 1 was the champion" in render(ledger)
    with pytest.raises(SweepError, match="word_similarity was not set, now dot"):
        Ledger.open(ledger.folder, plan(word_similarity="dot"))


def test_the_same_command_resumes_a_sweep_of_format_2(tmp_path, monkeypatch):
    """`backmodel sweep --data unsplit.csv --set encoder=vectors.txt --set steps=8 --trials 2`"""
    monkeypatch.chdir(unpack(tmp_path))
    shutil.copytree(Path(__file__).with_name("formats") / "2", "sweeps")
    config = read_config(None, {"encoder": "vectors.txt", "steps": "8"})
    [start] = build_starts(load_corpus("unsplit.csv"), config).values()
    plan, _ = make_plan(["unsplit.csv"], start.dataset, config, "own")
    ledger = resumed(Location.at("sweeps"), plan, start.dataset.corpus)
    assert [trial.has_ended for trial in ledger.trials.values()] == [True] * 2
    trial, stored = ledger.trials[1], plan.as_stored(ledger.sweep, start.dataset.corpus)
    assert stored.assignment(trial).settings == ledger.sweep.settings_of(trial)
    assert "Against logistic regression" in render(ledger)
    unseen, _ = make_plan(["unsplit.csv"], start.dataset, config, "unseen")
    assert find_begun(Location.at("sweeps"), None, unseen) is None
