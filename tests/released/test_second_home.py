"""The home folder that commit 57a6992 wrote opens whole."""

import csv
import json
from collections import Counter

import pytest
from mlflow import MlflowClient

from backmodel import Classifier
from tests.released.user import HERE, assert_holds, backmodel, backmodel_json, store_uri

SAVED = json.loads((HERE / "saved-57a6992.json").read_text("utf-8"))


@pytest.fixture
def release():
    return "57a6992"


def exported(folder, revision):
    backmodel("task", "export", f"tickets@{revision}", "--out", "rows.csv", "--home", "home")
    with (folder / "rows.csv").open(encoding="utf-8-sig", newline="") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]


def sweep(head, data, config, *flags):
    where = ["--home", "home", "--address", head.address, "--concurrency", 1]
    return backmodel_json("sweep", "--data", data, "--config", config, *where, *flags)


def test_the_task_has_its_history_and_every_revision(folder):
    assert_holds(backmodel_json("task", "history", "tickets", "--home", "home"), SAVED["history"])
    for revision, sizes in SAVED["revisions"].items():
        assert Counter(label for _, label in exported(folder, revision)) == Counter(sizes)
    backmodel("task", "rollback", "tickets", 2, "--home", "home")
    assert exported(folder, 6) == exported(folder, 2)


def test_the_champion_gives_the_saved_labels(folder):
    model = Classifier.load(home="home")
    assert (model.name, model.version) == ("back", "1")
    found = model.classify(SAVED["answers"]["texts"], exported(folder, 5))
    assert [prediction.label for prediction in found] == SAVED["answers"]["labels"]


def test_the_champions_own_pyfunc_gives_the_saved_labels(folder, monkeypatch):
    import mlflow.pyfunc

    Classifier.load(home="home")  # MLflow finds a moved home's files once it has been opened.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store_uri(folder))
    examples = [{"text": text, "label": label} for text, label in exported(folder, 5)]
    model = mlflow.pyfunc.load_model("models:/back@champion")
    found = model.predict({"texts": SAVED["answers"]["texts"], "examples": examples})
    assert [prediction["label"] for prediction in found] == SAVED["answers"]["labels"]


@pytest.mark.parametrize(
    ("which", "words"),
    [
        ("finished", "back version 1 was the champion"),
        ("killed", "its driver was killed"),
        ("study", "Proto, topics, seed 0"),
    ],
)
def test_each_sweep_is_reported(folder, which, words):
    backmodel("report", SAVED[which]["run"], "--home", "home", "--out", "page.html")
    assert words in (folder / "page.html").read_text("utf-8")


def test_the_finished_sweep_stays_as_it_is(folder, head):
    before = {path: path.read_bytes() for path in folder.rglob("*.safetensors")}
    assert_holds(sweep(head, "task:tickets", "finished.toml", "--name", "back"), SAVED["finished"])
    assert {path: path.read_bytes() for path in folder.rglob("*.safetensors")} == before


def test_the_killed_sweep_resumes_and_finishes(folder, head):
    name, saved = SAVED["killed"]["run"], SAVED["killed"]["trials"]
    result = sweep(head, "unsplit.csv", "killed.toml")
    assert (result["run"], result["objective"]) == (name, "own")
    assert [trial["params"] for trial in result["trials"][:2]] == [it["params"] for it in saved]
    assert [trial["status"] in ("finished", "pruned") for trial in result["trials"]] == [True] * 3

    client = MlflowClient(store_uri(folder), store_uri(folder))
    experiment = client.get_experiment_by_name("backmodel").experiment_id
    [run] = client.search_runs([experiment], f"tags.sweep = '{name}' and tags.trial = '1'")
    assert run.data.tags["resumed_from_steps"] == str(saved[1]["step"])
    curve = sorted(
        (it.step, it.value) for it in client.get_metric_history(run.info.run_id, "val_score")
    )
    assert curve[:2] == [(step, score) for step, score, _ in saved[1]["val_score"]]
    assert curve[2][0] == saved[1]["step"] + 10
    winner = Classifier.load("models:/back/2", home="home")
    assert winner.classify(["my billing"], labels=["billing", "shipping"])[0].label == "billing"


def test_the_study_keeps_its_figures_and_takes_another_seed(folder, head):
    result = sweep(head, "topics.csv", "study.toml", "--seeds", 2)
    assert result["run"] == SAVED["study"]["run"]
    for ours, theirs in zip(result["figures"], SAVED["study"]["figures"], strict=True):
        assert (ours["values"][:1], ours["published"]) == (theirs["values"], theirs["published"])
        assert len(ours["values"]) == 2 * len(theirs["values"])
    assert [trial["model"] is not None for trial in result["trials"]] == [True, True, False, False]
