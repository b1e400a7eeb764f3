"""One real study, with markup for a row's name, looked at from every side."""

import json
import shutil
from statistics import fmean, stdev

import pytest

from backmodel.config import EvalSpec
from backmodel.data.splits import split_classes
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import evaluate
from backmodel.model import checkpoint
from tests.conftest import TOPICS, topic_words
from tests.sweeps.browser import browse, needs_chromium
from tests.sweeps.user import User, backmodel

MARKUP = "</script><img src=x>"
STUDY = """
[study]
title = "A study"
seeds = 1
columns = ["topics: 3-way 1-shot", "absent: 3-way 1-shot"]
curves = ["gamma"]
[settings]
encoder = {encoder}
steps = 4
validate_every = 2
hidden = 8
ways = 4
learning_rate = 0.02
averaging = 0
[exam]
conditions = [{{ shots = 0 }}, {{ shots = 1, use_names = false }}]
episodes = 4
[test]
ways = [3, 5]
episodes = 20
pairs = 40
[rows]
"{markup}" = {{ settings = {{ gamma = 1 }}, published = [42.63, 50] }}
MAML = {{ settings = {{ method = "maml" }} }}
Related = {{ settings = {{ method = "relatedness-1" }} }}
Diverges = {{ settings = {{ learning_rate = 1e30 }} }}
[trees.other]
"""


@pytest.fixture(scope="module")
def studied(head, corpus_file, vectors_file, tmp_path_factory):
    """One seed, then extended to two. Returns the user, the first output and the last figures."""
    folder = tmp_path_factory.mktemp("study")
    tree = "".join(f'"{topic}" = {topic_words(topic)[1:3]}\n' for topic in TOPICS)
    text = STUDY.format(encoder=json.dumps(str(vectors_file)), markup=MARKUP) + tree
    (folder / "study.toml").write_text(text)
    other = shutil.copy(corpus_file, folder / "other.csv")
    user = User(folder / "home", corpus_file, folder / "study.toml", head.address)
    first = user.sweep("--data", other)
    assert first.returncode == 0, first.stderr
    result = user.result("--data", other, "--seeds", 2)
    return user, first, {(each["row"], each["column"]): each for each in result["figures"]}


def test_every_trial_runs_to_its_end_and_nothing_is_registered(studied):
    user, first, _ = studied
    trials = user.ledger().trials.values()
    assert [trial.status for trial in trials] == (["finished"] * 3 + ["failed"]) * 2
    assert [trial.params["seed"] for trial in trials] == [0] * 4 + [1] * 4
    assert {trial.step for trial in trials if trial.status == "finished"} == {4}
    assert "Trial 3 (Diverges, topics, seed 0) failed: Training diverged" in first.stderr
    assert "published 42.6" in first.stdout
    assert user.registry.client.search_registered_models() == []


def test_a_cell_is_the_mean_and_deviation_of_its_seeds(studied):
    figure = studied[2][MARKUP, "topics: 3-way 1-shot"]
    assert len(figure["values"]) == 2
    assert figure["mean"] == fmean(figure["values"])
    assert figure["deviation"] == stdev(figure["values"])
    assert figure["published"] == 0.4263


def test_each_method_has_the_figures_that_it_can_have(studied):
    def measured(row):
        found = [
            column for (name, column), it in studied[2].items() if name == row and it["values"]
        ]
        return {column.removeprefix("topics: ") for column in found}

    zero_shot = {"3-way 0-shot", "5-way 0-shot", "other, names", "other, tree"}
    zero_shot |= {"pairs, seen labels", "pairs, unseen labels"}
    assert measured("Related") == zero_shot
    assert measured(MARKUP) == zero_shot | {"3-way 1-shot", "5-way 1-shot"}
    assert measured("MAML") == {"3-way 1-shot"}
    assert studied[2][MARKUP, "topics: pairs, unseen labels"]["mean"] > 0.7


def test_the_first_seeds_models_are_kept_and_give_their_figures_again(studied, corpus):
    user, _, figures = studied
    kept = sorted(user.home.glob("sweeps/run/checkpoints/*/*"))
    assert [path.parent.name for path in kept] == ["000", "001", "002"]
    model, conditions = checkpoint.load(kept[1]), ({"shots": 1, "use_names": False},)
    spec = EvalSpec(ways=3, conditions=conditions, episodes=20, queries=3, texts=4000, seed=1)
    result = evaluate(
        model, Dataset.build(corpus, model.tokenizer), split_classes(corpus).test, spec
    )
    assert result.score == figures["MAML", "topics: 3-way 1-shot"]["values"][0]


def test_mlflow_has_the_whole_record(studied):
    user, _, figures = studied
    user.assert_mlflow_is_complete()
    runs = user.runs("tags.row = 'MAML' and tags.source = 'topics'", ["params.seed"])
    logged = [run.data.metrics["result_3_way_1_shot"] for run in runs]
    assert logged == figures["MAML", "topics: 3-way 1-shot"]["values"]
    assert runs[0].data.params["method"] == "maml"


@needs_chromium
def test_the_report_says_what_was_not_run_and_draws_its_plots(studied):
    def look(page):
        cells = page.locator("#results tr:nth-child(3) > *").all_inner_texts()
        return cells, page.locator("#plots section:has(.main-svg) h2").all_inner_texts()

    cells, titles = browse(studied[0].home / "sweeps/run/report.html", look)
    assert [cells[0], *cells[2:5]] == [MARKUP, "42.6", "not run", "50.0"]
    assert " ± " in cells[1]
    assert cells[1].endswith("2 seeds")
    assert titles == [
        "Accuracy against γ",
        "Accuracy against ways, topics: 1-shot",
        "Accuracy against ways, topics: 0-shot",
        "Learning curves, topics",
    ]


@needs_chromium
def test_checkpoints_are_plotted(studied, corpus_file, tmp_path):
    back, maml, related = sorted(studied[0].home.glob("sweeps/run/checkpoints/*/*"))
    flags = ["plot", "--data", corpus_file, "--out", tmp_path / "plots.html", "--model", back]
    assert "zero-shot only" in backmodel(*flags, "--model", related).stderr
    assert backmodel(*flags, "--model", maml).returncode == 0

    def look(page):
        titles = page.locator("#plots h2").all_inner_texts()
        return titles, page.locator(".scatterlayer .point").count(), page.locator(".hm").count()

    titles, points, heat_maps = browse(tmp_path / "plots.html", look)
    assert titles[1:] == [
        "Queries: BACK",
        *(f"{k}: method=maml" for k in ("Supports", "Queries")),
        "Attention: BACK",
    ]
    assert (points, heat_maps) == (4 * 4 * 10, 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--config", "table2", "--refit"], "has no winner"), (["--seeds", 2], "is for a study")],
)
def test_a_flag_of_the_other_kind_of_sweep_is_refused(flags, message):
    assert message in backmodel("sweep", *flags).stderr
