"""From a file of texts to a file of predictions, with a classifier that only reads lengths."""

import csv
import datetime
import json
import tracemalloc

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from backmodel.data import ReadOptions
from backmodel.data.io.files import File
from backmodel.data.io.labelling import Labelling, PredictionColumns
from backmodel.data.io.unlabelled import Unlabelled
from backmodel.data.io.writing import check_destination, write_file
from backmodel.errors import DataError
from backmodel.options import Options
from backmodel.records import Prediction
from tests.backmodel.data.samples import FORMATS, pairs, save, write


def by_length(texts):
    labels = [f"{len(text.text)} long" for text in texts]
    return [Prediction(label, [label], {label: 0.75, "no": 0.25}, False) for label in labels]


def label_file(source, out, predict=by_length):
    texts = Unlabelled.open(File.at(source), ReadOptions())
    columns = PredictionColumns.of(texts.schema, Options(multi_label=True), "jsonl")
    labelling = Labelling(texts, predict, columns)
    write_file(out, labelling.schema, labelling.rows())
    return labelling


def records(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


@pytest.mark.parametrize("format", [*FORMATS, "csv.gz", "parquet.gz"])
def test_what_is_written_reads_back(tmp_path, format):
    texts = ['say "a, b"', "two\nlines\tand a tab", "café 荷物 \x1b[0m", "007"]
    source = save(tmp_path / "in.jsonl", [["text"], *([text] for text in texts)])
    label_file(source, out := tmp_path / "new" / f"out.{format}")
    assert pairs(out, label_column="predicted_label") == [(t, f"{len(t)} long") for t in texts]


def test_rows_keep_their_order_and_columns_across_batches(tmp_path):
    grid = [("id", "Text", "truncated"), *((f"{n:04}", "x" * (n % 7), "no") for n in range(1200))]
    labelling = label_file(save(tmp_path / "in.csv", grid), tmp_path / "out.jsonl")
    rows = records(tmp_path / "out.jsonl")
    assert [(row["id"], row["Text"], row["truncated"]) for row in rows] == grid[1:]
    expected = [f"{n % 7} long" if n % 7 else None for n in range(1200)]
    assert [row["predicted_label"] for row in rows] == expected
    assert (rows[1]["predicted_score"], rows[1]["truncated (2)"]) == (0.75, False)
    assert "172 rows had no text" in "".join(labelling.summary())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.txt", '\ufeffwell, no\r\n\r\n"Jaws" is back; really \r\n'),
        ("in.csv", 'Export\n\ntext\nwell, no\n"Jaws" is back; really\n'),
        ("in.csv", '# exported today\ntext\n"well, no"\n"""Jaws"" is back; really"\n'),
        ("in.csv", 'id;text\n1;well, no\n2;"""Jaws"" is back; really"\n'),
        ("in.json", json.dumps(["well, no", '"Jaws" is back; really'])),
    ],
)
def test_texts_with_no_labels(tmp_path, name, content):
    label_file(write(tmp_path / name, content), tmp_path / "out.jsonl")
    texts = [row["text"] for row in records(tmp_path / "out.jsonl")]
    assert texts == ["well, no", '"Jaws" is back; really']


def test_a_word_in_a_text_is_not_taken_for_a_header(tmp_path):
    source = write(tmp_path / "in.csv", "id;text\n1;hello, question, for you\n")
    label_file(source, tmp_path / "out.jsonl")
    assert records(tmp_path / "out.jsonl")[0]["text"] == "hello, question, for you"


def test_a_key_that_first_appears_late_is_kept(tmp_path):
    lines = ['{"text": "a", "n": 1, "mixed": 1}'] * 1500
    lines.append('{"text": "b", "n": 2.5, "mixed": "x", "late": {"k": NaN}}')
    label_file(write(tmp_path / "in.jsonl", "\n".join(lines)), tmp_path / "out.parquet")
    first, *_, last = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert (first["n"], first["mixed"], first["late"]) == (1, "1", None)
    assert (last["n"], last["mixed"], last["late"]) == (2.5, "x", '{"k": null}')


def test_parquet_keeps_its_types_and_every_format_can_take_them(tmp_path):
    table = pa.table(
        {
            "text": pa.array(["a", None]).dictionary_encode(),
            "id": pa.array([2**60 + 1, 2], pa.uint64()),
            "at": [datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC), None],
            "tags": [["x", "y"], []],
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    for format in FORMATS:
        label_file(tmp_path / "in.parquet", tmp_path / f"out.{format}")
    written = pq.read_table(tmp_path / "out.parquet", columns=table.column_names)
    assert written.equals(pq.read_table(tmp_path / "in.parquet"))
    row = [cell.value for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]]
    assert row[1:4] == [str(2**60 + 1), "2024-01-02 00:00:00+00:00", '["x", "y"]']


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"]


@pytest.mark.parametrize(("format", "separator"), [("csv", ","), ("tsv", "\t")])
def test_no_field_is_a_formula(tmp_path, format, separator):
    source = save(tmp_path / "in.json", [("text", "=name"), *((f, "-1.5") for f in FORMULAS)])
    label_file(source, out := tmp_path / f"out.{format}")
    with out.open(newline="") as file:
        header, *rows = csv.reader(file, delimiter=separator)
    assert header[1] == "'=name"
    assert [row[:2] for row in rows] == [[f"'{formula}", "-1.5"] for formula in FORMULAS]


def test_no_cell_is_a_formula(tmp_path):
    source = save(tmp_path / "in.json", [["text"], *([formula] for formula in FORMULAS)])
    label_file(source, tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(f, "s") for f in FORMULAS]


@pytest.mark.parametrize("format", FORMATS)
def test_an_interruption_leaves_the_old_file_and_nothing_else(tmp_path, format):
    def interrupted(texts):
        if texts[-1].text == "last":
            raise KeyboardInterrupt
        return by_length(texts)

    source = write(tmp_path / "in.txt", "a\n" * 600 + "last\n")
    out = write(tmp_path / f"out.{format}", "old")
    with pytest.raises(KeyboardInterrupt):
        label_file(source, out, interrupted)
    assert out.read_text() == "old"
    assert set(tmp_path.iterdir()) == {source, out}


def test_a_fault_in_the_last_row_is_found_before_any_is_classified(tmp_path):
    source = write(tmp_path / "in.csv", "id,text\n" + "1,a\n" * 2000 + "2,well, no\n")
    with pytest.raises(DataError, match="line 2002"):
        Unlabelled.open(File.at(source), ReadOptions())


def test_what_a_sheet_cannot_hold_is_refused_and_not_cut(tmp_path):
    with pytest.raises(DataError, match="cannot hold the 40,000 characters"):
        label_file(write(tmp_path / "in.txt", "x" * 40_000), tmp_path / "out.xlsx")
    with pytest.raises(DataError, match="cannot hold 2,000,000 rows"):
        check_destination("out.xlsx", 2_000_000)


def test_a_place_that_cannot_be_written(tmp_path):
    source = write(tmp_path / "in.txt", "a")
    with pytest.raises(DataError, match=r"Cannot write .*out\.csv"):
        label_file(source, source / "out.csv")


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_memory_does_not_grow_with_the_rows(tmp_path, format):
    def peak(rows):
        grid = [("id", "text"), *((n, f"text number {n} " * 10) for n in range(rows))]
        source = save(tmp_path / f"in.{format}", grid)
        tracemalloc.start()
        try:
            label_file(source, tmp_path / f"out.{format}")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(3300) < 1.3 * peak(1100)
