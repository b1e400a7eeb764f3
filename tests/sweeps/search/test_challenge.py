"""The champion rule under the objective `own`, and choosing for speed."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from backmodel.config import Settings
from backmodel.data import load_corpus
from backmodel.data.io.location import Location
from backmodel.evaluation.peers import base_of
from backmodel.evaluation.result import EvalResult
from backmodel.model import text_hash
from sweeps.config import read_config
from sweeps.search import challenge
from sweeps.search.algorithms import Pruner, Searcher
from sweeps.search.planning import make_plan
from sweeps.search.selection import ranked
from sweeps.space import Choices
from sweeps.state.ledger import Ledger
from sweeps.state.models import save
from sweeps.state.plan import make_start
from tests.sweeps.user import make_trial


@pytest.fixture(scope="module")
def start(corpus_file, tiny_settings):
    return make_start(load_corpus(corpus_file), Settings.of(tiny_settings))


@pytest.fixture(scope="module")
def plan(start):
    return make_plan(["x.csv"], start.dataset, read_config(None, {}), "own")[0]


@pytest.fixture(scope="module")
def good(start):
    """It has trained on nothing, so any row is fair."""
    model = base_of(start.model)
    labels = tuple(start.dataset.corpus.rows_by_label)
    return replace(model, record=replace(model.record, training_classes=labels))


@pytest.fixture(scope="module")
def poor(good):
    """It has no head, which would read the words themselves."""
    model = replace(good, network=good.frozen_baseline().network)
    model.network.embedder.mix.data[:, :20] = 0  # all that tells topics apart
    return model


@pytest.fixture
def compare(start, plan, tmp_path):
    def compare(challenger, champion):
        save(challenger, Location.at(tmp_path / "winner"))
        return challenge.compare(Location.at(tmp_path / "winner"), champion, plan, start)

    return compare


def test_only_a_clear_gain_wins(compare, good, poor):
    assert compare(good, poor)[0]
    assert not compare(poor, good)[0]
    wins, reason = compare(good, good)
    assert not wins
    assert "within noise" in reason


def test_rows_that_the_champion_trained_on_do_not_count(compare, good, poor, start, plan):
    texts = list(dict.fromkeys(start.dataset.corpus.texts))
    seen = frozenset(map(text_hash, texts[30:]))
    assert "on 30 test rows that neither" in compare(good, replace(poor, trained_texts=seen))[1]
    everything = frozenset(map(text_hash, texts))
    for known in (everything, None):
        wins, reason = compare(good, replace(poor, trained_texts=known))
        assert not wins
        assert "no test is fair" in reason


def test_another_teams_champion_stands(compare, good, poor):
    other = replace(poor, record=replace(poor.record, training_classes=("a", "b", "billing")))
    assert compare(good, other) == (False, "{champion} was trained on another corpus")


@pytest.mark.parametrize(("speeds", "warns"), [((100, 270), True), ((100, 110), False)])
def test_a_slower_winner_comes_with_a_warning(speeds, warns, good, start, tmp_path, monkeypatch):
    measured = iter(speeds)
    monkeypatch.setattr(challenge, "texts_per_second", lambda *_: next(measured))
    save(good, Location.at(tmp_path))
    warning = challenge.slowdown(Location.at(tmp_path), good, start.dataset.corpus)
    assert warning == (
        "It is slower than {champion}: 100 texts a second, against 270." if warns else None
    )


@pytest.fixture
def for_speed(plan):
    return replace(plan, space={**plan.space, "layers": Choices((6, 3, 2))}, prefer="speed")


def trial_of(number, score, layers, speed=None, status="finished"):
    trial = make_trial(number, [0.1, score], status, layers=layers, learning_rate=1e-4)
    return trial.replace(texts_per_second=speed)


def test_the_fastest_within_a_point_wins_and_chance_does_not_part_equal_models(for_speed):
    scores = {0: 0.9, 1: 0.895, 2: 0.893, 3: 0.88}
    trials = [
        trial_of(0, 0, 6, 100),
        trial_of(1, 0, 3, 190),
        trial_of(2, 0, 3, 210),
        trial_of(3, 0, 2, 300),
    ]
    results = {n: EvalResult({"all": np.array([score])}, 2, []) for n, score in scores.items()}
    assert ranked(for_speed, trials, results)[0].number == 1
    assert ranked(replace(for_speed, prefer="accuracy"), trials, results)[0].number == 0


@pytest.mark.parametrize(("right", "winner"), [(62, 0), (75, 1)])
def test_by_folds_the_default_settings_win_unless_a_rival_is_likely_better(right, winner):
    own, rival = np.arange(100) < 60, np.arange(100)[::-1] < right
    results = [EvalResult({"all": 1.0 * it}, 2, [], examples=50) for it in (own, rival)]
    plan, trials = SimpleNamespace(prefer="accuracy", folds=3), [make_trial(n, [0]) for n in (0, 1)]
    assert ranked(plan, trials, dict(enumerate(results)))[0].number == winner


def test_every_depth_is_tried_to_its_end_and_reaches_the_final(for_speed, tmp_path):
    searcher = Searcher(for_speed, {})
    assert [searcher.suggest(key)["params"]["layers"] for key in "abc"] == [6, 3, 2]
    deep = {number: trial_of(number, 0.9, 6) for number in (0, 3, 4, 5)}
    for number, score, fate in ((2, 0.5, "CONTINUE"), (6, 0.895, "CONTINUE"), (6, 0.88, "STOP")):
        record = trial_of(number, score, 2, status="running").model_dump_json()
        assert Pruner(for_speed, deep).on_trial_result(None, None, {"record": record}) == fate

    ledger = Ledger.open(Location.at(tmp_path), for_speed)
    for trial in (*deep.values(), trial_of(1, 0.6, 3), trial_of(2, 0.5, 2), trial_of(6, 0.4, 2)):
        ledger.commit(trial)
    assert [trial.number for trial in ledger.finalists()] == [0, 3, 4, 1, 2]
