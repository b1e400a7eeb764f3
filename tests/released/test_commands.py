"""Every command and flag that needs no Ray is run. The others' flags must still be accepted."""

import csv
import gzip
import io
import json
import subprocess

import pytest

from backmodel import Classifier
from tests import stack
from tests.released.user import (
    ANSWERS,
    EVIDENCE_KEYS,
    EXAMPLES,
    READING,
    TEXTS,
    attempt,
    backmodel,
    backmodel_json,
    store_uri,
    write_tickets,
)

COMMANDS = "inspect train evaluate classify promote sweep report plot serve up"
SHARED = "--text-column=a --label-column=b --encoding=cp1252 --home=h --tracking-uri=u"
FLAGS = {
    "sweep": """--data=d --trials=1 --minutes=1 --config=c --set=a=1 --seeds=1 --run=r --name=n
        --no-promote --refit --storage=s --gpus-per-trial=0.5 --cpus-per-trial=1 --concurrency=1
        --wait-minutes=1 --address=127.0.0.1:1 --json""",
    "serve": """--model=m --exact --task=a=b --limit=texts=1 --min-replicas=1 --max-replicas=2
        --gpus-per-replica=0.5 --allow-anonymous --host=127.0.0.1 --port=8000 --haproxy
        --address=127.0.0.1:1 --metrics-port=9000""",
    "up": """--data=d --trials=1 --minutes=1 --config=c --set=a=1 --port=8000 --mlflow-port=5000
        --dashboard-port=8265""",
}
CONFIGS = "quick learning_rate methods table2 table3 figure2 figure3 zero_shot"
METHODS = "back frozen proto rr arr ft maml snail metanet relatedness-1 relatedness-2 relatedness-3"
SETTINGS = {
    "tuned": {
        **{"gamma": 0.5, "lambda": 0.5, "ways": 3, "shots": 2, "learning_rate": 0.01},
        **{"validate_every": 2, "patience": 1, "averaging": 0.5, "tuned_layers": 1},
        **{"max_tokens": 16, "max_windows": 2, "bi_attention": False, "instance_attention": False},
        **{"whitening": False, "mixed_precision": False, "method": "back", "seed": 3},
    },
    "paper": {"hidden": 4, "shared_matching": False, "word_similarity": "cosine"},
}


