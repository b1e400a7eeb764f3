"""A model: a network, the tokenizer that feeds it, and the record of how it was trained."""

import copy
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import torch

from backmodel.cancellation import cancellable
from backmodel.config import Settings
from backmodel.engine.arrays import Indices, runs, starts_of
from backmodel.engine.calibration import Calibration
from backmodel.engine.tokenization import Tokenized, Tokenizer
from backmodel.model import devices
from backmodel.model.methods import build_network
from backmodel.model.pretrained import load_pretrained
from backmodel.nn.encoders.entities import EXTRA_TOKENS
from backmodel.nn.network import Network
from backmodel.nn.tensors import Encoded, Tokens, to_device
from backmodel.nn.tuned import TunedBack
from backmodel.phrases import folded


@dataclass(frozen=True)
class TrainingRecord:
    """What a model was trained on. `refit` means all classes, with none held out.

    `int8_cost` is the validation accuracy that it lost with an 8-bit encoder, if that was tried.
    With `clean`, it trained on cleaned texts, and so cleans those that it is given.
    """

    training_classes: tuple[str, ...] = ()
    fingerprint: str | None = None
    data: tuple[str, ...] = ()
    refit: bool = False
    step: int = 0
    validation: float | None = None
    int8_cost: float | None = None
    clean: bool = False

    def seen(self, classes: Iterable[str]) -> list[str]:
        """Those of the classes that the model trained on, however their names are spelt."""
        trained = set(map(folded, self.training_classes))
        return [label for label in classes if folded(label) in trained]


@dataclass(frozen=True)
class Model:
    """`trained_texts` has the `text_hash` of every text that training drew, where that is known."""

    network: Network = field(repr=False)
    tokenizer: Tokenizer = field(repr=False)
    calibration: Calibration = field(default_factory=Calibration, repr=False)
    record: TrainingRecord = field(default_factory=TrainingRecord)
    trained_texts: frozenset[int] | None = field(default=None, repr=False)

    @classmethod
    def create(cls, settings: Settings, *, entities: bool = False) -> "Model":
        """An untrained model, on the CPU. This is the one step that may download anything."""
        tokenizer, embedder = load_pretrained(settings, EXTRA_TOKENS if entities else 0)
        return cls(build_network(embedder, settings, entities), tokenizer)

    def with_settings(self, settings: Settings) -> "Model":
        """A new, untrained model on a copy of this one's encoder."""
        embedder = copy.deepcopy(self.network.embedder).cpu()
        return Model(build_network(embedder, settings, self.network.entities), self.tokenizer)

    def frozen_baseline(self) -> "Model":
        """What this model's encoder does by itself. Ask it of a model not yet trained."""
        return self.with_settings(self.settings.replace({"method": "frozen"})).to_best_device()

    def to_best_device(self) -> "Model":
        self.network.to(devices.current())
        return self

    @property
    def settings(self) -> Settings:
        return self.network.settings

    @property
    def has_head(self) -> bool:
        """Whether a head is fitted to each task. Other methods stay as they were published."""
        return isinstance(self.network, TunedBack)

    @property
    def device(self) -> torch.device:
        return self.network.embedder.table.weight.device

    @cached_property
    def version(self) -> str:
        """A short hash of the weights."""
        digest = hashlib.sha256()
        for _, weights in sorted(self.network.state_dict().items()):
            digest.update(weights.cpu().contiguous().numpy().tobytes())
        return digest.hexdigest()[:12]

    def mixed_precision(self) -> torch.autocast:
        """For the encoder to run in bfloat16, where the hardware has it. Scores never do."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = any(torch.cpu.get_capabilities().get(f) for f in ("avx512_bf16", "amx_bf16"))
        enabled = native and self.settings.mixed_precision
        return torch.autocast(self.device.type, torch.bfloat16, enabled)

    def encode(self, texts: Tokenized, *, mixed: bool = False, with_inner: bool = False) -> Encoded:
        """Run the stages that depend on no task. Words are kept in half precision to save room,
        except while training. With `mixed`, the encoder runs in `mixed_precision`."""
        parts, order, encode = [], [], self.network.encode
        if with_inner:
            assert isinstance(self.network, TunedBack)
            encode = partial(self.network.encode, with_inner=True)
        for windows in cancellable(self._batches(texts.lengths)):
            with self.mixed_precision() if mixed else nullcontext():
                words, pooled = encode(padded_tokens(texts, windows, self.device))
            width = words.mask.shape[1]
            lengths = np.minimum(texts.lengths[windows], width)
            kept = to_device(self.device, runs(width * np.arange(len(windows)), lengths))
            vectors = words.vectors.flatten(0, 1).index_select(0, kept)
            stored = vectors if self.network.training else vectors.half()
            parts.append(
                Encoded(stored, pooled, starts_of(lengths), lengths, np.ones_like(lengths))
            )
            order.append(windows)
        by_window = Encoded.join(parts).take(np.argsort(np.concatenate(order)))
        return replace(by_window, windows=texts.windows)

    def _batches(self, lengths: Indices) -> Iterator[Indices]:
        """Windows of like length. A CPU pays for every padded token, and a GPU for every batch."""
        embedder, max_tokens, min_tokens = self.network.embedder, 2048, 256
        if self.device.type != "cpu":
            max_tokens = min_tokens = 32768
        elif embedder.packs and self.network.training:
            max_tokens = min_tokens = 4096
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            longest = lengths[order[0]]
            room = order[: max(1, max_tokens // longest)]
            size = max(int((lengths[room] > 0.75 * longest).sum()), min_tokens // longest)
            yield order[:size]
            order = order[size:]


def padded_tokens(texts: Tokenized, windows: Indices, device: torch.device) -> Tokens:
    positions = np.arange(texts.lengths[windows].max())
    mask = positions < texts.lengths[windows, None]
    index = texts.starts[windows, None] + positions * mask
    ids, roles = texts.ids[index].astype(np.int64), texts.roles[index].astype(np.int64) * mask
    return Tokens(*(to_device(device, part) for part in (ids, mask, roles, texts.marks.copy())))
