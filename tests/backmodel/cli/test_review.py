import csv
import json

import pytest
from openpyxl import load_workbook

from backmodel import Classifier
from backmodel.cli.review import GROUP_ROWS
from backmodel.data import ReadOptions
from backmodel.data.label_set import read_label_set
from tests.backmodel.data.samples import save, write
from tests.backmodel.review.test_review import EXAMPLES, TEXTS


@pytest.fixture
def review(backmodel, checkpoint, tmp_path):
    save(tmp_path / "examples.csv", [("text", "label"), *EXAMPLES])
    save(tmp_path / "in.csv", [("id", "text"), *enumerate([*TEXTS, ""])])
    flags = ["--examples", "examples.csv", "--model", checkpoint]
    return lambda *args, file="in.csv": backmodel("review", file, *flags, *args)


def rows_in(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def examples_in(path):
    read = read_label_set(str(path), (), None, ReadOptions())
    return [(text.text, label) for text, label in read.examples]


def test_json_is_the_tasks_review(review, checkpoint):
    found = json.loads(review("--json", "--count", 7).out)
    assert found.pop("model")["name"] == "tiny"
    assert found == Classifier.load(checkpoint).prepare(EXAMPLES).review(TEXTS, 7)


def test_the_sheet_has_each_text_once_with_a_blank_label(review, tmp_path):
    found = json.loads(review("--json", "--count", 5, "--out", "todo.csv").out)
    rows = {row["text"]: row for row in rows_in(tmp_path / "todo.csv")}
    assert len(rows) == len(rows_in(tmp_path / "todo.csv"))
    assert {row["label"] for row in rows.values()} == {""}
    suggested = {each["text"]: each["label"] for each in found["label_next"]}
    assert {text: row["suggested"] for text, row in rows.items() if row["suggested"]} == suggested
    assert max(len(group["texts"]) for group in found["groups"]) > GROUP_ROWS + 5
    for number, group in enumerate(found["groups"], 1):
        listed = [text for text, row in rows.items() if row["group"] == str(number)]
        assert listed[:GROUP_ROWS] == group["texts"][:GROUP_ROWS]
        assert set(listed[GROUP_ROWS:]) <= suggested.keys()
        assert rows[listed[0]]["group_words"] == ", ".join(group["words"])


def test_a_filled_in_csv_file_reads_as_examples(review, tmp_path):
    review("--out", "todo.csv")
    rows = rows_in(tmp_path / "todo.csv")
    rows[0]["label"], rows[-1]["label"] = "new", "billing"
    save(tmp_path / "todo.csv", [tuple(rows[0]), *(tuple(row.values()) for row in rows)])
    expected = [(rows[0]["text"], "new"), (rows[-1]["text"], "billing")]
    assert examples_in(tmp_path / "todo.csv") == expected


def test_a_filled_in_workbook_reads_as_examples(review, tmp_path):
    review("--out", "todo.xlsx")
    book = load_workbook(tmp_path / "todo.xlsx")
    book.active["B3"] = "new"
    book.save(tmp_path / "todo.xlsx")
    assert examples_in(tmp_path / "todo.xlsx") == [(book.active["A3"].value, "new")]


def test_every_record_has_a_label_to_fill_in(review, tmp_path):
    assert review("--out", "todo.parquet").status == review("--out", "todo.json").status == 0
    assert {row["label"] for row in json.loads((tmp_path / "todo.json").read_text())} == {None}


def test_a_person_sees_the_groups_as_text_and_what_to_do_next(review, tmp_path):
    write(tmp_path / "in.txt", "".join(f"{text} \x1b\n" for text in TEXTS))
    status, out, _ = review("--out", "to do.csv", file="in.txt")
    assert status == 0
    assert all(it in out for it in ("Group 2: ", "nearest to", "task import NAME 'to do.csv'"))
    assert "\x1b" not in out


def test_no_groups_are_no_error(review):
    status, out, _ = review(file="examples.csv")
    assert (status, "No group" in out, "Chose 0 of 160 texts" in out) == (0, True, True)


@pytest.mark.parametrize("name", ["in.csv", "examples.csv"])
def test_an_input_is_never_overwritten(review, tmp_path, name):
    before = (tmp_path / name).read_bytes()
    assert "would overwrite the input" in review("--out", name).err
    assert (tmp_path / name).read_bytes() == before


def test_mistakes_name_their_flag(review, backmodel):
    assert "--count" in review("--count", 0).err
    assert "names no format" in review("--out", "todo.doc").err
    assert "--examples" in backmodel("review", "in.csv").err
