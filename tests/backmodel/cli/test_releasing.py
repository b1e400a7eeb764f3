"""A stored task in the commands and in Python, and the gate before a release."""

import json
import shutil
from pathlib import Path

import pytest

from backmodel import Classifier, Task
from backmodel.data import load_corpus
from backmodel.errors import InputError
from backmodel.records import NO_LABEL, Example, Text
from backmodel.tasks.edits import Edit
from backmodel.tasks.store import TaskStore
from tests.backmodel.data.samples import save

OUTSIDE = [Example(Text(f"the weathers {n}"), NO_LABEL) for n in range(4)]


@pytest.fixture
def parts(corpus):
    """Examples, tests and unlabelled texts, of four labels."""
    groups = [[*dict.fromkeys(corpus.take(it).examples())] for it in corpus.rows_by_label.values()]
    examples, tests, rest = (
        [row for rows in groups[:4] for row in rows[part]]
        for part in (slice(4), slice(4, -2), slice(-2, None))
    )
    return examples, tests + OUTSIDE, [text for text, _ in rest]


@pytest.fixture
def store(backmodel, checkpoint, parts):
    """With `t` at revision 1, which is `prod`."""
    examples, tests, unlabelled = parts
    settings = {"model": str(checkpoint), "top_k": 2}
    edit = Edit(add=examples, add_tests=tests, add_unlabelled=unlabelled, settings=settings)
    TaskStore().edit("t", edit, create=True)
    TaskStore().edit("t", Edit(tags={"prod": 1}))
    return TaskStore()


@pytest.fixture
def gate(backmodel, store):
    def run(*more):
        args = more or ("--against", "task:t@prod")
        status, out, _ = backmodel("check", "task:t", *args, "--fail-if-worse", "--json")
        return status, json.loads(out)["against"]

    return run


def test_files_and_a_stored_task_give_pythons_report(backmodel, store, checkpoint, parts):
    examples, tests, unlabelled = parts
    for name, rows in (("a.csv", examples), ("b.csv", tests)):
        save(Path(name), [("text", "label"), *((it.text, label or "oos") for it, label in rows)])
    Path("c.txt").write_text("\n".join(it.text for it in unlabelled))
    files = ["a.csv", "--tests", "b.csv", "--unlabelled", "c.txt", "--model", checkpoint]
    assert "'oos'" in backmodel("check", *files).err

    given = [(text, label or None) for text, label in tests]
    task = Classifier.load(checkpoint).prepare(examples, tests=given, unlabelled=unlabelled)
    assert task.report()["out_of_scope"]["rows"] == len(OUTSIDE)
    for args in ([*files, "--none-label", "oos"], ["task:t@prod"]):
        assert json.loads(backmodel("check", *args, "--json").out).items() >= task.report().items()
    out = " ".join(backmodel("check", "task:t").out.split())
    assert all(it in out for it in ("t@1 on tiny", "tests.", "of the 4 tests that fit no label"))


def test_settings_are_defaults_in_python_and_for_classify(backmodel, store):
    store.edit("t", Edit(settings={"abstain": True, "abstain_threshold": 1}))
    Path("in.txt").write_text("billings\n")

    def classified(address, *flags):
        (row,) = json.loads(
            backmodel("classify", "in.txt", "--examples", address, "--json", *flags).out
        )
        return bool(row["predicted_label"]), len(row["predicted_scores"])

    def loaded(address, **options):
        (it,) = Task.load(address).classify(["billings"], **options)
        return bool(it.label), len(it.scores)

    assert classified("task:t") == loaded("task:t") == (False, 2)
    assert classified("task:t@prod") == loaded("task:t@prod") == (True, 2)
    overridden = classified("task:t", "--no-abstain", "--top-k", 3)
    assert overridden == loaded("task:t", abstain=False, top_k=3) == (True, 3)
    with pytest.raises(InputError, match="task:NAME"):
        Task.load("t")


def test_review_takes_the_tasks_own_texts(backmodel, store, parts):
    found = json.loads(backmodel("review", "--examples", "task:t", "--json", "--count", 3).out)
    assert len({it["text"] for it in found["label_next"]} & {it.text for it in parts[2]}) == 3
    store.edit("t", Edit(replace=["unlabelled"]))
    assert "--as unlabelled" in backmodel("review", "--examples", "task:t").err


def test_removing_a_label_fails_the_gate_and_says_where(backmodel, store, gate, parts):
    gone = parts[0][0].label
    store.edit("t", Edit(remove_labels=[gone]))
    status, found = gate()
    assert (status, found["task"], found["is_worse"]) == (1, {"name": "t", "revision": 1}, True)
    assert (found["labels"][0]["label"], found["changed"][0]["before"]) == (None, [gone])
    outcomes = [it["outcome"] for it in found["changed"]]
    net = outcomes.count("fixed") - outcomes.count("broken")
    assert found["gain"] == pytest.approx(net / found["rows"])

    status, out, _ = backmodel("check", "task:t", "--against", "task:t@prod")
    assert (status, "Against t@1 on tiny" in out, gone in out) == (0, True, True)


def test_swapping_names_or_making_a_test_of_an_example_is_no_loss(store, gate, parts):
    store.edit("t", Edit(settings={"use_names": False}, tags={"prod": 2}))
    first, second = parts[0][0].label, parts[0][-1].label
    store.edit("t", Edit(rename={first: "x"}))
    store.edit("t", Edit(rename={second: first}))
    status, found = gate()
    assert (status, found["gain"], found["changed"], found["labels"]) == (0, 0, [], [])
    store.edit("t", Edit(add_tests=[Example(parts[0][0].text, "x")]))
    assert gate()[1]["left_out"] == 1


def test_each_side_answers_with_its_own_settings_and_model(store, gate, checkpoint):
    other = shutil.copytree(checkpoint, "other")
    status, found = gate("--against-model", other)
    assert (status, found["model"]["name"], found["gain"]) == (0, "other", 0)
    store.edit("t", Edit(settings={"abstain": True, "abstain_threshold": 1}))
    status, found = gate()
    assert (status, found["now"]["accuracy"]) == (1, pytest.approx(len(OUTSIDE) / found["rows"]))


def test_a_gate_that_cannot_measure_does_not_pass(backmodel, store):
    accuracy = json.loads(backmodel("check", "task:t", "--json").out)["accuracy"]
    assert backmodel("check", "task:t", "--fail-under", accuracy).status == 0
    store.edit("t", Edit(add_tests=[Example(Text("zzz"), "new")], labels=[{"name": "new"}]))
    assert "is under 100.0%" in backmodel("check", "task:t", "--fail-under", 1).err
    store.edit("t", Edit(replace=["tests", "examples"]))
    for flags, problem in [
        (["--fail-under", 0.1], "too few rows"),
        (["--fail-if-worse"], "needs another side"),
        (["--against", "task:t@prod"], "no tests to compare on"),
    ]:
        status, _, err = backmodel("check", "task:t", *flags)
        assert (status, problem in err) == (1, True)


def test_a_task_with_no_model_has_base_until_there_is_a_champion(store, base):
    store.edit("new", Edit(add=[Example(Text("my bill"), "billing")]), create=True)
    assert Task.load("task:new").backbone.facts == base.backbone.facts


def test_training_reads_a_task_as_its_settings_say(store):
    mail = Example(Text("<p>my <b>bill</b></p>"), "billing")
    store.edit("mail", Edit(add=[mail], settings={"clean": True}), create=True)
    corpus = load_corpus("task:mail")
    assert (corpus.texts, corpus.is_cleaned) == ([Text("my bill")], True)
