"""`backmodel batch` on a real Ray, held to `classify`."""

import gzip
import json
import os
import re
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest

from backmodel import Classifier
from backmodel.cli import main
from backmodel.tasks.edits import Edit
from backmodel.tasks.store import TaskStore
from tests import stack
from tests.backmodel.data.samples import delimited, write
from tests.infra.stores import BUCKET, seaweedfs

TEXTS = ["my billing refund", 'the "shipping",\nlate', "", "=music café"]
GRID = [("id", "Message"), *((f"00{n}", text) for n, text in enumerate(TEXTS))]


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    with stack.ray_head(tmp_path_factory.mktemp("batch"), cpus=2) as head:
        yield head


@pytest.fixture
def classes(checkpoint, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(text.text, named(label)) for text, label in corpus.examples()[:240]]
    write(tmp_path / "examples.csv", delimited([("text", "label"), *rows]))
    return [f"--model={checkpoint}", "--examples=examples.csv", f"--home={tmp_path}/home"]


def named(label):
    return {"billing": "réclamation", "shipping": "Can\u2019t ship"}.get(label, label)


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return ended.value.code


def start(head, *arguments, **variables):
    return subprocess.Popen(
        [sys.executable, "-m", "backmodel", "batch", f"--address={head.address}", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | variables,
    )


def batch(head, *arguments, **variables):
    driver = start(head, "--workers=1", "--json", *arguments, **variables)
    out, errors = driver.communicate(timeout=600)
    assert out, errors
    return json.loads(out)


def test_csv_files_as_people_save_them_get_classifys_answers(head, classes, tmp_path):
    write(tmp_path / "clean.csv", delimited(GRID))
    saved = delimited([("Export",), *GRID, (), ("", "")], delimiter=";", lineterminator="\r\n")
    write(tmp_path / "in/a.csv", f"\ufeff{saved}")
    bad = b"7,one,field too many\n8,caf\xe9\n"
    (tmp_path / "in/b.csv.gz").write_bytes(gzip.compress(delimited(GRID).encode() + bad))
    write(tmp_path / "in/_SUCCESS", "")

    record = batch(head, "in", "--out=out", "--out-format=csv", "--top-k=2", *classes)
    assert command("classify", "clean.csv", "--out=expected.csv", "--top-k=2", *classes) == 0

    expected, (part,) = pd.read_csv("expected.csv", dtype=str), (tmp_path / "out").glob("*.csv")
    found = pd.read_csv(part, dtype=str).sort_values("id", ignore_index=True)
    expected = expected.loc[expected.index.repeat(2)].reset_index(drop=True)
    same = ["id", "Message", "predicted_label", "truncated"]
    assert found[same][:8].equals(expected[same])
    assert list(found.columns) == [*expected.columns, "error", "model", "task"]
    scores = (it.predicted_score[:8].astype(float).tolist() for it in (found, expected))
    assert next(scores) == pytest.approx(next(scores), abs=1e-5, nan_ok=True)
    assert found.predicted_label[2] == named("shipping")
    assert "not UTF-8" in found.error[8]
    assert (tmp_path / "out/_unread.txt").read_text() == "7,one,field too many\n"
    counts = {"rows": 9, "without_text": 2, "errors": 1, "unread": 1, "options": {"top_k": 2}}
    assert record.items() >= counts.items()
    assert json.loads((tmp_path / "out/_SUCCESS").read_text()) == record


def test_a_quote_left_open_in_a_later_file_fails_before_any_labelling(head, classes, tmp_path):
    write(tmp_path / "in/a.csv", delimited(GRID))
    write(tmp_path / "in/b.csv", "id,Message\n" + "1,a\n" * 300 + '2,"open\n' + "3,b\n" * 50)
    driver = start(head, "in", "--out=out", *classes)
    _, errors = driver.communicate(timeout=600)
    assert driver.returncode == 1
    assert "Error: in/b.csv, line 302: a quoted field does not end" in errors
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_wide_rows_that_outgrow_the_buffer(head, classes, tmp_path):
    table = pd.DataFrame({"id": range(5000), "text": "billing", "page": "x" * 30_000})
    table.to_csv("in.csv", index=False)
    assert batch(head, "in.csv", "--out=out", *classes)["rows"] == len(table)
    assert len(list(tmp_path.glob("out/part-*"))) == 3
    found = pd.read_parquet("out", columns=["id", "predicted_label"])
    assert found.id.tolist() == [str(n) for n in table.id]
    assert set(found.predicted_label) == {named("billing")}


@pytest.mark.slow
def test_json_lines_as_a_job_with_a_stored_task(head, checkpoint, corpus, tmp_path):
    store = TaskStore(None, tmp_path)
    settings = {"model": str(checkpoint), "top_k": 1}
    store.edit("tickets", Edit(add=corpus.examples()[:60], settings=settings), create=True)
    store.edit("tickets", Edit(remove_labels=["billing"], tags={"prod": 1}))
    lines = [json.dumps({"text": "billing", "n": 1}), "{cut off", '{"text": {"a": 1}}']
    lines += [lines[0]] * 1000 + [json.dumps({"text": "shipping", "n": 0.5, "late": [1]})]
    data = write(tmp_path / "in.jsonl", "\n".join(lines))
    job = head.job(
        *("submit", "--working-dir=.", "--", "python", "-m", "serving.batch", data, "--workers=1"),
        *(f"--out={tmp_path}/out", f"--home={tmp_path}", "--examples=task:tickets@prod"),
    )
    assert job.returncode == 0, job.stdout
    found = pd.read_parquet(tmp_path / "out")
    assert found.predicted_label.dropna().tolist() == ["billing"] * 1001 + ["shipping"]
    assert found.error[1].endswith("The line is: {cut off")
    assert "expected a string" in found.error[2]
    assert found[["n", "late"]].iloc[-1].tolist() == [0.5, "[1]"]
    model = Classifier.load(checkpoint)
    assert {*found.model, *found.task} == {f"tiny/{model.version}", "task:tickets@1"}
    assert json.loads((tmp_path / "out/_SUCCESS").read_text())["options"] == {"top_k": 1}


@pytest.mark.slow
def test_parquet_files_that_differ_on_s3(classes, tmp_path):
    first = pd.DataFrame({"text": ["billing"], "n": [1], "tags": [["a"]]})
    second = pd.DataFrame({"n": [0.5], "text": ["shipping"], "late": [True]})
    with (
        seaweedfs(tmp_path / "s3") as (s3, keys),
        stack.ray_head(tmp_path / "ray", cpus=1, **keys) as head,
    ):
        for day, table in enumerate((first, second)):
            s3.put_object(Bucket=BUCKET, Key=f"in/day={day}/a.parquet", Body=table.to_parquet())
        places = f"s3://{BUCKET}/in", f"--out=s3://{BUCKET}/out"
        assert batch(head, *places, *classes, **keys)["rows"] == 2
        names = [it["Key"] for it in s3.list_objects_v2(Bucket=BUCKET, Prefix="out/")["Contents"]]
        assert set(names) - {"out/"} == {"out/_SUCCESS", "out/part-00000.parquet"}
        s3.download_file(BUCKET, names[-1], "out.parquet")
    rows = pq.read_table("out.parquet").select(["day", "n", "tags", "late", "predicted_label"])
    assert [list(row.values()) for row in rows.sort_by("day").to_pylist()] == [
        ["0", 1, ["a"], None, named("billing")],
        ["1", 0.5, None, True, named("shipping")],
    ]


@pytest.mark.slow
def test_a_dead_worker_loses_and_repeats_no_row(head, classes, corpus, tmp_path):
    texts = [it.text for it in corpus.texts[:240]] * 150
    table = pd.DataFrame({"id": range(len(texts)), "text": texts, "at": pd.Timestamp(0, tz="UTC")})
    table.to_parquet("in.parquet")
    write(tmp_path / "out/INCOMPLETE", "An earlier job was stopped.")
    write(tmp_path / "out/part-00009.parquet", "")

    def busy_worker():
        assert driver.poll() is None, driver.communicate()
        for process in stack.descendants(head.node.service.process.pid):
            with suppress(psutil.NoSuchProcess):
                if re.match(r"ray::(MapBatches|MapWorker.*submit)", " ".join(process.cmdline())):
                    return process
        return None

    driver = start(head, "in.parquet", "--out=out", "--workers=2", "--json", *classes)
    stack.wait_until(busy_worker, 400, 0.2).kill()
    with pytest.raises(Exception, match="INCOMPLETE"):
        pd.read_parquet("out")
    out, errors = driver.communicate(timeout=600)
    assert driver.returncode == 0, errors
    assert json.loads(out)["rows"] == len(texts)
    found = pd.read_parquet("out")
    assert found[list(table.columns)].equals(table)
    assert (found.predicted_label == [*map(named, corpus.labels[:240])] * 150).all()


@pytest.mark.slow
def test_a_worker_that_reserved_a_gpu_and_finds_none_fails(head, classes, tmp_path):
    write(tmp_path / "in.csv", delimited(GRID))
    node = head.add_node(cpus=1, gpus=1, CUDA_VISIBLE_DEVICES="99")
    _, errors = start(head, "in.csv", "--out=out", *classes).communicate(timeout=600)
    stack.kill(node)
    assert "Error: This worker reserved a GPU, but torch" in errors
    assert (tmp_path / "out/INCOMPLETE").exists()


@pytest.mark.parametrize(
    ("files", "arguments", "problem"),
    [
        (["in/a.csv", "in/b.jsonl"], ["in", "--out=out"], "It has csv and jsonl"),
        (["a.xlsx"], ["a.xlsx", "--out=out"], "`backmodel classify` reads the other formats"),
        (["a.json"], ["a.json", "--out=out"], "is not JSON Lines"),
        (["in/a.csv"], ["in", "--out=in/out"], "within the input"),
        (["a.csv", "out/mine.txt"], ["a.csv", "--out=out"], "not an empty folder"),
        (["a.csv"], ["a.csv", "--out=out", "--text-column=body"], "no column 'body'"),
        ([], ["a.csv", "--out=out"], "does not exist"),
    ],
)
def test_mistakes_are_found_before_ray_starts(classes, tmp_path, capsys, files, arguments, problem):
    for name in files:
        write(tmp_path / name, "id,text\n1,a\n")
    assert command("batch", *arguments, *classes, "--address=http://unused") == 1
    assert problem in capsys.readouterr().err
