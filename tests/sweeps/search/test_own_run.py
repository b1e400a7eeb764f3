"""One real sweep under the objective `own`."""

import json

import numpy as np
import pytest

from backmodel import Classifier
from backmodel.data import load_corpus
from backmodel.data.holdout import split_rows
from sweeps.state.records import Confusion
from tests import stack
from tests.sweeps.browser import browse, needs_chromium
from tests.sweeps.user import User, write_config


@pytest.fixture(scope="module")
def swept(head, rows_file, vectors_file, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    settings = {"encoder": str(vectors_file), "steps": 8}
    config = write_config(home / "c.toml", settings, exam=False)
    user = User(home, rows_file, config, head.address)
    return user, user.result("--trials", 4)


def test_it_is_the_default_and_searches_the_learning_rate(swept):
    user, result = swept
    assert result["objective"] == "own"
    assert list(result["winner"]["params"]) == ["gamma", "lambda", "ways", "shots", "learning_rate"]
    assert list(result["validation"]["accuracies"]) == ["0_shot", "5_shot"]
    assert user.ledger().sweep.space["ways"].high == 10  # all but the two that are withheld
    user.assert_mlflow_is_complete()


def test_each_worker_validates_and_times_the_untrained_model_once(swept):
    trials = swept[0].ledger().trials.values()
    workers = {trial.attempts[0].pid for trial in trials}
    assert len({trial.texts_per_second for trial in trials}) == len(workers) < len(trials)
    assert len({trial.validations[0].score for trial in trials}) == 1


def test_the_champion_reproduces_its_test_figure(swept, rows_file):
    user, result = swept
    corpus, model = load_corpus(rows_file), Classifier.load(home=user.home)
    split = split_rows(corpus)
    rows = dict(corpus.take(split.test).examples())
    answers = model.classify(list(rows), corpus.take(split.train + split.val).examples())
    right = np.equal([answer.label for answer in answers], list(rows.values()))
    tags = user.registry.champion("back").tags
    assert right.mean() == result["test"]["score"] == float(tags["test_score"])
    assert len(model.describe()["training"]["training_classes"]) == 12


def test_mlflow_says_why_it_is_the_champion(swept):
    user, result = swept
    description = user.registry.client.get_model_version("back", "1").description
    for words in ("γ=", "Against base", "logistic regression", "was the champion: there was none"):
        assert words in description
    logged = user.registry.client.get_run(result["mlflow_run_id"]).data.metrics
    assert logged["test_logistic_macro_f1"] == result["test"]["logistic"]["macro_f1"]
    [won] = user.runs("tags.winner = 'true'")
    assert won.data.params["validate_every"] == "2"
    assert {"texts_per_second", "val_new_0_shot"} <= won.data.metrics.keys()


def test_the_same_command_changes_nothing_and_another_objective_is_refused(swept):
    user, result = swept
    again = user.sweep("--trials", 4, "--refit", "--json")
    assert json.loads(again.stdout) == result
    assert "--refit does nothing here" in again.stderr
    assert "objective was own" in user.sweep("--objective", "unseen").stderr


def test_no_text_reaches_mlflow(swept):
    """This winner makes no mistake, so it is given one."""
    user, ledger, text = swept[0], swept[0].ledger(), "a private complaint"
    mistake = Confusion(true="billing", predicted="login", count=1, texts=(text,))
    ledger.update(verdict=ledger.sweep.verdict.replace(confusions=(mistake,)))
    user.result("--trials", 4)
    [logged] = (path.read_text("utf-8") for path in (user.home / "artifacts").rglob("report.html"))
    assert text in (user.home / "sweeps/run/report.html").read_text("utf-8")
    assert "was taken for" in logged
    assert text not in logged


def test_the_next_command_hides_the_stores_password(swept, tmp_path):
    user, _ = swept
    with stack.mlflow_server(tmp_path) as server:
        uri = server.replace("//", "//me:hunter2@")
        done = user.sweep("--trials", 4, "--tracking-uri", uri)
    assert "Next, with the same --tracking-uri: backmodel serve" in done.stdout, done.stderr
    assert "hunter2" not in done.stdout + done.stderr


@needs_chromium
def test_the_report_sets_the_winner_beside_its_peers(swept):
    report = swept[0].home / "sweeps/run/report.html"
    rows = browse(report, lambda page: page.locator("#test th.words").all_inner_texts())
    assert rows[1:] == ["Winner", "base", "Logistic regression"]
