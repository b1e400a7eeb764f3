"""What the tests share: the saved results, and the `backmodel` command."""

import io
import json
import subprocess
import tarfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from backmodel.cli import main

HERE = Path(__file__).parent
SAVED = json.loads((HERE / "saved-0.1.0.json").read_text("utf-8"))
ANSWERS = SAVED["answers"]
TEXTS, EXAMPLES = (ANSWERS["examples"]["request"][key] for key in ("texts", "examples"))
PREDICTION_KEYS = {"label", "labels", "scores", "truncated"}
EVIDENCE_KEYS = {"text", "label", "weight", "words", "query_words", "attention"}
# The flags that read a file from `write_tickets`.
READING = (
    *("--text-column", "betreff", "--text-column", "inhalt"),
    *("--label-column", "catégorie", "--encoding", "cp1252"),
)


def unpack(folder, release="0.1.0"):
    """Fill `folder` with the saved `home` and the files that its sweeps were given."""
    with tarfile.open(HERE / f"home-{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def store_uri(folder):
    return f"sqlite:///{folder}/home/mlflow.db"


def write_tickets(path, rows):
    """Save (text, label, split) rows in a form that cannot be read without `READING`."""
    lines = ["betreff,inhalt,catégorie,split"]
    lines += [f"{text.replace(' ', ',', 1)},{label},{split}" for text, label, split in rows]
    path.write_text("\n".join(lines), "cp1252")
    return path


def attempt(*arguments):
    """Run the console script's function in this process, which saves importing everything again."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    printed = (stream.buffer.getvalue().decode() for stream in (out, err))
    return subprocess.CompletedProcess(arguments, ended.value.code, *printed)


def backmodel(*arguments):
    """The standard output of a command, which must succeed."""
    done = attempt(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def backmodel_json(*arguments):
    return json.loads(backmodel(*arguments, "--json"))


def assert_holds(found, saved):
    """`found` has all that is in `saved`. Its objects may have more keys."""
    if isinstance(saved, dict):
        assert found.keys() >= saved.keys()
        for key, value in saved.items():
            assert_holds(found[key], value)
    elif isinstance(saved, list):
        for ours, theirs in zip(found, saved, strict=True):
            assert_holds(ours, theirs)
    else:
        assert found == saved, (found, saved)


def assert_predictions(found, saved):
    """Predictions, as dicts, have the saved form, and the saved label wherever that was sure."""
    assert any(map(_is_sure, saved))
    for ours, theirs in zip(found, saved, strict=True):
        assert ours.keys() >= PREDICTION_KEYS
        assert len(ours["scores"]) == len(theirs["scores"])
        assert list(ours["scores"].values()) == sorted(ours["scores"].values(), reverse=True)
        assert ours["truncated"] == theirs["truncated"]
        assert not _is_sure(theirs) or ours["label"] == theirs["label"]


def _is_sure(prediction):
    return prediction["scores"][prediction["label"]] > 0.97
