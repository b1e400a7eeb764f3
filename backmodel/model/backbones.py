"""A torch model, made ready for the engine: compiled for ONNX Runtime, or run by torch itself."""

import copy
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from backmodel.engine.arrays import runs
from backmodel.engine.backbone import Backbone, BackWeights, Facts
from backmodel.engine.encoder import OnnxEncoder, Windows, as_bytes
from backmodel.engine.tokenization import Tokenized
from backmodel.model import devices
from backmodel.model.matching import NetworkMatching
from backmodel.model.model import Model
from backmodel.nn.encoders.embedding import Transformer
from backmodel.nn.encoders.readout import ReadoutSpec
from backmodel.nn.tuned import TunedBack

MAX_INT8_COST = 0.003  # in accuracy


def as_served(model: Model, *, exact: bool = False) -> Backbone:
    """On a CPU it is compiled if it can be: in 8 bits if its record allows, unless `exact`."""
    cost = model.record.int8_cost
    int8 = not exact and cost is not None and cost < MAX_INT8_COST
    return (model.device.type == "cpu" and compiled(model, int8=int8)) or on_torch(model)


def quickest(model: Model) -> Backbone:
    """In the lowest precision that its device has, for comparing models while they train."""
    backbone = model.device.type == "cpu" and compiled(model, int8=True)
    return backbone or on_torch(model, mixed=True)


def on_torch(model: Model, *, mixed: bool = False) -> Backbone:
    """With `mixed`, its encoder runs in the precision that training uses."""
    method = None if model.has_head else NetworkMatching
    return Backbone(model.tokenizer, TorchEncoder(model, mixed), _facts(model), method)


def compiled(model: Model, *, int8: bool) -> Backbone | None:
    """None unless it is BACK on a BERT encoder with mean or CLS pooling, and reads no entities."""
    network, embedder = model.network, model.network.embedder
    spec = embedder.readout.spec
    if not (
        isinstance(network, TunedBack)
        and isinstance(embedder, Transformer)
        and embedder.is_bert
        and spec in (ReadoutSpec(("mean",)), ReadoutSpec(("cls",)))
        and not network.entities
    ):
        return None
    from backmodel.model.graph import bert_graph

    if model.device.type != "cpu":
        network = copy.deepcopy(network).cpu()
    graph = bert_graph(network.embedder.model, network.project, int8=int8)
    table = network.embedder.table.weight.numpy().astype(np.float16 if int8 else np.float32)
    encoder = OnnxEncoder(graph, table, spec.poolings[0], "int8" if int8 else "float32")
    return replace(on_torch(model), encoder=encoder)


class TorchEncoder:
    precision = "float32"

    def __init__(self, model: Model, mixed: bool) -> None:
        self.model, self._mixed = model, mixed

    def __getstate__(self) -> bytes:
        return devices.pickled((self.model, self._mixed))

    def __setstate__(self, state: bytes) -> None:
        self.model, self._mixed = devices.unpickled(state)

    @property
    def device(self) -> str:
        return devices.name_of(self.model.device)

    @property
    def digest(self) -> str:
        return self.model.version + repr(self.model.network.embedder.readout.spec)

    @torch.no_grad()
    def __call__(self, tokens: Tokenized) -> Windows:
        model, is_back = self.model, self.model.has_head
        encoded = model.encode(tokens, mixed=self._mixed, with_inner=is_back).to("cpu")
        pooled, lengths = encoded.pooled.float().numpy(), encoded.lengths
        words = encoded.words.numpy()[runs(encoded.starts, lengths)]
        if not is_back:
            return Windows(pooled, pooled[:, :0], words, lengths)
        pooled, inner = np.split(pooled, [-model.network.embedder.width], 1)
        return Windows(pooled, inner, as_bytes(words.astype(np.float32), lengths), lengths)


def _facts(model: Model) -> Facts:
    network, settings, back = model.network, model.settings, None
    if isinstance(network, TunedBack):
        back = BackWeights(
            tuple(network.log_priors.tolist()),
            beta=network.log_beta.exp().item() * settings.instance_attention,
            tau=network.log_tau.exp().item(),
            chance_match=network.chance_match.item() if settings.bi_attention else None,
        )
    described: dict[str, Any] = {
        "entities": network.entities,
        "encoder_revision": network.embedder.revision,
        "settings": settings.as_dict(),
        "training": asdict(model.record),
    }
    described["training"].update(
        training_classes=list(model.record.training_classes), data=list(model.record.data)
    )
    reads = network.reads_names, network.reads_prompts, network.reads_examples
    return Facts(model.calibration, back, model.trained_texts, described, *reads)
