"""From tokens to vectors: what any encoder gives the engine, and the one on ONNX Runtime."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from backmodel.cancellation import cancellable
from backmodel.engine.arrays import Floats, Indices, owners, runs, starts_of, unit
from backmodel.engine.tokenization import Tokenized

ENCODING_FORMAT = 2  # Raise it when the same model would encode a text differently.
WORD_SLOTS = 24  # in a longer window, neighbouring tokens share a word vector
OPENING_WINDOWS = 4  # the nth window of a text counts 1/n, down to this
GROUP_TOKENS, MIN_GROUP_TOKENS = 256, 64  # in one call: its activations stay in the cache
MIN_READABLE = 0.2  # the share of a text's characters that the encoder must know
OVERHEAD_BYTES = 1024  # of an encoding's Python objects


class Windows(NamedTuple):
    """What an encoder makes of W windows. Their words lie end to end."""

    pooled: Floats  # [W, H]
    inner: Floats  # [W, ·]: the mean of the middle layer, if there is one
    words: NDArray[Any]  # [all words, ·]
    lengths: Indices  # [W], in words


class Encoder(Protocol):
    precision: str

    @property
    def device(self) -> str: ...

    @property
    def digest(self) -> str:
        """A hash of its weights."""

    def __call__(self, tokens: Tokenized) -> Windows: ...


@dataclass(eq=False, slots=True, weakref_slot=True)
class Encoding:
    """One text, after the stages that depend on no task. Tasks and the cache share it."""

    vector: Floats  # the whole text's pooled and inner vectors, joined, each of length 1
    pooled: Floats  # [windows, H]
    words: NDArray[Any]  # [all words, ·]
    tokens: NDArray[np.int32]  # [all words]: the first token of each
    lengths: Indices  # [windows], in words
    readable: float  # the share of its characters that the encoder knows
    truncated: bool

    @property
    def is_unreadable(self) -> bool:
        return self.readable <= MIN_READABLE

    def window(self, number: int) -> slice:
        """That window's words."""
        start = int(self.lengths[:number].sum()) if number else 0
        return slice(start, start + int(self.lengths[number]))

    @property
    def nbytes(self) -> int:
        return self.vector.nbytes + self.pooled.nbytes + self.words.nbytes + OVERHEAD_BYTES


def window_shares(windows: Indices) -> Floats:
    """The part that each window is of its text. Openings say the most, so they count the most."""
    worth = 1 / np.minimum(runs(np.ones_like(windows), windows), OPENING_WINDOWS)
    totals = np.add.reduceat(worth, starts_of(windows)).repeat(windows)
    return np.asarray(worth / totals, np.float32)


