"""What `batch` reads and writes, without Ray."""

import gzip
import json
from collections import Counter

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backmodel.data import ReadOptions
from backmodel.data.io.files import File
from backmodel.data.io.unlabelled import Unlabelled
from backmodel.data.io.writing import arrow_table
from backmodel.errors import DataError
from serving.batch import output, reading
from tests.backmodel.data.io.test_formats import GRIDS_AS_SAVED, TEXTS_AS_SAVED
from tests.backmodel.data.samples import delimited, save, write

USUAL = ReadOptions()


def as_batch(path, options=USUAL):
    """The schema, the rows with their problems, and the lines that were set aside."""
    source = reading.Input.find(str(path), options)
    whole = source.joined([reading.survey(file, options) for file in source.files])
    batches = [batch for file in source.files for batch in reading.batches(file, options)]
    rows = [row for batch in batches for row in batch.rows]
    unread = [line for batch in batches for line in batch.unread]
    assert len(rows) + len(unread) == whole.rows
    return whole.schema, rows, unread


def as_classify(path, options=USUAL):
    texts = Unlabelled.open(File.at(path), options)
    return texts.schema, [(cells, None) for batch in texts.batches(9) for cells, _ in batch], []


@pytest.mark.parametrize(
    "content",
    [
        *(delimited(grid, delimiter=it) for grid in GRIDS_AS_SAVED.values() for it in ",;\t"),
        'id, text\n1, "a, b"\n',
        "id,text,note\n1,too few\n2,spare separators,,,\n",
        'text\n"Jaws" is back, again\nb\n',
        "text,\n" + "a,\n" * 60 + "b,a late cell with no name\n",
        delimited() * 2,
    ],
)
def test_csv_is_read_as_classify_reads_it(tmp_path, content):
    path = write(tmp_path / "a.csv", content)
    assert as_batch(path) == as_classify(path)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.jsonl", "a.parquet"])
def test_every_format_is_read_as_classify_reads_it(tmp_path, name):
    path = save(tmp_path / name)
    assert as_batch(path) == as_classify(path)
    for form in TEXTS_AS_SAVED.values() if name in ("a.csv", "a.jsonl") else ():
        write(path, form(save(path).read_text("utf-8")))
        assert as_batch(path) == as_classify(path)


def test_another_encoding_and_no_header(tmp_path):
    path = write(tmp_path / "a.csv", "café;1\nthé;2\n", "utf-16")
    options = ReadOptions(encoding="utf-16", header=False)
    assert as_batch(path, options) == as_classify(path, options)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(body=st.text("aé ,\"'=\n", max_size=30))
def test_batch_agrees_with_classify_or_shows_the_fault_that_stops_it(tmp_path_factory, body):
    path = write(tmp_path_factory.getbasetemp() / "any.csv", f"id,text\n{body}")
    try:
        found = as_batch(path)
    except DataError:
        found = None
    if found and not found[2]:
        assert found == as_classify(path)
    else:
        with pytest.raises(DataError):
            as_classify(path)


def test_a_bad_line_spoils_no_other(tmp_path):
    lines = [b"1,a,b,c\n", b'2,"Jaws" is back,\n', b"caf\xe9\n", b"4,fine,\n", b'5,"cut off']
    (path := tmp_path / "a.csv").write_bytes(b"id,text,note\n" + b"".join(lines))
    _, rows, unread = as_batch(path)
    assert rows == [
        ({"id": "caf\ufffd"}, "It is not UTF-8. Give --encoding."),
        ({"id": "4", "text": "fine", "note": ""}, None),
    ]
    assert unread == [lines[n].decode() for n in (0, 1, 4)]


@pytest.mark.parametrize("later", ["plain", '"with, quotes"'])
def test_a_quote_that_takes_in_other_rows_fails(tmp_path, later):
    path = write(
        tmp_path / "a.csv", "id,text\n" + "1,a\n" * 300 + '2,"open\n' + f"3,{later}\n" * 50
    )
    with pytest.raises(DataError, match="line 302: a quoted field does not end"):
        as_batch(path)


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_a_folder_as_spark_writes_it(tmp_path, format):
    for folder in ("day=1/queue=r%C3%A9clamation", "day=2/queue=__HIVE_DEFAULT_PARTITION__"):
        write(tmp_path / folder / f"part-0.{format}", "")
        save(tmp_path / folder / f"part-1.{format}", [("text",), ("a",)])
    if format != "parquet":
        (tmp_path / f"a.{format}.gz").write_bytes(gzip.compress(b""))
    schema, rows, _ = as_batch(tmp_path)
    assert arrow_table(schema, [cells for cells, _ in rows]).to_pylist() == [
        {"text": "a", "day": "1", "queue": "réclamation"},
        {"text": "a", "day": "2", "queue": None},
    ]


def test_a_parquet_field_that_one_file_requires_and_another_lacks(tmp_path):
    required = pa.field("n", pa.int64(), nullable=False)
    first = pa.schema([("text", pa.string()), required, ("more", pa.list_(pa.struct([required])))])
    rows = [{"text": "a", "n": 1, "more": [{"n": 1}]}, {"text": "b", "more": [{"m": 2}]}]
    pq.write_table(pa.Table.from_pylist(rows[:1], first), tmp_path / "1.parquet")
    pq.write_table(pa.Table.from_pylist(rows[1:]), tmp_path / "2.parquet")
    schema, read, _ = as_batch(tmp_path)
    pq.write_table(arrow_table(schema, [cells for cells, _ in read]), tmp_path / "out")
    second = pq.read_table(tmp_path / "out").to_pylist()[1]
    assert second == {"text": "b", "n": None, "more": [{"n": None, "m": 2}]}


def test_a_column_of_json_gets_one_type_from_all_files(tmp_path):
    write(tmp_path / "1.json", json.dumps({"text": "a", "n": None, "id": 1}))
    write(tmp_path / "2.json", json.dumps({"text": "b", "n": 2, "id": "x"}))
    assert as_batch(tmp_path)[0].types == [pa.string(), pa.int64(), pa.string()]


@pytest.mark.parametrize("given", ["", "table", "table/day=1"])
def test_a_delta_table_is_refused(tmp_path, given):
    write(tmp_path / "table/_delta_log/0.json", "{}")
    write(tmp_path / "table/day=1/part-0.parquet", "superseded")
    with pytest.raises(DataError, match=r"Delta Lake.*Export"):
        as_batch(tmp_path / given)


def test_wide_rows_make_smaller_batches(tmp_path):
    path = write(tmp_path / "a.jsonl", f"{json.dumps({'text': 'a', 'x': ['x' * 80_000]})}\n" * 60)
    sizes = [len(batch.rows) for batch in reading.batches(File.at(path), USUAL)]
    assert (sum(sizes), len(sizes)) == (60, 3)


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_parts_are_sized_by_bytes(tmp_path, monkeypatch, format):
    monkeypatch.setattr(output, "PART_BYTES", 1000)
    texts = ["a" * 600, "b" * 600, "c", "d", "e" * 1200, "f"]
    out, schema = output.Output(File.at(tmp_path).location, format), pa.schema({"t": pa.string()})
    batches = [output.Labelled(out.encoded(schema, [{"t": t}]), [], Counter(rows=1)) for t in texts]
    assert out.finish(out.write(schema, batches))["rows"] == 6
    read = {"csv": pd.read_csv, "parquet": pd.read_parquet}.get(format)
    parts = sorted(tmp_path.glob("part-*"))
    tables = [read(part) if read else pd.read_json(part, lines=True) for part in parts]
    assert [table.t.tolist() for table in tables] == [texts[:2], texts[2:5], texts[5:]]
