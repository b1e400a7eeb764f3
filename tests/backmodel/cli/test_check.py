import json

import pytest

from backmodel import Classifier
from tests.backmodel.data.samples import save, write


@pytest.fixture
def check(backmodel, checkpoint):
    return lambda *args: backmodel("check", *args, "--model", checkpoint)


def test_json_is_the_tasks_report(check, checkpoint, corpus, corpus_file):
    report = json.loads(check(corpus_file, "--json").out)
    assert report.pop("model")["name"] == "tiny"
    assert report == Classifier.load(checkpoint).prepare(corpus.examples()).report()


def test_a_person_sees_the_figures_and_the_wrong_label_as_text(check, corpus, tmp_path):
    rows = [(text.text, label) for text, label in corpus.examples()[:60]]
    save(tmp_path / "a.csv", [("text", "label"), *rows, ("[red]billings billinged\x1b", "refund")])
    status, out, _ = check("a.csv")
    assert status == 0
    assert all(part in out for part in ("min_score", "Recall", "accuracy", "[red]billings"))
    assert "\x1b" not in out


def test_too_few_examples_are_no_error(check, tmp_path):
    write(tmp_path / "a.csv", "text,label\nbillings,billing\nmusics,music\n")
    status, out, _ = check("a.csv")
    assert (status, out.startswith("Warning: There are too few examples")) == (0, True)


def test_a_labels_file_can_make_a_catch_all(backmodel, checkpoint, tmp_path):
    write(tmp_path / "a.csv", "text,label\nbillings,billing\nmusics,music\n")
    write(tmp_path / "a.labels.json", '{"rest": {"catch_all": true}}')
    write(tmp_path / "in.txt", "billinged billings\nสวัสดี\n")
    flags = ["classify", "in.txt", "--examples", "a.csv", "--model", checkpoint, "--json"]
    _, out, err = backmodel(*flags)
    rows = [(row["predicted_label"], row["unreadable"]) for row in json.loads(out)]
    assert rows == [("billing", False), ("rest", True)]
    assert err.startswith("Warning: The encoder knows almost none")
    write(tmp_path / "a.labels.json", '{"rest": {"catchall": true}}')
    assert "a.labels.json, in 'rest': unknown key 'catchall'" in backmodel(*flags).err


def test_inspect_suggests_clean_and_training_takes_it(
    backmodel, corpus, corpus_file, tiny_settings, tmp_path
):
    footer = "\nThis is about my billing and my taxes, and it is for the addressee alone."
    rows = [
        (f"<p>{text.text}</p><p>{footer}</p>", label, corpus.given_splits[label])
        for text, label in corpus.examples()
    ]
    save(tmp_path / "mail.csv", [("text", "label", "split"), *rows])
    assert (
        "HTML and lines that many texts share. Add --clean" in backmodel("inspect", "mail.csv").out
    )
    assert "--clean" not in backmodel("inspect", corpus_file).out

    def version(*data):
        settings = [f"--set={key}={value}" for key, value in {**tiny_settings, "steps": 2}.items()]
        return json.loads(
            backmodel("train", "--data", *data, "--out", "m", "--json", *settings).out
        )["version"]

    plain = version(corpus_file)
    assert not Classifier.load("m").cleans
    assert version("mail.csv", "--clean") == plain
    task = Classifier.load("m").prepare(corpus.examples())
    assert task.scores(["<p>my <b>taxes</b></p>"]) == pytest.approx(task.scores(["my taxes"]))
