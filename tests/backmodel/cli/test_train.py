import json

import pytest

from tests.sweeps.user import backmodel


@pytest.fixture
def train(tiny_settings, tmp_path):
    def train(data, *flags, **changes):
        settings = [f"--set={key}={value}" for key, value in (tiny_settings | changes).items()]
        done = backmodel("train", "--data", data, "--out", tmp_path / "model", *settings, *flags)
        assert done.returncode == 0, done.stderr
        return done

    return train


def test_two_labels_are_enough_and_it_admits_when_training_did_nothing(train, rows_file, tmp_path):
    (tmp_path / "two.csv").write_text("\n".join(rows_file.read_text().splitlines()[:41]))
    done = train(tmp_path / "two.csv", steps=0)
    assert "old labels only" in done.stderr
    assert "Against logistic regression" in done.stdout
    assert "Against TF-IDF" in done.stdout
    assert "too few to decide by" in done.stderr
    assert "Training did not beat base" in done.stdout


def test_the_test_figure_is_that_of_the_saved_model_on_the_holdout(train, rows_file, tmp_path):
    header, *rows = dict.fromkeys(rows_file.read_text().splitlines())
    known, later = tmp_path / "known.csv", tmp_path / "later.csv"
    known.write_text("\n".join([header, *rows[::2]]))
    later.write_text("\n".join([header, *rows[1::2]]))
    test = json.loads(train(known, "--holdout", later, "--json").stdout)["test"]
    flags = ["--ways=all", "--examples", known, "--data", later, "--model", tmp_path / "model"]
    again = json.loads(backmodel("evaluate", *flags, "--json").stdout)
    assert (test["rows"], test["score"]) == (again["rows"], again["accuracy"])
    assert test["macro_f1"] == pytest.approx(again["macro_f1"])
    assert test["gain"]["mean"] == pytest.approx(test["score"] - test["baseline"]["score"])
