"""`backmodel task`, and `task:NAME` as data."""

import json
from pathlib import Path

import pytest

from backmodel.records import NO_LABEL, Example, Label, Text
from backmodel.tasks.records import KINDS, Address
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
    assert noted.endswith(r"corrected 1 example out of 'billing' into 'shipping' ('From\nFriday')")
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


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet", "xlsx"])
def test_each_kind_of_row_comes_back_from_its_export(task, format):
    Path("tags.jsonl").write_text(
        '{"text": "a", "labels": ["billing"]}\n{"text": "b", "labels": []}'
    )
    Path("traffic.csv").write_text("text,label\nbillinger,billing\na joke,oos\nnot filled in,\n")
    Path("inbox.txt").write_text("one\n\ntwo\na joke\n")
    task("import", "t", "tags.jsonl")
    out = task("import", "t", "traffic.csv", "--as", "tests", "--none-label", "oos")
    assert "removed 1 example; added 2 tests" in out
    out = task("import", "t", "inbox.txt", "--as", "unlabelled")
    assert "added 2 unlabelled texts; skipped 1 text" in out

    for kind in KINDS:
        task("export", "t", "--as", kind, "--out", f"{kind}.{format}")
        task("import", "again", f"{kind}.{format}", "--as", kind)
    first, again = (TaskStore().read(Address(name)) for name in ("t", "again"))
    assert Example(Text("b"), NO_LABEL) in first.examples
    assert first.tests == [(Text("billinger"), "billing"), (Text("a joke"), NO_LABEL)]
    assert [again.rows(kind) for kind in KINDS] == [first.rows(kind) for kind in KINDS]

    Path("inbox.txt").write_text("two\n")
    out = task("import", "t", "inbox.txt", "--as", "unlabelled", "--replace")
    assert "revision 5: removed 1 unlabelled text.\n" in out


def test_a_teachers_labels_do_not_become_peoples_through_a_file(task, backmodel):
    Path("guessed.csv").write_text("text,label\nbillinger,shipping\nnew,billing\n")
    assert "added 1 example from llm" in task("import", "t", "guessed.csv", "--teacher", "llm")
    _, out, err = backmodel("task", "export", "t")
    assert (out.splitlines(), "--teacher" in err) == (TICKETS.splitlines(), True)
    assert task("export", "t", "--teacher", "llm").splitlines() == ["text,label", "new,billing"]
    assert "added 3 examples" in task("import", "other", "task:t")


def test_a_precision_out_of_reach_is_said_when_it_is_set(task, backmodel, checkpoint):
    status, _, err = backmodel("task", "set", "t", f"model={checkpoint}", "precision=0.99")
    assert status == 0
    assert "answers only when it is certain" in err


def test_settings_tags_and_a_copy(task, backmodel, tmp_path):
    Path("mine").mkdir()
    task("set", "t", "precision=0.9", "top-k=2", "model=mine")
    assert task("tag", "t", "prod", "--note", "Live") == "t@prod is revision 2.\n"
    assert "unset top_k" in task("set", "t", "top_k=")
    assert "To undo it: backmodel task tag t@2 prod" in task("tag", "t@1", "prod")
    lines = [line.partition("UTC  ")[2] for line in task("history", "t").splitlines()]
    assert lines[:3] == [
        "tagged revision 1 as 'prod'",
        "unset top_k",
        "tagged revision 2 as 'prod' (Live)",
    ]
    assert task("list").splitlines()[1].endswith("t  @prod=1")

    task("copy", "t", "--to", "sqlite:///other.db")
    settings = json.loads(task("set", "t", "--json", "--tasks-uri", "sqlite:///other.db"))
    assert settings == {"model": str(tmp_path / "mine"), "precision": 0.9}
    assert "rolled back to revision 1" in task("rollback", "t", "prod")
    task("tag", "t", "prod", "--remove")
    for args, problem in [
        (("export", "t@prod"), "no tag 'prod'"),
        (("set", "t", "precision"), "KEY=VALUE"),
        (("set", "t", "model=bsae"), "no model at 'bsae'"),
        (("copy", "t"), "--to"),
    ]:
        status, _, err = backmodel("task", *args)
        assert (status, problem in err) == (1, True)


def test_the_bundled_task_comes_with_tests_and_unlabelled_texts(task):
    changes = json.loads(task("import", "e", "example", "--json"))["changes"]
    counts = [changes[it] for it in ("added", "added_tests", "added_unlabelled", "skipped")]
    assert counts == [960, 128, 169, 0]
    stored = TaskStore().read(Address("e"))
    assert {it.label for it in stored.tests} == {NO_LABEL, *(it.name for it in stored.labels)}
