"""Encodings as bytes, for a store that keeps them beyond one process."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import safetensors.numpy

from backmodel.engine.encoder import Encoding
from backmodel.records import Text


class ByteStore(Protocol):
    def load(self, texts: Sequence[Text]) -> dict[Text, bytes]: ...

    def save(self, values: Mapping[Text, bytes]) -> None: ...


class StoredArchive:
    def __init__(self, store: ByteStore) -> None:
        self._store = store

    def load(self, texts: Sequence[Text]) -> dict[Text, Encoding]:
        return {text: _unpacked(value) for text, value in self._store.load(texts).items()}

    def save(self, values: Mapping[Text, Encoding]) -> None:
        self._store.save({text: _packed(encoding) for text, encoding in values.items()})


def _packed(encoding: Encoding) -> bytes:
    arrays = {str(name): np.atleast_1d(getattr(encoding, name)) for name in Encoding.__match_args__}
    return safetensors.numpy.save(arrays)


def _unpacked(value: bytes) -> Encoding:
    arrays = safetensors.numpy.load(value)
    readable, truncated = (arrays.pop(name).item() for name in ("readable", "truncated"))
    return Encoding(**arrays, readable=readable, truncated=truncated)
