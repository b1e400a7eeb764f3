import csv
import gzip
import json
import os
import subprocess
import sys
import tomllib
import venv
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import backmodel as library
from backmodel.cli import main
from tests.serving.server import in_process

with (Path(library.__file__).parent / "data/example.csv").open(encoding="utf-8") as file:
    ROWS = [(row["text"], row["label"]) for row in csv.DictReader(file)]
LABELS = ["duplicate_charge", "late_delivery", "lost_card"]
OWN = [[row for row in ROWS if row[1] == label] for label in LABELS]
SECRET = "Hello, this is Zbigniew Quaxley, my card 4929118273645 is gone"
EXAMPLES = [(SECRET, "lost_card"), *(row for own in OWN for row in own[:6])]
OTHERS = [text for text, label in ROWS if label not in LABELS][::17]
TESTS = [*(row for own in OWN for row in own[6:16]), *((text, "none") for text in OTHERS[:5])]
UNLABELLED = OTHERS[5:45]
TEXTS = [
    *("I was chraged twice", SECRET.upper(), "My parcel is late, and I lost my card"),
    *("Hello, this is Zbigniew Quaxley, my parcel is late", "<p>Late again 😡</p>", "wait " * 200),
]

# It runs where backmodel and its heavy libraries cannot be imported, and no socket can be made.
ALONE = """
import json, sys
sys.modules.update(dict.fromkeys(["backmodel", "torch", "transformers", "scipy", "pyarrow"]))
def refuse(event, _):
    assert not event.startswith("socket."), event
sys.addaudithook(refuse)
from support_tickets import task
found = [it.as_dict() for it in task.classify(json.load(sys.stdin))]
print(json.dumps({"labels": task.labels, "origin": task.origin, "predictions": found}))
"""


def run(*args):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, args)))
    assert ended.value.code == 0


def write(path, rows):
    pd.DataFrame(rows, columns=["text", "label"][: len(rows[0])]).to_csv(path, index=False)
    return path