def encodings(tokens: Tokenized, found: Windows) -> Iterator[Encoding]:
    """Each text's own part of what its batch was encoded to."""
    parts, firsts = [found.pooled, found.inner], starts_of(tokens.windows)
    if len(firsts) < len(found.lengths):
        shares = window_shares(tokens.windows)[:, None]
        parts = [np.add.reduceat(shares * unit(part), firsts) for part in parts]
    vectors = np.concatenate([unit(part) for part in parts], 1)
    window, slot = owners(found.lengths), runs(0 * found.lengths, found.lengths)
    ids = tokens.ids[
        tokens.starts[window] - (-slot * tokens.lengths[window] // found.lengths[window])
    ]
    bounds = [*firsts.tolist(), len(found.lengths)]
    word_bounds = [0, *found.lengths.cumsum().tolist()]
    flags = zip(tokens.readable.tolist(), tokens.truncated.tolist(), strict=True)
    for text, (readable, truncated) in enumerate(flags):
        own = slice(bounds[text], bounds[text + 1])
        words = slice(word_bounds[own.start], word_bounds[own.stop])
        yield Encoding(
            vectors[text].copy(),
            found.pooled[own].copy(),
            found.words[words].copy(),
            ids[words].copy(),
            found.lengths[own].copy(),
            readable,
            truncated,
        )


def as_bytes(words: Floats, lengths: Indices) -> NDArray[np.int8]:
    """Attention needs only the words' directions, and their lengths within one window."""
    largest = np.maximum.reduceat(np.abs(words).max(1), starts_of(lengths))
    return np.asarray(np.rint(words * (127 / (largest + 1e-12)).repeat(lengths)[:, None]), np.int8)


class OnnxEncoder:
    """Runs the graph that `model/graph.py` makes of BACK's encoder. Threads may share it."""

    device = "cpu"

    def __init__(self, graph: bytes, table: NDArray[Any], pooling: str, precision: str) -> None:
        """`table` has a row for each token of the vocabulary. `pooling` is mean or cls."""
        self.graph, self.table, self.pooling, self.precision = graph, table, pooling, precision
        self._session = _session(graph)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.graph, np.asarray(self.table), self.pooling, self.precision)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.graph).hexdigest() + self.pooling

    def __call__(self, tokens: Tokenized) -> Windows:
        threads = _threads()
        groups = _groups(tokens.lengths, threads)
        if len(tokens.lengths) == 1:
            return self._read(tokens, groups[0])
        # A group is too small to share well, so each core takes whole groups.
        with ThreadPoolExecutor(threads) as pool:
            futures = [pool.submit(self._read, tokens, group) for group in groups]
            try:
                parts = [future.result() for future in cancellable(futures)]
            finally:
                pool.shutdown(cancel_futures=True)
        pooled, inner, words, lengths = map(np.concatenate, zip(*parts, strict=True))
        order = np.concatenate(groups).argsort()
        words = words[runs(starts_of(lengths)[order], lengths[order])]
        return Windows(pooled[order], inner[order], words, lengths[order])

    def _read(self, tokens: Tokenized, group: Indices) -> Windows:
        """The group's windows are in order of length."""
        lengths = tokens.lengths[group]
        starts, positions = starts_of(lengths), runs(0 * lengths, lengths)
        firsts = np.flatnonzero(np.diff(lengths, prepend=0))
        counts = np.diff(firsts, append=len(lengths))
        ids = tokens.ids[tokens.starts[group].repeat(lengths) + positions]
        inputs = {
            "words": self.table[ids].astype(np.float32),
            "positions": positions,
            "sizes": counts * lengths[firsts],
            "shapes": np.stack([counts, lengths[firsts], -np.ones_like(counts)], 1),
        }
        last, middle, words = self._session.run(None, inputs)

        # Less its window's mean, a word holds what the pooled vector does not already say.
        means = np.add.reduceat(words, starts) / lengths[:, None].astype(np.float32)
        words -= means.repeat(lengths, 0)
        slots = np.minimum(lengths, WORD_SLOTS)
        if lengths[-1] > WORD_SLOTS:
            slot = positions * slots.repeat(lengths) // lengths.repeat(lengths)
            changes = np.diff(slot + starts_of(slots).repeat(lengths), prepend=-1)
            words = np.add.reduceat(words, np.flatnonzero(changes))
        pooled = last[starts] if self.pooling == "cls" else np.add.reduceat(last, starts)
        inner = np.add.reduceat(middle, starts)
        return Windows(unit(pooled), inner, as_bytes(words, slots), slots)


def _threads() -> int:
    """As many as numpy's own libraries take. Ray sets the variable for its workers."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal():
        return max(1, int(asked))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _groups(lengths: Indices, threads: int) -> list[Indices]:
    """The windows in order of length, cut into groups with like numbers of tokens."""
    order, total = lengths.argsort(kind="stable"), int(lengths.sum())
    count = min(threads * -(-total // (threads * GROUP_TOKENS)), -(-total // MIN_GROUP_TOKENS))
    if count == 1 or len(order) == 1:
        return [order]
    places = (lengths[order].cumsum() - 1) * count // total
    return np.split(order, np.flatnonzero(np.diff(places)) + 1)


def _session(graph: bytes) -> Any:
    # Its telemetry starts on import, and only this variable stops all of it.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Without VNNI, x86's quickest 8-bit product overflows. With this, an optimiser pass of the
    # extended level turns it into a slower, exact one, on such processors only.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    slower = ["SkipLayerNormFusion"]
    return onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=slower
    )
