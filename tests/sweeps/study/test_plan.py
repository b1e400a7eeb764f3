import tomllib
from dataclasses import replace

import pytest

from backmodel.errors import DataError, SettingsError
from backmodel.evaluation.dataset import Dataset
from sweeps.config import load
from sweeps.study.config import read_study
from sweeps.study.plan import plan_study
from tests.conftest import TOPICS


@pytest.fixture
def plan_of(corpus, vectors_file):
    def plan(document, *sources, **assignments):
        config = read_study(document, {"encoder": str(vectors_file), **assignments})
        return plan_study(sources, [corpus] * len(sources), config)

    return plan


@pytest.mark.parametrize(
    ("name", "rows", "figures"),
    [("table2", 14, 84), ("table3", 6, 24), ("figure2", 5, 10), ("figure3", 9, 2)],
)
def test_the_papers_configs_have_a_trial_for_each_cell_and_seed(plan_of, name, rows, figures):
    plan, starts, _ = plan_of(load(name), "data/huffpost.json", "fewrel.json")
    assert (len(plan.cells), plan.config.seeds) == (rows * 2 * 2, 5)
    assert sum(map(len, plan.config.record.published.values())) == figures
    trials = [plan.new_trial(number, {}) for number in range(2 * len(plan.cells))]
    assignments = [plan.assignment(trial) for trial in trials]
    assert len({(each.settings, each.start) for each in assignments}) == len(trials)
    assert {each.start for each in assignments} == starts.keys()
    assert len(starts) == 2, "methods share an encoder and its tokens"
    for each in assignments:
        assert [(c.shots, c.use_names) for c in each.objective.spec.conditions] == [
            (each.settings.shots, False)
        ]


def test_method_and_shots_pick_trials_and_other_settings_yield_to_a_rows_own(plan_of):
    plan, _, _ = plan_of(load("table2"), "a.csv", method="back", shots="5", **{"lambda": "2"})
    settings = {cell.row: plan.settings(own) for cell, own in plan.cells}
    assert len(settings) == len(plan.cells) == 7
    assert (settings["BACK"].lambda_, settings["No margin"].lambda_) == (2, 0)
    assert {each.shots for each in settings.values()} == {5}


def test_more_seeds_are_the_same_study_and_other_rows_are_not(plan_of):
    plan, _, _ = plan_of(load("methods"), "a.csv")
    assert replace(plan, config=replace(plan.config, seeds=9)).facts() == plan.facts()
    assert plan_of(load("methods"), "a.csv", method="rr")[0].default_name() != plan.default_name()


def test_pairs_of_seen_labels_are_on_texts_that_are_not_trained_on(plan_of, corpus):
    plan, starts, _ = plan_of(load("zero_shot"), "a.csv", method="relatedness-1")
    [(_, dataset, _)], held_out = starts.values(), plan.data["a"].evaluator.held_out
    assert isinstance(dataset, Dataset)
    assert len(dataset.corpus) + len(held_out) == len(corpus) > len(dataset.corpus)
    assert set(held_out.labels) <= set(plan.data["a"].split.train)
    assert set(held_out.texts).isdisjoint(dataset.corpus.texts)


@pytest.mark.parametrize(
    ("trees", "sources", "message"),
    [
        ({}, ["a.csv", "b/a.json"], "two have the same"),
        ({"b": {"x": ["y"]}}, ["a.csv", "b.csv"], "its category tree has 'x'"),
        ({"b": dict.fromkeys(TOPICS, ())}, ["b.csv"], "only tests on 'b'"),
    ],
)
def test_data_that_does_not_fit_is_named(plan_of, trees, sources, message):
    with pytest.raises(DataError, match=message):
        plan_of({**load("methods"), "trees": trees}, *sources)


@pytest.mark.parametrize(
    ("text", "assignments", "message"),
    [
        ("", {}, "The setting 'rows' is missing"),
        ("[search]\n[rows.a]", {}, "Unknown setting 'search'"),
        ("[rows.a]\nsettings = { gama = 1 }", {}, "Did you mean 'gamma'"),
        ("[rows.a]\npublished = [50]", {}, "1 published figures for 0 columns"),
        ("[rows.a]", {"method": "rr"}, "No row of this study has the method rr. Use back"),
    ],
)
def test_a_mistake_in_a_study_is_named(text, assignments, message):
    with pytest.raises(SettingsError, match=message):
        read_study(tomllib.loads(f"[study]\ntitle = 't'\n{text}"), assignments)
