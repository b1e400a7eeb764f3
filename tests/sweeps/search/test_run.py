"""One real sweep, on two files whose labels and texts are markup, looked at from every side."""

import csv

import pytest

from backmodel import Classifier
from backmodel.data import load_corpus
from backmodel.data.splits import split_classes
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.episodic import evaluate
from backmodel.model import checkpoint
from backmodel.model.built_in import like_base
from tests.sweeps.browser import browse, needs_chromium
from tests.sweeps.user import User, backmodel

MARKUP = "</script><img src=x onerror=\"document.title='run'\">'"


@pytest.fixture(scope="module")
def files(corpus_file, tmp_path_factory):
    header, *rows = csv.reader(corpus_file.read_text().splitlines())
    rows = [[f"{text} {MARKUP}", f"<b>{label}", split] for text, label, split in rows]
    folder = tmp_path_factory.mktemp("data")
    halves = {folder / "it's <i>one.csv": rows[:240], folder / "two.csv": rows[240:]}
    for path, half in halves.items():
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([header, *half])
    return list(halves)


@pytest.fixture(scope="module")
def swept(head, files, config_file, tmp_path_factory):
    """Three trials, then extended to seven. Returns the user, the first trials and the result."""
    user = User(tmp_path_factory.mktemp("home"), files[0], config_file, head.address)
    first = user.sweep("--data", files[1], "--trials", 3)
    assert first.returncode == 0, first.stderr
    trials = user.ledger().trials
    return user, first, trials, user.result("--data", files[1], "--trials", 7)


def test_the_terminal_gets_the_plan_an_estimate_the_result_and_the_next_command(swept):
    user, first, _, _ = swept
    for words in ("Read 480 rows", "Clipped ways", "up to 3 trials", "Estimate", "3 of 3 done"):
        assert words in first.stderr
    assert first.stdout.strip().startswith("Use back version 1")
    assert "Winner: trial" in first.stdout
    assert "against the frozen baseline's" in first.stdout
    assert first.stdout.splitlines()[-1] == f"Next: backmodel serve --home {user.home}"


def test_raising_trials_extends_the_sweep(swept):
    user, _, first_trials, result = swept
    assert [trial["trial"] for trial in result["trials"]] == list(range(7))
    assert first_trials.items() <= user.ledger().trials.items()
    assert len({trial["params"]["gamma"] for trial in result["trials"]}) == 7


def test_every_trial_is_scored_on_the_same_episodes(swept):
    """Before training the trials are one model, so only other episodes could give another score."""
    trials = swept[0].ledger().trials.values()
    assert len({trial.params["ways"] for trial in trials}) > 1
    assert len({trial.validations[0].score for trial in trials}) == 1


def test_mlflow_has_the_whole_record(swept):
    user, _, _, result = swept
    user.assert_mlflow_is_complete()
    client = user.registry.client
    [won] = user.runs("tags.winner = 'true'")
    assert float(won.data.params["lambda"]) == result["winner"]["params"]["lambda"]
    assert won.data.params["data_fingerprint"] == user.ledger().sweep.fingerprint
    assert {"seconds", "texts_seen", "val_accuracy_0_shot"} <= won.data.metrics.keys()
    assert len(client.get_metric_history(won.info.run_id, "loss")) >= 10
    parent = client.get_run(result["mlflow_run_id"])
    assert parent.data.metrics["test_gain"] == result["test"]["gain"]["mean"]
    assert "gamma" not in parent.data.params
    assert "report.html" in [file.path for file in client.list_artifacts(parent.info.run_id)]


def test_weak_trials_are_pruned(swept):
    pruned = swept[0].runs("tags.pruned = 'true'")
    steps = [swept[0].ledger().trials[int(run.data.tags["trial"])].step for run in pruned]
    assert steps
    assert max(steps) < 20


def test_the_registered_winner_reproduces_its_validation_score(swept, files, plan):
    user, _, _, result = swept
    version = user.registry.resolve(f"models:/back/{result['model']['version']}")
    model, corpus = checkpoint.load(user.registry.fetch(version)), load_corpus(files)
    metrics = evaluate(
        like_base(model),  # Trials are validated before they are calibrated.
        Dataset.build(corpus, model.tokenizer),
        split_classes(corpus).val,
        plan.objective.spec,
    )
    assert metrics.score == result["winner"]["score"] == float(version.tags["validation_score"])


def test_only_the_finalists_models_are_left_on_disk(swept):
    folder = swept[0].home / "sweeps/run"
    kept = list(folder.glob("checkpoints/*/*"))
    assert len(kept) <= 4
    assert all(path.name.startswith("model-") for path in kept)
    assert len(list(folder.glob("winner/*"))) == 1
    assert not (folder / "tune").exists()


def test_the_same_command_again_changes_nothing(swept, files):
    user, _, _, result = swept
    assert user.result("--data", files[1], "--trials", 7) == result


def test_a_refit_says_which_model_the_figures_describe(swept, files):
    done = swept[0].sweep("--data", files[1], "--trials", 7, "--refit", "--name", "all classes")
    assert "Every figure here describes version 1" in done.stdout
    assert "all classes version 2 is the champion" in done.stdout
    assert "Next: backmodel serve --model 'models:/all classes@champion'" in done.stdout


def test_other_data_is_refused(swept):
    done = swept[0].sweep("--trials", 8)
    assert done.returncode == 1
    assert "data was 480 rows" in done.stderr
    assert "now 240 rows" in done.stderr


@needs_chromium
def test_the_report_draws_every_plot_offline_and_keeps_text_as_text(swept, tmp_path):
    out = tmp_path / "report.html"
    assert backmodel("report", "--home", swept[0].home, "--out", out).returncode == 0

    def look(page):
        titles = page.locator("#plots section:has(.main-svg) h2").all_inner_texts()
        return titles, page.locator("#leaderboard tr").count(), page.inner_text("#confusions")

    titles, rows, confusions = browse(out, look)
    assert titles == [
        "γ × λ",
        "ways × shots",
        "Learning curves",
        "Accuracy against cost",
    ]
    assert rows == 1 + 7
    assert MARKUP in confusions


def test_a_relatedness_network_is_swept_and_registered(user):
    result = user.result("--set", "method=relatedness-1", "--trials", 2)
    assert result["champion"]
    assert list(result["test"]["accuracies"]) == ["0_shot"]
    assert Classifier.load(home=user.home).modes == {"zero-shot"}
