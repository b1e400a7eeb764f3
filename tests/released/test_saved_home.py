"""The saved home folder opens whole. Its sweeps are run again in test_saved_sweeps.py."""

import pytest

from backmodel import Classifier
from tests.released.user import ANSWERS, SAVED, assert_predictions, backmodel, store_uri

FINISHED, KILLED = SAVED["finished"]["run"], SAVED["killed"]["run"]


def test_the_champion_gives_the_saved_labels(folder):
    model = Classifier.load(home=folder / "home")
    assert (model.name, model.version) == ("back", "2")
    for answer in ANSWERS.values():
        found = [prediction.as_dict() for prediction in model.classify(**answer["request"])]
        assert_predictions(found, answer["predictions"])


def test_the_champions_own_pyfunc_gives_the_saved_labels(folder, monkeypatch):
    import mlflow.pyfunc

    Classifier.load(home="home")  # MLflow finds a moved home's files once it has been opened.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store_uri(folder))
    model = mlflow.pyfunc.load_model("models:/back@champion")
    for answer in ANSWERS.values():
        assert_predictions(model.predict(answer["request"]), answer["predictions"])


def test_the_finished_sweep_is_reported(folder, client):
    flags = ["--storage", "home/sweeps", "--tracking-uri", store_uri(folder)]
    backmodel("report", FINISHED, "--out", "page.html", *flags)
    page = (folder / "page.html").read_text("utf-8")
    assert FINISHED in page
    assert "back version 2 was the champion" in page
    logged = client.download_artifacts(SAVED["finished"]["mlflow_run_id"], "report.html")
    assert "back version 2 was the champion" in (folder / logged).read_text("utf-8")
    assert (folder / logged).stat().st_size > 10**6  # The saved one has no script.


@pytest.mark.parametrize("named", [[KILLED], []], ids=["by name", "as the latest"])
def test_the_killed_sweep_is_reported(folder, named):
    backmodel("report", *named, "--home", "home")
    page = (folder / f"{KILLED}.html").read_text("utf-8")
    assert KILLED in page
    assert f"{100 * SAVED['killed']['trials'][0]['val_score'][-1][1]:.1f}" in page


def test_promote_rolls_back_and_forward(folder):
    backmodel("promote", 1, "--home", "home")
    assert Classifier.load(home="home").version == "1"
    backmodel("promote", 2, "--name", "back", "--tracking-uri", store_uri(folder))
    assert Classifier.load(home="home").version == "2"