def contents(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def ask(python, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        [python, "-c", ALONE],
        input=json.dumps(TEXTS),
        capture_output=True,
        text=True,
        cwd=cwd,
        env=env,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_alike(found, expected):
    assert [it["label"] for it in found] == [it["label"] for it in expected]
    for one, other in zip(found, expected, strict=True):
        assert one["scores"] == pytest.approx(other["scores"], abs=1e-5)
        assert one["min_score"] == pytest.approx(other["min_score"], abs=1e-5)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A stored task with all that one can have."""
    home = tmp_path_factory.mktemp("home")
    parts = {"examples": EXAMPLES, "tests": TESTS, "unlabelled": [[it] for it in UNLABELLED]}
    for role, rows in parts.items():
        flags = ["--as", role, "--home", home, *["--none-label", "none"] * (role == "tests")]
        run("task", "import", "tickets", write(home / f"{role}.csv", rows), *flags)
    run("task", "set", "tickets", "model=base", "precision=0.9", "clean=true", "--home", home)
    return home


@pytest.fixture(scope="module")
def project(home):
    run("package", "task:tickets", "--out", home / "support-tickets", "--home", home)
    return home / "support-tickets"


@pytest.fixture(scope="module")
def served(home):
    with in_process(home=home, model="base") as server:
        return server.post("/v1/episodic", task="tickets", texts=TEXTS).raise_for_status().json()


@pytest.fixture
def packaged(backmodel, tmp_path, monkeypatch):
    """Write a package with these arguments, and import it."""

    def make(*args):
        assert backmodel("package", *args, "--model", "base", "--out", "tickets").status == 0
        monkeypatch.syspath_prepend(tmp_path / "tickets")
        return import_module("tickets")

    yield make
    for name in [name for name in sys.modules if name.partition(".")[0] == "tickets"]:
        del sys.modules[name]


def test_it_gives_the_servers_answers_with_no_backmodel_and_no_network(project, served, base):
    found = ask(sys.executable, project)
    assert_alike(found["predictions"], served["predictions"])
    assert found["labels"] == LABELS
    assert found["origin"] == {key: served[key] for key in ("model", "task", "release")}
    assert found["origin"]["model"]["version"] == base.version


def test_it_holds_no_text_of_any_row(project):
    files = [path for path in project.rglob("*") if path.is_file()]
    held = b"".join(map(contents, files)).lower()
    texts = [*(text for text, _ in EXAMPLES + TESTS), *UNLABELLED]
    private = [*texts, "Zbigniew", "Quaxley", "4929118273645"]
    assert [text for text in private if text.lower().encode() in held] == []
    assert b"duplicate_charge" in held


def test_it_holds_no_tokens_from_which_a_text_could_be_decoded(project, base):
    ids = np.array(base.backbone.tokenizer.backend.encode(SECRET).ids[1:5])
    held = contents(project / "support_tickets/task.pickle.gz")
    assert not any(ids.astype(kind).tobytes() in held for kind in (np.int32, np.int64))


def test_a_file_with_its_tests_and_unlabelled_texts(packaged, home, base):
    flags = ["--tests", home / "tests.csv", "--none-label", "none", "--no-names", "--top-k", 2]
    task = packaged(home / "examples.csv", *flags, "--unlabelled", home / "unlabelled.csv").task
    tests = [(text, None if label == "none" else label) for text, label in TESTS]
    own = base.prepare(EXAMPLES, tests=tests, unlabelled=UNLABELLED, use_names=False)
    for options in ({}, {"multi_label": True}):
        found = task.scores(pd.Series(TEXTS), **options)
        np.testing.assert_allclose(found, own.scores(TEXTS, **options), atol=1e-5)
    assert [len(task.classify(TEXTS, top_k=it)[0].scores) for it in (None, 3)] == [2, 3]


def test_what_a_package_cannot_do_is_refused(packaged):
    tickets = packaged("--label", "billing", "--label", "shipping")
    assert tickets.task.classify(["Where is my parcel?"])[0].label == "shipping"
    for texts, options, said in [
        (TEXTS, {"explain": True}, "explain: it quotes the examples"),
        (TEXTS, {"use_names": False}, "Make one with --no-names"),
        (TEXTS, {"clean": True}, "Make a package with --clean"),
        (pd.DataFrame({"text": TEXTS}), {}, "Give the column"),
    ]:
        with pytest.raises(tickets.InputError, match=said):
            tickets.task.classify(texts, **options)


def test_a_model_that_needs_torch_is_refused(backmodel, checkpoint, rows_file, tmp_path):
    status, _, err = backmodel("package", rows_file, "--model", checkpoint, "--out", "tickets")
    assert status == 1
    assert "runs only on torch" in err
    assert not (tmp_path / "tickets").exists()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--out", "2024"], "cannot import '2024'"),
        (["--out", "class"], "cannot import 'class'"),
        (["--out", "email"], "already a module's name"),
        (["--out", "mine"], "holds something other than a package"),
        (["--out", "tickets", "--explain"], "--explain: it quotes the examples"),
        (["--out", "tickets", "--precision", "0.9"], "--precision: it is measured on"),
    ],
)
def test_nothing_is_written_after_a_mistake(backmodel, tmp_path, flags, said):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/pyproject.toml").write_text("mine")
    status, _, err = backmodel("package", "--label", "a", "--label", "b", "--model", "base", *flags)
    assert status == 1
    assert said in err
    assert [path.read_text() for path in tmp_path.rglob("pyproject.toml")] == ["mine"]


def test_writing_it_again_keeps_the_users_own_files(packaged, backmodel, tmp_path):
    backmodel("package", "--label", "old", "--model", "base", "--out", "tickets")
    (tmp_path / "tickets/README.md").write_text("mine")
    assert packaged("--label", "new", "--label", "newer").task.labels == ["new", "newer"]
    names = {path.name for path in (tmp_path / "tickets").iterdir()}
    assert names == {"README.md", "pyproject.toml", "tickets"}
    needs = tomllib.loads((tmp_path / "tickets/pyproject.toml").read_text())["project"]
    libraries = [it.partition("~=")[0] for it in needs["dependencies"]]
    assert libraries == ["numpy", "onnxruntime", "pydantic", "tokenizers"]


@pytest.mark.slow
def test_installed_alone_it_fits_250_mb(project, tmp_path):
    probe = [sys.executable, "-m", "pip", "index", "versions", "--retries", "0", "tokenizers"]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("pip reaches no package index")
    venv.create(tmp_path)
    python, pins = tmp_path / "bin/python", Path(__file__).parents[3] / "constraints.txt"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "-c", pins]
    subprocess.run([*pip, project], check=True)
    expected = ask(sys.executable, project)["predictions"]
    assert_alike(ask(python, tmp_path)["predictions"], expected)
    assert (
        sum(path.lstat().st_size for path in (tmp_path / "lib").rglob("*") if path.is_file())
        < 250 * 2**20
    )
