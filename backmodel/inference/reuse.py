"""Encoding a task's supports when most of them have been encoded before."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Protocol

import safetensors.numpy
import torch

from backmodel.cancellation import cancellable
from backmodel.inference.cache import BATCH
from backmodel.model import Model
from backmodel.nn.tensors import Encoded, starts_of
from backmodel.records import Text

FORMAT = 1  # Raise it when the same model would encode a text differently.


class Archive(Protocol):
    """Where one model's encodings outlive a process. It may lose any of them."""

    def load(self, texts: Sequence[Text]) -> dict[Text, bytes]: ...

    def save(self, values: Mapping[Text, bytes]) -> None: ...


def encoder_name(model: Model) -> str:
    """Models with the same name give a text the same encoding."""
    network, prompt = model.network, model.tokenizer.prompt
    facts = [FORMAT, model.version, network.entities, model.settings.as_dict(), prompt]
    facts.append(repr(network.embedder.readout.spec))
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:24]


@torch.no_grad()
def encode(
    model: Model,
    archive: Archive,
    earlier: Sequence[tuple[Sequence[Text], Encoded]],
    texts: Sequence[Text],
) -> tuple[Encoded, int]:
    """Take each text from `earlier`, else from `archive`, else encode it and save it there.

    The number is of those that had to be encoded.
    """
    order = [text for its, _ in earlier for text in its]
    parts = [encoded for _, encoded in earlier]
    missing = sorted(set(texts).difference(order), key=lambda text: (len(text.text), repr(text)))
    misses = 0
    for start in cancellable(range(0, len(missing), BATCH)):
        batch = missing[start : start + BATCH]
        if found := archive.load(batch):
            order += found
            parts.append(Encoded.join(list(map(_unpack, found.values()))).to(model.device))
        if new := [text for text in batch if text not in found]:
            order += new
            parts.append(encoded := model.encode(model.tokenizer(new)))
            encoded = encoded.to("cpu")
            archive.save({text: _pack(encoded.take([row])) for row, text in enumerate(new)})
            misses += len(new)
    places = {text: place for place, text in enumerate(order)}
    return Encoded.join(parts).take([places[text] for text in texts]).compact(), misses


def _pack(text: Encoded) -> bytes:
    words, pooled = text.compact().words.numpy(), text.pooled.numpy()
    return safetensors.numpy.save(
        {"words": words, "pooled": pooled, "lengths": text.lengths, "windows": text.windows}
    )


def _unpack(value: bytes) -> Encoded:
    arrays = safetensors.numpy.load(value)
    words, pooled = torch.as_tensor(arrays["words"]), torch.as_tensor(arrays["pooled"])
    lengths = arrays["lengths"]
    return Encoded(words, pooled, starts_of(lengths), lengths, arrays["windows"])
