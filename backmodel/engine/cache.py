"""The one cache of encodings: a text that any task holds, or lately held, is not encoded again."""

import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any, Protocol
from weakref import WeakValueDictionary

from backmodel.engine.backbone import BATCH, Backbone
from backmodel.engine.encoder import Encoding
from backmodel.records import Text

MAX_BYTES = 192 * 2**20


class Archive(Protocol):
    """Where one model's encodings outlive a process. It may lose any of them."""

    def load(self, texts: Sequence[Text]) -> dict[Text, Encoding]: ...

    def save(self, values: Mapping[Text, Encoding]) -> None: ...


class EncodingCache:
    """Threads may share it. A pickle of it is empty.

    Attributes:
        hits, misses: The supports that did not, and did, have to be encoded.
    """

    def __init__(self, backbone: Backbone, max_bytes: int = MAX_BYTES) -> None:
        self.backbone, self.hits, self.misses = backbone, 0, 0
        self._max_bytes, self._bytes = max_bytes, 0
        self._held = WeakValueDictionary[Text, Encoding]()
        self._recent = OrderedDict[Text, Encoding]()  # keeps these alive when no task does
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.backbone, self._max_bytes)

    def queries(self, texts: Sequence[Text]) -> list[Encoding]:
        """Their encodings. Nothing is kept of them."""
        found = list(map(self._held.get, texts))
        missing = [text for text, known in zip(texts, found, strict=True) if known is None]
        new = iter(self.backbone.encode(missing))
        return [known or next(new) for known in found]

    def supports(
        self, texts: Sequence[Text], archive: Archive | None = None, *, keep: bool
    ) -> list[Encoding]:
        """Their encodings, from here, from the `archive`, or made and saved there.

        Unless told to `keep` them, this knows them only while the caller holds them, so that
        nothing stays of a text that has been erased.
        """
        found = {text: known for text in texts if (known := self._held.get(text))}
        missing, encoded = sorted(set(texts).difference(found), key=_length), 0
        for start in range(0, len(missing), BATCH):
            batch = missing[start : start + BATCH]
            loaded = archive.load(batch) if archive else {}
            batch = [text for text in batch if text not in loaded]
            new = dict(zip(batch, self.backbone.encode(batch), strict=True))
            if archive and new:
                archive.save(new)
            found |= loaded | new
            encoded += len(new)
            with self._lock:
                self._held.update(loaded | new)
        with self._lock:
            self.hits, self.misses = self.hits + len(texts) - encoded, self.misses + encoded
            if keep:
                self._keep(found)
        return [found[text] for text in texts]

    def _keep(self, found: Mapping[Text, Encoding]) -> None:
        for text, encoding in found.items():
            if self._recent.pop(text, None) is None:
                self._bytes += encoding.nbytes + _length(text)
            self._recent[text] = encoding
        while self._bytes > self._max_bytes:
            text, encoding = self._recent.popitem(last=False)
            self._bytes -= encoding.nbytes + _length(text)


def _length(text: Text) -> int:
    return len(text.text)
