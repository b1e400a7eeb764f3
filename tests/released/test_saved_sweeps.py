"""The commands that made the saved sweeps, run again."""

import shutil

import pytest

from backmodel import Classifier
from tests.released.user import HERE, SAVED, assert_holds, backmodel_json

pytestmark = pytest.mark.ray


def runs(client):
    experiment = client.get_experiment_by_name("backmodel")
    return client.search_runs([experiment.experiment_id])


def versions(client):
    return {str(it.version): (it.source, it.tags) for it in client.search_model_versions()}


def curve(client, run):
    """A trial's validations, as [step, score, timestamp]."""
    history = client.get_metric_history(run.info.run_id, "val_score")
    return sorted([point.step, point.value, point.timestamp] for point in history)


def test_the_finished_sweep_stays_as_it_is(folder, client, head):
    def state():
        curves = {run.info.run_id: (run.info.status, curve(client, run)) for run in runs(client)}
        weights = {path: path.read_bytes() for path in folder.rglob("*.safetensors")}
        return versions(client), curves, weights, sorted(folder.glob("home/sweeps/*"))

    before = state()
    command = ["sweep", "--data", "topics.csv", "--config", "finished.toml", "--refit"]
    result = backmodel_json(*command, "--home", "home", "--address", head.address)
    assert_holds(result, SAVED["finished"])
    assert state() == before
    assert Classifier.load(home="home").version == "2"


def test_the_killed_sweep_resumes_and_finishes(folder, client, head):
    name, (ended, midway) = SAVED["killed"]["run"], SAVED["killed"]["trials"]
    before = {run.info.run_id for run in runs(client)}
    command = ["sweep", "--data", "unsplit.csv", "--config", "killed.toml", "--concurrency", 1]
    result = backmodel_json(*command, "--home", "home", "--address", head.address)

    assert result["run"] == name
    assert [trial["trial"] for trial in result["trials"]] == [0, 1, 2]
    assert {trial["status"] for trial in result["trials"]} <= {"finished", "pruned"}
    assert result["trials"][0]["params"] == ended["params"]
    assert result["trials"][1]["params"] == midway["params"]

    ours = [run for run in runs(client) if run.data.tags["sweep"] == name]
    assert [run.info.status for run in ours] == ["FINISHED"] * 4
    trials = {run.data.tags.get("trial"): run for run in ours}
    assert {result["mlflow_run_id"], trials["0"].info.run_id, trials["1"].info.run_id} <= before
    # The timestamps show that no validation was done again.
    assert curve(client, trials["0"]) == ended["val_score"]
    resumed, kept = curve(client, trials["1"]), len(midway["val_score"])
    assert resumed[:kept] == midway["val_score"]
    assert resumed[kept][0] == midway["step"] + 10
    assert trials["1"].data.tags["resumed_from_steps"] == str(midway["step"])

    assert versions(client).keys() == {"1", "2", "3"}
    winner = Classifier.load("models:/back/3", home="home")
    assert winner.classify(["my billing"], labels=["billing", "shipping"])[0].label == "billing"


def test_a_sweep_that_would_now_score_rows_resumes_on_classes(folder, head):
    [begun] = (HERE / "begun-0.1.0").iterdir()
    shutil.copytree(begun, folder / "home/sweeps" / begun.name)
    command = ["sweep", "--data", "unsplit.csv", "--set", "encoder=vectors.txt", "--set", "steps=2"]
    result = backmodel_json(*command, "--trials", 1, "--home", "home", "--address", head.address)
    assert result["run"] == begun.name
    assert list(result["winner"]["params"]) == ["gamma", "lambda", "ways", "shots"]
    assert "1_shot_no_names" in result["test"]["accuracies"]
