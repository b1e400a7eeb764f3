"""A compiled backbone as a folder of plain files."""

from pathlib import Path

import numpy as np
import tokenizers
from pydantic import BaseModel

from backmodel.engine.backbone import Backbone, Facts
from backmodel.engine.encoder import OnnxEncoder
from backmodel.engine.tokenization import Tokenizer


class _Manifest(BaseModel):
    facts: Facts
    tokenizer: tuple[int, int, str]
    encoder: tuple[str, str]


def save(backbone: Backbone, folder: Path) -> None:
    tokenizer, encoder = backbone.tokenizer, backbone.encoder
    assert isinstance(encoder, OnnxEncoder)
    manifest = _Manifest(
        facts=backbone.facts,
        tokenizer=(tokenizer.max_tokens, tokenizer.max_windows, tokenizer.prompt),
        encoder=(encoder.pooling, encoder.precision),
    )
    folder.mkdir()
    (folder / "backbone.json").write_text(manifest.model_dump_json(), "utf-8")
    (folder / "tokenizer.json").write_text(tokenizer.backend.to_str(), "utf-8")
    (folder / "encoder.onnx").write_bytes(encoder.graph)
    np.save(folder / "table.npy", encoder.table)


def load(folder: Path) -> Backbone:
    """The table of tokens stays on disk, and only the rows that are used take memory."""
    try:
        manifest = _Manifest.model_validate_json((folder / "backbone.json").read_bytes())
        backend = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        table = np.asarray(np.load(folder / "table.npy", mmap_mode="r"))
        encoder = OnnxEncoder((folder / "encoder.onnx").read_bytes(), table, *manifest.encoder)
    except Exception as error:  # tokenizers and ONNX Runtime raise nothing narrower
        raise ValueError(f"{folder} does not hold a whole compiled model: {error}") from error
    return Backbone(Tokenizer(backend, *manifest.tokenizer), encoder, manifest.facts)
