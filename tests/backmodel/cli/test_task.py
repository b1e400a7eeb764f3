"""`backmodel task`, and `task:NAME` as data."""

import json
from pathlib import Path

import pytest

from backmodel.records import Example, Label, Text
from backmodel.tasks.records import Address
from backmodel.tasks.store import TaskStore

TICKETS = "text,label\nmy billings,billing\nbillinger,billing\nthe shippings,shipping\n"


@pytest.fixture
def task(backmodel):
    """Run `backmodel task`, which must succeed. `t` is at revision 1."""

    def run(*args):
        status, out, err = backmodel("task", *args)
        assert status == 0, err
        return out

    Path("tickets.csv").write_text(TICKETS)
    assert "t is now at revision 1: added 3 examples" in run("import", "t", "tickets.csv")
    return run


def content(address="t"):
    found = TaskStore().read(Address.of(address))
    return sorted(found.examples, key=repr), found.labels


def test_an_import_removes_nothing_without_the_flag(task):
    Path("few.csv").write_text("text,label\nbillinger,shipping\nnot filled in,\n")
    assert "corrected 1 example" in task("import", "t", "few.csv", "--note", "From\nFriday")
    assert "is at revision 2: no change" in task("import", "t", "few.csv")
    assert len(content()[0]) == 3

    assert "task rollback t 2" in task("import", "t", "few.csv", "--replace")
    assert content() == ([Example(Text("billinger"), "shipping")], [Label("shipping")])
    task("rollback", "t", 2)
    assert content() == content("t@2")
    assert json.loads(task("list", "--json")) == [
        {
            "name": "t",
            "revision": 4,
            "labels": 2,
            "examples": 3,
            "tests": 0,
            "unlabelled": 0,
            "tags": {},
        }
    ]
    newest, _, noted, _ = task("history", "t").splitlines()
    assert "rolled back to revision 2" in newest
    assert noted.endswith(r"corrected 1 example ('From\nFriday')")
    assert json.loads(task("history", "t", "--json"))[2]["note"] == "From\nFriday"


@pytest.mark.parametrize("format", ["csv", "tsv", "csv.gz", "jsonl", "json", "parquet", "xlsx"])
def test_an_export_imports_as_the_same_task(task, format):
    texts = ["=1+1", '-5 points, "quoted"', "@you\nand me", "'tis ไทย 👍", "007", "NA", "-5"]
    examples = [Example(Text(text), "+1") for text in texts] + [Example(Text("007"), "spy")]
    examples.append(Example(Text("Ada met Bo", (0, 3), (8, 10)), "met"))
    labels = [Label("+1", "Agrees", ("yes",)), Label("new"), Label("other", catch_all=False)]
    TaskStore().put("t", examples, labels)
    task("export", "t", "--out", f"out.{format}")
    task("import", "copy", f"out.{format}")
    assert content("copy") == content()
    assert "no change" in task("import", "t", f"out.{format}", "--replace")

    task("export", "t@1", "--out", f"out.{format}")
    task("import", "copy", f"out.{format}", "--replace")
    assert content("copy") == content("t@1")


def test_a_labels_file_alone_describes_labels(task):
    Path("more.labels.json").write_text('{"billing": "Money", "login": null}')
    task("import", "t", "more.labels.json")
    assert content()[1] == [Label("billing", "Money"), Label("login"), Label("shipping")]
    assert task("export", "t").replace("\r", "") == TICKETS


def test_any_revision_is_data(backmodel, task, checkpoint):
    TaskStore().put("t", content()[0], [Label("login")])
    Path("inbox.txt").write_text("my logins\n")

    def scores(examples):
        flags = "--examples", examples, "--model", checkpoint, "--json"
        return json.loads(backmodel("classify", "inbox.txt", *flags).out)[0]["predicted_scores"]

    assert next(iter(scores("task:t"))) == "login"
    assert scores("task:t@1") == scores("tickets.csv")
    assert json.loads(backmodel("inspect", "task:t", "--json").out)["rows"] == 3
    assert backmodel("check", "task:t", "--model", checkpoint).status == 0


def test_a_filled_in_review_goes_back_into_the_task(backmodel, task, checkpoint):
    Path("inbox.txt").write_text("- my logins\nthe weathers\n")
    flags = "--examples", "task:t", "--model", checkpoint, "--out", "todo.csv"
    assert backmodel("review", "inbox.txt", *flags).status == 0
    Path("todo.csv").write_text(Path("todo.csv").read_text().replace("logins,,", "logins,login,"))
    assert "added 1 example" in task("import", "t", "todo.csv")
    assert Example(Text("- my logins"), "login") in content()[0]


def test_another_store(backmodel, task):
    other = "--tasks-uri", "sqlite:///other.db"
    task("import", "elsewhere", "tickets.csv", *other)
    assert "elsewhere" not in task("list")
    assert backmodel("inspect", "task:elsewhere", *other).status == 0


def test_erasing_and_deleting(backmodel, task):
    assert "add --containing" in backmodel("task", "erase", "t", "billing").err
    assert "erased 2 texts" in task("erase", "t", "billing", "--containing")
    assert "billing" not in task("export", "t@1")
    assert "its 2 revisions" in task("delete", "t")
    assert "no tasks" in task("list")


def test_erasing_says_where_the_words_still_are(backmodel, task):
    task("import", "Rückfragen", "tickets.csv", "--note", "For acct_555")
    status, out, err = backmodel("task", "erase", "t", "billing", "--containing", "--json")
    assert json.loads(out)["still_in"] == {"labels": ["billing"], "tasks": ["Rückfragen"]}
    assert (status, "1 label: 'billing'" in err, "task: Rückfragen" in err) == (0, True, True)

    status, _, err = backmodel("task", "erase", "t", "555", "--containing")
    assert (status, "task: Rückfragen" in err) == (1, True)
    assert "erased words in 1 place" in task("erase", "Rückfragen", "555", "--containing")
    assert "acct_[erased]" in task("history", "Rückfragen")


@pytest.mark.parametrize(
    ("args", "problem"),
    [
        (("task", "export", "nope"), "has no task 'nope'"),
        (("task", "rollback", "t", 9), "no revision 9"),
        (("task", "import", "a b", "tickets.csv"), "cannot name a task"),
        (("task", "erase", "t", " ", "--containing"), "would match everything"),
        (("inspect", "task:t@2"), "no revision 2"),
    ],
)
def test_mistakes_get_one_line(backmodel, task, args, problem):
    status, _, err = backmodel(*args)
    assert (status, err.count("\n")) == (1, 1)
    assert problem in err