@pytest.fixture
def inbox(folder):
    """`classify`, on the saved texts. examples.csv has the saved examples."""
    for name, rows in [
        ("inbox.csv", [("id", "text"), *enumerate(TEXTS)]),
        ("examples.csv", [("text", "label"), *(example.values() for example in EXAMPLES)]),
    ]:
        with (folder / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return "classify", "inbox.csv", "--home", "home"


def test_the_console_script_lists_every_command():
    page = subprocess.check_output([stack.BIN / "backmodel", "--help"], text=True)
    assert set(page.split()) >= set(COMMANDS.split())


@pytest.mark.parametrize("command", FLAGS)
def test_a_costly_command_accepts_its_flags(command):
    """Flags are parsed before --help ends the command."""
    assert command in backmodel(command, *FLAGS[command].split(), *SHARED.split(), "--help")
    assert attempt(command, "--no-such-flag", "--help").returncode == 2


@pytest.mark.parametrize(
    "choice",
    [
        *(f"sweep --config {config}" for config in CONFIGS.split()),
        *(f"train --out model --set method={method}" for method in METHODS.split()),
    ],
)
def test_a_shipped_config_or_a_method_is_known(folder, choice):
    """Names are checked before the data is read, so the missing file is the first fault."""
    command = ["--data", "missing.csv", "--home", "home"]
    assert "missing.csv" in attempt(*choice.split(), *command).stderr
    assert "missing.csv" not in attempt(*f"{choice}-unknown".split(), *command).stderr


def test_inspect(tickets):
    facts = backmodel_json("inspect", tickets, *READING, "--home", "home")
    assert facts.keys() >= {"partitions", "entities", "descriptions", "fingerprint", "warnings"}
    assert (facts["rows"], facts["classes"]["billing"], len(facts["columns"])) == (480, 20, 1)
    assert "billing" in facts["splits"]["test"]
    assert "billing" in backmodel("inspect", "topics.csv")
    assert backmodel_json("inspect", "example")["rows"] == 960


@pytest.mark.parametrize("preset", SETTINGS)
def test_train_takes_every_setting(folder, tickets, preset):
    # Calibration takes most of the time, and it grows with the classes and their rows.
    tickets.write_bytes(b"\n".join(tickets.read_bytes().splitlines()[:161:3]))
    settings = {"encoder": "vectors.txt", "steps": 2, **SETTINGS[preset]}
    flags = [f"--set={name}={str(value).lower()}" for name, value in settings.items()]
    backmodel("train", "--data", tickets, *READING, "--out", "model/", "--preset", preset, *flags)
    files = {path.name for path in (folder / "model").iterdir()}
    assert files >= {"backmodel.json", "weights.safetensors", "tokenizer.json"}
    manifest = json.loads((folder / "model/backmodel.json").read_text("utf-8"))
    assert manifest["format"] >= 1
    assert manifest["settings"].items() >= {"preset": preset, **settings}.items()
    (prediction,) = Classifier.load("model").classify(TEXTS[:1], EXAMPLES)
    assert prediction.scores.keys() == {"billing", "shipping", "refund"}


@pytest.mark.parametrize(
    "flags", ["--ways 5 --shots 1 --no-names", "--ways 3 --shots 0 --split val"]
)
def test_evaluate_on_episodes(tickets, flags):
    command = ["evaluate", "--data", tickets, *READING, "--model", "models:/back/1"]
    figures = backmodel_json(*command, *flags.split(), "--episodes", 20, "--home", "home")
    assert 0.5 < figures["accuracy"] <= 1
    assert 0 < figures["ci95"] < 0.2


def test_evaluate_on_the_whole_label_set(folder):
    command = ["evaluate", "--ways", "all", "--tracking-uri", store_uri(folder)]
    figures = backmodel_json(*command, "--data", "topics.csv", "--shots", 5)
    assert 0.5 < figures["accuracy"] <= 1
    assert figures["labels"]["billing"].keys() >= {"precision", "recall"}
    assert figures.keys() >= {"macro_f1", "confusions", "coverage", "seen", "unseen"}

    rows = [f"{it['text']},{it['label']},train" for it in EXAMPLES]
    (folder / "examples.csv").write_text("\n".join(["text,label,partition", *rows]))
    rows += [f"{TEXTS[0]},billing,test", f"{TEXTS[1]},shipping,test", "refunds,refund,val"]
    (folder / "parts.csv").write_text("\n".join(["text,label,partition", *rows]))
    flags = ["--data", "parts.csv", "--examples", "examples.csv", "--partition", "test"]
    figures = backmodel_json(*command, *flags)
    assert (figures["rows"], figures["accuracy"]) == (2, 1)


@pytest.mark.parametrize(
    ("flags", "answer"),
    [
        ("--exact", "examples"),
        ("--no-names --model models:/back/2", "examples without names"),
        ("--multi-label", "multi_label"),
        ("--abstain", "abstain"),
    ],
)
def test_classify_gives_the_saved_labels(inbox, flags, answer):
    rows = backmodel_json(*inbox, "--examples", "examples.csv", *flags.split())
    for row, saved in list(zip(rows, ANSWERS[answer]["predictions"], strict=True))[:2]:  # plain
        assert (row["predicted_label"], row["truncated"]) == (saved["label"], False)
        assert row["predicted_scores"].keys() == saved["scores"].keys()
        assert row["predicted_score"] == pytest.approx(max(row["predicted_scores"].values()))


def test_classify_prints_csv_with_the_inputs_columns_first(inbox):
    printed = backmodel(*inbox, "--label", "billing", "--label", "shipping", "--top-k", 1)
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert list(rows[0])[:2] == ["id", "text"]
    assert rows[0].keys() >= {"predicted_score", "predicted_scores", "truncated"}
    assert [row["text"] for row in rows] == TEXTS
    assert [row["predicted_label"] for row in rows[:2]] == ["billing", "shipping"]


def test_classify_takes_thresholds_and_explains(folder, inbox):
    (folder / "labels.json").write_text('{"money": "billings", "17": ["post", "shippings"]}')
    command = [*inbox, "--label-file", "labels.json"]
    row = backmodel_json(*command, "--multi-label", "--threshold", 0, "--explain")[0]
    assert row["predicted_labels"] == ["money", "post"]
    assert row["evidence"][0].keys() >= EVIDENCE_KEYS
    rows = backmodel_json(*command, "--abstain", "--abstain-threshold", 1)
    assert not any(row["predicted_label"] for row in rows)


def test_classify_reads_other_columns_and_encodings(folder):
    write_tickets(folder / "new.csv", [(text, "", "") for text in TEXTS[:2]])
    old = write_tickets(folder / "old.csv", [(it["text"], it["label"], "") for it in EXAMPLES])
    old.write_text(old.read_text("cp1252"), "utf-16")
    flags = ["--examples", old, "--examples-encoding", "utf-16", *READING]
    rows = backmodel_json("classify", "new.csv", *flags, "--tracking-uri", store_uri(folder))
    assert [row["predicted_label"] for row in rows] == ["billing", "shipping"]


@pytest.mark.parametrize(
    ("flags", "given"), [([], "my billings\n"), (["--format", "jsonl"], '{"text": "my billings"}')]
)
def test_classify_reads_standard_input(folder, monkeypatch, flags, given):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(given.encode())))
    labels = ["--label", "billing", "--label", "shipping"]
    (row,) = backmodel_json("classify", "-", *labels, *flags, "--home", "home")
    assert (row["text"], row["predicted_label"]) == ("my billings", "billing")


def test_classify_writes_every_format_and_inspect_reads_it(folder, inbox):
    prints = set()
    for ending in ("csv", "tsv", "jsonl", "json", "parquet", "xlsx", "csv.gz"):
        backmodel(*inbox, "--examples", "examples.csv", "--out", f"out.{ending}")
        facts = backmodel_json("inspect", f"out.{ending}", "--label-column", "predicted_label")
        assert facts["classes"].keys() >= {"billing", "shipping"}
        assert sum(facts["classes"].values()) == len(TEXTS)
        prints.add(facts["fingerprint"])
    assert len(prints) == 1
    assert b"predicted_label" in gzip.decompress((folder / "out.csv.gz").read_bytes())


def test_plot(folder, tickets):
    models = ["--model", "models:/back/1", "--model", "models:/back/2"]
    flags = ["--split", "val", "--seed", 1, "--out", "maps.html", "--home", "home"]
    backmodel("plot", "--data", tickets, *READING, *models, *flags)
    page = (folder / "maps.html").read_text("utf-8")
    assert "models:/back/1" in page
    assert "models:/back/2" in page
