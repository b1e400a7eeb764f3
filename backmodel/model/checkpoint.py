"""A model as a folder: `backmodel.json`, `weights.safetensors` and `tokenizer.json`.

The folder is complete in itself, holds no pickle, and loads with no network.
"""

import errno
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tokenizers
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from backmodel.atomic import replacing
from backmodel.config import CHECKPOINT_FILES, Settings
from backmodel.engine.calibration import Calibration
from backmodel.engine.tokenization import Tokenizer
from backmodel.errors import CheckpointError
from backmodel.model.devices import seeded
from backmodel.model.methods import build_network
from backmodel.model.model import Model, TrainingRecord
from backmodel.nn.encoders.embedding import build_embedder

FORMAT = 4
MANIFEST, WEIGHTS, TOKENIZER = CHECKPOINT_FILES
TRAINED_TEXTS = "trained_texts"


def check_destination(folder: str | Path) -> Path:
    """Refuse a place where saving would destroy anything but an older checkpoint."""
    folder = Path(folder).expanduser().resolve()
    ours = {MANIFEST, WEIGHTS, TOKENIZER}
    if folder.exists():
        present = {path.name for path in folder.iterdir()} if folder.is_dir() else None
        if present not in (set(), ours):
            raise CheckpointError(f"{folder} exists and is not only a model. Name a new folder.")
    return folder


def save(model: Model, folder: str | Path) -> None:
    """Write the folder whole or not at all, in place of any checkpoint that is there.

    A full disk or quota raises OSError with ENOSPC, since it may pass and the caller try again.
    """
    folder = check_destination(folder)
    manifest = {
        "format": FORMAT,
        "settings": model.settings.as_dict(),
        "entities": model.network.entities,
        "embedder": model.network.embedder.blueprint(),
        "prompt": model.tokenizer.prompt,
        "calibration": asdict(model.calibration),
        "record": asdict(model.record),
    }
    weights = {name: value.cpu().contiguous() for name, value in model.network.state_dict().items()}
    if model.trained_texts is not None:
        weights[TRAINED_TEXTS] = torch.tensor(sorted(model.trained_texts), dtype=torch.int64)
    try:
        with replacing(folder) as draft:
            draft.mkdir()
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")
            (draft / TOKENIZER).write_text(model.tokenizer.backend.to_str(), "utf-8")
            save_file(weights, draft / WEIGHTS)
            (draft / WEIGHTS).chmod((draft / MANIFEST).stat().st_mode)  # it is made private
    except (OSError, SafetensorError) as error:
        if (code := _errno(error)) in (errno.ENOSPC, errno.EDQUOT):
            raise OSError(errno.ENOSPC, os.strerror(code), str(folder)) from error
        raise CheckpointError(f"Cannot write {folder}: {error}. Name another folder.") from error


def load(folder: str | Path) -> Model:
    """The model in a folder, on the current device."""
    folder = Path(folder).expanduser()
    try:
        if not (folder / MANIFEST).is_file():
            raise CheckpointError(
                f"{folder} is not a model: it has no {MANIFEST}. Give a folder that `backmodel "
                "train` wrote, an address such as models:/back@champion, or 'base'."
            )
        return _assemble(folder).to_best_device()
    except CheckpointError:
        raise
    except Exception as error:
        remedy = _machines_remedy(error) or "Check that backmodel's requirements are up to date."
        raise CheckpointError(
            f"Cannot load the model in {folder}: {_cause(error)}. {remedy}"
        ) from error


def _migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """A manifest of any earlier format, as today's. The other two files have not changed."""
    if manifest["format"] < 3:
        manifest["prompt"] = ""
    if manifest["format"] < 4:
        calibration = manifest["calibration"]
        calibration.update(softmax=calibration.pop("choice"), binary=calibration.pop("alone"))
        if "transformer" in manifest["embedder"]:
            manifest["embedder"] = {"readout": {}, "revision": None, **manifest["embedder"]}
    return manifest


def _assemble(folder: Path) -> Model:
    with _reading(folder / MANIFEST) as path:
        manifest = json.loads(path.read_text("utf-8-sig"))
        if manifest["format"] > FORMAT:
            raise CheckpointError(
                f"The model in {folder} has format {manifest['format']}, and this backmodel reads "
                f"up to format {FORMAT}. Upgrade backmodel."
            )
        manifest = _migrated(manifest)
        settings, prompt = Settings.of(manifest["settings"]), manifest["prompt"]
        blueprint, entities = manifest["embedder"], manifest["entities"]
        calibration = TypeAdapter(Calibration).validate_python(manifest["calibration"])
        record = TypeAdapter(TrainingRecord).validate_python(manifest["record"])
    with _reading(folder / TOKENIZER) as path:
        backend = tokenizers.Tokenizer.from_str(path.read_text("utf-8"))
    with seeded(0):  # The first weights are random, and must not draw on the caller's generator.
        network = build_network(build_embedder(blueprint), settings, entities)
    with _reading(folder / WEIGHTS) as path:
        path.open("rb").close()  # safetensors calls any file that it cannot open missing.
        weights = load_file(path)
        trained = weights.pop(TRAINED_TEXTS, None)
        network.load_state_dict(weights)
    return Model(
        network,
        Tokenizer(backend, settings.max_tokens, settings.max_windows, prompt),
        calibration,
        record,
        trained_texts=None if trained is None else frozenset(trained.tolist()),
    )


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    """A failure within the block is this file's fault, unless it is plainly the machine's."""
    try:
        yield path
    except Exception as error:  # `tokenizers` raises nothing narrower
        if isinstance(error, CheckpointError) or _machines_remedy(error):
            raise
        raise CheckpointError(
            f"The model in {path.parent} is damaged or cut off ({path.name}: {_cause(error)}). "
            "Copy the whole folder again, or train it again."
        ) from error


def _machines_remedy(error: Exception) -> str | None:
    """What to do about an error that says nothing of the model's files."""
    # On a CPU, torch raises a plain RuntimeError.
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return "There is not enough memory. Free some, or use a larger machine."
    if isinstance(error, ImportError):
        return "A library is missing or broken. Install backmodel's requirements again."
    if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
        return "Check the disk, and that this user can read the folder."
    return None


def _errno(error: OSError | SafetensorError) -> int:
    """safetensors gives the number only in its message, as in "(os error 28)"."""
    if isinstance(error, OSError):
        return error.errno or 0
    return int(found[1]) if (found := re.search(r"os error (\d+)", str(error))) else 0


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".:") or type(error).__name__
