import errno
import json
import shutil
from unittest.mock import Mock

import pytest
import torch
from safetensors import SafetensorError

from backmodel import Classifier
from backmodel.errors import CheckpointError
from backmodel.model import checkpoint as checkpoints

REQUEST = {"texts": ["my billinger"], "examples": [("billings", "a"), ("the shipping", "b")]}


@pytest.mark.parametrize("preset", ["tuned", "paper"])
def test_saving_and_loading_changes_nothing(train_tiny, tmp_path, preset):
    model = train_tiny({"preset": preset, "hidden": 4, "steps": 2})
    checkpoints.save(model, tmp_path / "model")
    loaded = checkpoints.load(tmp_path / "model")
    for field in ("version", "settings", "record", "calibration"):
        assert getattr(loaded, field) == getattr(model, field)
    assert Classifier(loaded).classify(**REQUEST) == Classifier(model).classify(**REQUEST)
    assert {path.suffix for path in (tmp_path / "model").iterdir()} == {".json", ".safetensors"}


@pytest.mark.parametrize(
    ("fault", "is_full"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), True),
        (OSError(errno.EDQUOT, "Disk quota exceeded"), True),
        (SafetensorError("Error while serializing: I/O error: No space (os error 28)"), True),
        (SafetensorError("Error while serializing: I/O error: Too large (os error 27)"), False),
    ],
)
def test_a_failed_save_leaves_the_old_model(
    checkpoint, other_checkpoint, tmp_path, monkeypatch, fault, is_full
):
    folder = shutil.copytree(checkpoint, tmp_path / "model")
    other = checkpoints.load(other_checkpoint)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "save_file", Mock(side_effect=fault))
        with pytest.raises(OSError if is_full else CheckpointError, match=str(folder)) as raised:
            checkpoints.save(other, folder)
    assert not is_full or raised.value.errno == errno.ENOSPC
    assert list(tmp_path.iterdir()) == [folder]
    assert checkpoints.load(folder).version == checkpoints.load(checkpoint).version
    checkpoints.save(other, folder)
    assert checkpoints.load(folder).version == other.version


def test_it_never_replaces_a_folder_of_other_files(checkpoint, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(CheckpointError, match="Name a new folder"):
        checkpoints.save(checkpoints.load(checkpoint), tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", [checkpoints.MANIFEST, checkpoints.WEIGHTS, checkpoints.TOKENIZER])
def test_a_cut_off_file_is_named_as_damage(checkpoint, tmp_path, name):
    path = shutil.copytree(checkpoint, tmp_path / "model") / name
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(CheckpointError, match=f"damaged or cut off .{name}"):
        checkpoints.load(path.parent)


@pytest.mark.parametrize(
    ("step", "fault", "remedy"),
    [
        ("build_embedder", ImportError("No module named 'transformers'"), "library is missing"),
        ("build_embedder", ValueError("Unrecognized model identifier"), "up to date"),
        ("build_embedder", lambda _: torch.empty(2**60, dtype=torch.uint8), "not enough memory"),
        ("load_file", MemoryError(), "not enough memory"),
        ("load_file", PermissionError(errno.EACCES, "Permission denied"), "can read the folder"),
    ],
)
def test_a_fault_of_the_machine_is_not_named_as_damage(
    checkpoint, monkeypatch, step, fault, remedy
):
    monkeypatch.setattr(checkpoints, step, Mock(side_effect=fault))
    with pytest.raises(CheckpointError, match=remedy) as raised:
        checkpoints.load(checkpoint)
    assert "train it again" not in str(raised.value)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / checkpoints.MANIFEST).write_text(json.dumps({"format": checkpoints.FORMAT + 1}))
    with pytest.raises(CheckpointError, match="Upgrade backmodel"):
        checkpoints.load(tmp_path)
