"""One real sweep under the objective `own`, on a stored task with tests and unlabelled texts."""

import json
from dataclasses import replace

import numpy as np
import pytest

from backmodel import Task
from backmodel.data import load_corpus
from backmodel.records import Example
from backmodel.tasks.edits import Edit
from backmodel.tasks.records import Address
from backmodel.tasks.store import TaskStore
from sweeps.config import read_config
from sweeps.search.planning import make_plan
from sweeps.state.plan import build_starts
from sweeps.state.records import Confusion
from tests import stack
from tests.sweeps.browser import browse, needs_chromium
from tests.sweeps.user import User, backmodel, write_config


@pytest.fixture(scope="module")
def swept(head, rows_file, vectors_file, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    settings = {"encoder": str(vectors_file), "steps": 8}
    config = write_config(home / "c.toml", settings, exam=False)
    rows = list(dict(load_corpus(rows_file).examples()).items())
    tests, unlabelled = rows[::4], [text for text, _ in rows[1::4]]
    edit = Edit(add=list(map(Example._make, rows[2::4] + rows[3::4])), add_unlabelled=unlabelled)
    for name in ("tickets", "other"):
        store = TaskStore(None, home)
        store.edit(name, replace(edit, add_tests=list(map(Example._make, tests))), create=True)
    user = User(home, "task:tickets", config, head.address)
    return user, user.result("--trials", 3)


def test_it_is_the_default_and_searches_the_learning_rate(swept):
    user, result = swept
    assert result["objective"] == "own"
    searched = ["gamma", "lambda", "ways", "shots", "learning_rate", "tuned_layers"]
    assert list(result["winner"]["params"]) == searched
    assert result["decision"].startswith("Use task-tickets version 1")
    verdict = user.ledger().sweep.verdict
    assert None in [each.trial for each in verdict.finalists]
    assert verdict.folds == 3
    assert result["validation"]["rows"] == result["test"]["examples"]
    user.assert_mlflow_is_complete()


def test_each_worker_validates_and_times_the_untrained_model_once(swept):
    trials = swept[0].ledger().trials.values()
    workers = {trial.attempts[0].pid for trial in trials}
    assert len({trial.texts_per_second for trial in trials}) == len(workers) < len(trials)
    assert len({trial.validations[0].score for trial in trials}) == 1


def test_the_task_alone_gets_the_champion_which_reproduces_its_test_figure(swept):
    user, result = swept
    store = TaskStore(None, user.home)
    assert user.registry.champion("back") is None
    assert store.read(Address("other")).settings == {}
    texts, labels = zip(*store.read(Address("tickets")).tests, strict=True)
    answers = Task.load("task:tickets", home=user.home).classify(texts)
    right = np.equal([answer.label for answer in answers], labels)
    tags = user.registry.champion("task-tickets").tags
    assert right.mean() == result["test"]["score"] == float(tags["test_score"])


def test_promote_moves_a_tasks_champion_and_a_tag_keeps_its_model(swept, checkpoint, tmp_path):
    user, store = User(tmp_path, None, None), TaskStore(None, tmp_path)
    TaskStore(None, swept[0].home).copy("other", store, "tickets")
    run = user.registry.client.create_run(user.registry.experiment("backmodel")).info.run_id
    for _ in range(2):
        version = user.registry.register(checkpoint, "task-tickets", run, {})
        done = backmodel("promote", version, "--task", "tickets", "--home", tmp_path)
        assert f"Version {version} of task-tickets is the champion" in done.stdout
        if version == "1":
            backmodel("task", "tag", "tickets", "prod", "--home", tmp_path)
    models = [store.read(Address.of(it)).settings["model"] for it in ("tickets@prod", "tickets")]
    assert models == ["models:/task-tickets/1", "models:/task-tickets/2"]


def test_mlflow_says_why_it_is_the_champion(swept):
    user, result = swept
    description = user.registry.client.get_model_version("task-tickets", "1").description
    for words in (
        "Withheld labels' validation rows",
        "Against TF-IDF",
        "Against base",
        "logistic regression",
        "was the champion: there was none",
    ):
        assert words in description
    logged = user.registry.client.get_run(result["mlflow_run_id"]).data.metrics
    assert logged["test_logistic_macro_f1"] == result["test"]["logistic"]["macro_f1"]
    [first] = user.runs("tags.trial = '0'")
    assert first.data.params["validate_every"] == "8"
    assert {"texts_per_second", "val_new_0_shot"} <= first.data.metrics.keys()


def test_the_same_command_changes_nothing_and_another_objective_is_refused(swept):
    user, result = swept
    again = user.sweep("--trials", 3, "--refit", "--json")
    assert json.loads(again.stdout) == result
    assert "--refit does nothing here" in again.stderr
    assert "objective was own" in user.sweep("--objective", "unseen").stderr


def test_no_text_reaches_mlflow(swept):
    """This winner makes no mistake, so it is given one."""
    user, ledger, text = swept[0], swept[0].ledger(), "a private complaint"
    mistake = Confusion(true="billing", predicted="login", count=1, texts=(text,))
    ledger.update(verdict=ledger.sweep.verdict.replace(confusions=(mistake,)))
    user.result("--trials", 3)
    logged = [path.read_text("utf-8") for path in (user.home / "artifacts").rglob("report.html")]
    assert text in (user.home / "sweeps/run/report.html").read_text("utf-8")
    assert len(logged) == 2  # the sweep's, and the version's
    assert all("was taken for" in page and text not in page for page in logged)


def test_the_next_command_hides_the_stores_password(swept, tmp_path):
    user, _ = swept
    with stack.mlflow_server(tmp_path) as server:
        uri = server.replace("//", "//me:hunter2@")
        done = user.sweep("--trials", 3, "--tracking-uri", uri)
    assert "Next, with the same --tracking-uri: backmodel serve" in done.stdout, done.stderr
    assert "hunter2" not in done.stdout + done.stderr


@needs_chromium
def test_the_report_sets_the_winner_beside_its_peers(swept):
    report = swept[0].home / "sweeps/run/report.html"
    rows = browse(report, lambda page: page.locator("#test th.words").all_inner_texts())
    assert rows[1:] == ["Winner", "base", "Logistic regression", "TF-IDF"]


def test_on_few_rows_trial_0_has_the_settings_that_train_would_use(rows_file, vectors_file):
    corpus = load_corpus(rows_file)
    corpus = corpus.take([row for rows in [*corpus.rows_by_label.values()][:4] for row in rows[:5]])
    config = read_config(None, {"encoder": str(vectors_file)})
    [start] = build_starts(corpus, config).values()
    plan, _ = make_plan(["rows"], start.dataset, config, "own")
    assert plan.settings(plan.default_point()) == plan.objective.settings(config.fixed)
