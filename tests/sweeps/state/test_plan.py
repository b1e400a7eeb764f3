from dataclasses import replace

import pytest

from backmodel.data import load_corpus
from backmodel.errors import SettingsError
from sweeps.config import read_config
from sweeps.search.planning import make_plan
from sweeps.space import Choices, Range
from sweeps.state.plan import build_starts, structure
from tests.sweeps.user import write_config


def plan_with(planned, **changes):
    [start] = planned[1].values()
    return make_plan(["x.csv"], start.dataset, replace(read_config(None, {}), **changes))


def test_ranges_are_clipped_to_the_data_and_it_says_so(planned):
    plan, notes = plan_with(planned, space={"ways": Range(5, 20), "shots": Choices((1, 30, 40))})
    assert plan.space == {"ways": Range(5, 12), "shots": Choices((1, 19))}
    assert "Clipped ways from 5 to 20 down to 5 to 12" in notes[-2]
    assert "Clipped shots" in notes[-1]


def test_a_fixed_number_of_ways_is_clipped_too(planned):
    plan, notes = plan_with(planned, space={"shots": Range(1, 2)}, fixed={"ways": 50})
    assert plan.settings({}).ways == 12
    assert "Clipped ways from 50 down to 12" in notes[-1]


def test_the_first_point_is_the_papers_as_far_as_the_space_allows(plan):
    point = plan.default_point()
    assert (point["gamma"], point["lambda"], point["ways"]) == (1, 1, 10)
    narrow = replace(plan, space={"gamma": Range(2.0, 3.0), "ways": Range(2, 4)})
    assert narrow.default_point() == {"gamma": 2.0, "ways": 4}


def test_the_default_name_follows_the_data_and_the_settings(plan):
    name = plan.default_name()
    assert name.startswith("topics-")
    assert replace(plan, sources=("elsewhere/topics.csv",)).default_name() == name
    first, later = (replace(plan, sources=(f"task:a@{n}",)) for n in (1, 2))
    assert first.default_name() == later.default_name()
    assert replace(plan, fingerprint="other").default_name() != name
    assert replace(plan, fixed={**plan.fixed, "seed": 1}).default_name() != name


def test_each_choice_that_changes_the_tokens_gets_its_own_start(
    corpus_file, tiny_settings, tmp_path
):
    file = write_config(tmp_path / "c.toml", tiny_settings, {"max_tokens": [8, 64]})
    config = read_config(str(file), {})
    starts = build_starts(load_corpus([corpus_file]), config)
    plan, _ = make_plan(["x"], next(iter(starts.values())).dataset, config)
    for length in (8, 64):
        start = starts[structure(plan.settings({"max_tokens": length}))]
        assert start.model.settings.max_tokens == length


def plan_of(planned, tmp_path, search=None, **settings):
    [start] = planned[1].values()
    config = read_config(str(write_config(tmp_path / "c.toml", settings, search)), {})
    return make_plan(["x.csv"], start.dataset, config)


@pytest.mark.parametrize(
    ("method", "searched"),
    [
        ("rr", ["learning_rate", "ways", "shots"]),
        ("ft", ["learning_rate"]),
        ("snail", ["learning_rate", "shots"]),
        ("relatedness-2", ["learning_rate", "hidden"]),
    ],
)
def test_a_method_searches_the_settings_that_act_on_it(planned, tmp_path, method, searched):
    assert list(plan_of(planned, tmp_path, method=method)[0].space) == searched


def test_two_labels_can_be_swept_with_more_shots(planned):
    [start] = planned[1].values()
    plan, _ = make_plan(["x"], start.dataset.take(range(40)), read_config(None, {}), "own")
    assert plan.space["ways"] == Range(2, 2, log=True)
    assert plan.space["shots"].high > 5
    assert plan.settings(plan.default_point()).ways == 2
    assert any("old labels only" in note for note in plan.objective.split.notes)


def test_searched_presets_are_all_scored_alike(planned, tmp_path):
    plan, notes = plan_of(planned, tmp_path, {"preset": ["tuned", "paper"]})
    assert [condition.shots for condition in plan.objective.spec.conditions] == [1, 5, 1]
    assert "what every model can do" in notes[-1]


def test_searched_methods_are_all_scored_alike(planned, tmp_path):
    plan, notes = plan_of(planned, tmp_path, {"method": ["back", "maml"]})
    assert (plan.objective.spec.ways, plan.settings({"method": "maml"}).ways) == (5, 5)
    assert [condition.shots for condition in plan.objective.spec.conditions] == [1, 5, 1]
    assert "maml has a fixed number of ways" in notes[-2]
    with pytest.raises(SettingsError, match="Sweep them apart"):
        plan_of(planned, tmp_path, {"method": ["rr", "relatedness-1"]})
    with pytest.raises(SettingsError, match="cannot be searched"):
        plan_of(planned, tmp_path, {"ways": [3, 4]}, method="snail")
