"""Texts to windows of token ids."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
import tokenizers
from numpy.typing import ArrayLike, NDArray

from backmodel.cancellation import cancellable
from backmodel.engine.arrays import Floats, Indices, runs, starts_of
from backmodel.records import Span, Text

# The tokenizer's own records are large, and all callers share its threads, so it is given about
# this many texts or characters at once.
BATCH = 1024
BATCH_CHARACTERS = 2**17

_NOT_A_WORD = re.compile(r"[^\x00-\x7f\w]")


class Role(IntEnum):
    """The part that a token plays in a relation."""

    NONE = 0
    HEAD = 1
    TAIL = 2


MARKS = {Role.HEAD: "@", Role.TAIL: "#"}


@dataclass(frozen=True)
class Tokenized:
    """Many texts' tokens in flat arrays, which Ray's object store shares without copying."""

    ids: NDArray[np.int32]  # [all tokens]
    roles: NDArray[np.int8]  # [all tokens]
    starts: Indices  # [windows], into `ids`
    lengths: Indices  # [windows]
    windows: Indices  # [texts], how many each has
    truncated: NDArray[np.bool_]  # [texts]
    readable: Floats  # [texts], the share of its characters that the vocabulary has
    marks: Indices  # [roles], the id of the token that marks each role

    def take(self, texts: ArrayLike, *, first_window: bool = False) -> Self:
        chosen = np.asarray(texts, dtype=np.int64)
        windows = np.ones_like(chosen) if first_window else self.windows[chosen]
        rows = runs(starts_of(self.windows)[chosen], windows)
        return replace(
            self,
            starts=self.starts[rows],
            lengths=self.lengths[rows],
            windows=windows,
            truncated=self.truncated[chosen],
            readable=self.readable[chosen],
        )


class Word(NamedTuple):
    """A whole word as it was typed, and the positions of its tokens in a window."""

    text: str
    tokens: list[int]


class Tokenizer:
    """Cuts a text into at most `max_windows` even windows of at most `max_tokens` tokens.

    A symbol that the vocabulary lacks is read as its Unicode name. Every window opens with the
    `prompt`, whose tokens do not count towards `max_tokens`.
    """

    def __init__(
        self,
        backend: tokenizers.Tokenizer,
        max_tokens: int,
        max_windows: int,
        prompt: str = "",
    ) -> None:
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True  # "[SEP]" in a user's text is only text
        self.backend, self.max_tokens, self.max_windows = backend, max_tokens, max_windows
        self.prompt, self.size = prompt, backend.get_vocab_size()
        self._gap = prompt[len(prompt.rstrip()) :]  # Some vocabularies join it to the next word.
        self._unknown = backend.token_to_id(getattr(backend.model, "unk_token", None) or "<unk>")
        self._names: dict[str, str] = {}  # of symbols, of which Unicode has a few thousand
        probe = backend.encode("a")
        inside = [at for at, sequence in enumerate(probe.sequence_ids) if sequence is not None]
        self._room = max_tokens - (len(probe.ids) - len(inside))
        self._opening: list[int] = probe.ids[: inside[0]]
        self._closing: list[int] = probe.ids[inside[-1] + 1 :]
        if prompt:
            self._opening += backend.encode(prompt.rstrip(), add_special_tokens=False).ids
        self._marks = np.zeros(len(Role), np.int64)
        for role, mark in MARKS.items():
            self._marks[role] = backend.encode(mark, add_special_tokens=False).ids[-1]

    def __reduce__(self) -> tuple[type[Self], tuple[tokenizers.Tokenizer, int, int, str]]:
        return type(self), (self.backend, self.max_tokens, self.max_windows, self.prompt)

    @property
    def prompt_tokens(self) -> int:
        """How many tokens the prompt takes, with any special ones before it."""
        return len(self._opening) if self.prompt else 0

    def __call__(self, texts: Sequence[Text]) -> Tokenized:
        ids, roles, windows, truncated, readable = [], [], [], [], []
        for batch in cancellable(self._batches(texts)):
            encodings = self.backend.encode_batch([t.text for t in batch], add_special_tokens=False)
            for text, encoding in zip(batch, encodings, strict=True):
                all_ids, all_roles = encoding.ids, _roles(text, encoding)
                cuts = self._cuts(all_roles)
                for cut in cuts:
                    # A text of no tokens at all still needs one position to be pooled over.
                    window = (self._opening + all_ids[cut] + self._closing) or [0]
                    parts = np.zeros(len(window), np.int8)
                    parts[len(self._opening) :][: cut.stop - cut.start] = all_roles[cut]
                    ids.append(np.array(window, np.int32))
                    roles.append(parts)
                windows.append(len(cuts))
                truncated.append(cuts[-1].stop - cuts[0].start < len(all_ids))
                doubtful = not all_ids or self._unknown in all_ids
                readable.append(self._readable(text, encoding) if doubtful else 1)
        lengths = np.array([len(window) for window in ids], np.int64)
        return Tokenized(
            np.concatenate(ids or [np.empty(0, np.int32)]),
            np.concatenate(roles or [np.empty(0, np.int8)]),
            starts_of(lengths),
            lengths,
            np.array(windows, np.int64),
            np.array(truncated, np.bool_),
            np.array(readable, np.float32),
            self._marks,
        )

    def has(self, words: Sequence[str]) -> list[bool]:
        """Whether the vocabulary has each word whole."""
        found = self.backend.encode_batch([f" {word}" for word in words], add_special_tokens=False)
        return [len(each) == 1 and each.ids[0] != self._unknown for each in found]

    def words(self, text: Text, window: int) -> list[Word]:
        """The whole words in one window of a text."""
        text = self._spelt(text)
        encoding = self.backend.encode(text.text, add_special_tokens=False)
        cut = self._cuts(_roles(text, encoding))[window]
        tokens: dict[Span, list[int]] = {}
        for position, word in enumerate(encoding.word_ids[cut], len(self._opening)):
            if word is not None and (span := encoding.word_to_chars(word)):
                tokens.setdefault(span, []).append(position)
        return [Word(text.text[slice(*span)].strip(), found) for span, found in tokens.items()]

    def length(self, text: str) -> int:
        """The most characters that tokenising `text` reads: an emoji's name may have dozens."""
        if text.isascii():
            return len(text)
        symbols = Counter(_NOT_A_WORD.findall(text))
        return len(text) + sum((len(self._name(it)) - 1) * count for it, count in symbols.items())

    def _batches(self, texts: Sequence[Text]) -> Iterator[list[Text]]:
        batch: list[Text] = []
        characters = 0
        for text in map(self._spelt, texts):
            if len(batch) == BATCH or characters > BATCH_CHARACTERS:
                yield batch
                batch, characters = [], 0
            batch.append(text)
            characters += len(text.text)
        yield batch

    def _spelt(self, text: Text) -> Text:
        """A relation is left as it is, since its entities are offsets into it."""
        if text.head:
            return text
        if text.text.isascii():
            return Text(self._gap + text.text) if self._gap else text
        return Text(self._gap + _NOT_A_WORD.sub(lambda match: self._name(match[0]), text.text))

    def _name(self, character: str) -> str:
        category = unicodedata.category(character)
        if category not in ("So", "Sk"):  # symbols, and the skin tones that follow some
            return character
        if character not in self._names:
            is_known = self._unknown not in self.backend.encode(character).ids
            name = unicodedata.name(character, "").lower() if category == "So" else ""
            self._names[character] = character if is_known else f" {name} "
        return self._names[character]

    def _readable(self, text: Text, encoding: tokenizers.Encoding) -> float:
        """Digits and punctuation are known in any script, so they do not count as read.

        Nor does a link or a key that is too long for the vocabulary count as unread.
        """
        known = unknown = 0
        for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if token == self._unknown:
                unknown += sum(not it.isascii() for it in text.text[start:end])
            else:
                known += sum(map(str.isalpha, text.text[start:end]))
        return known / max(known + unknown, 1)

    def _cuts(self, roles: NDArray[np.int8]) -> list[slice]:
        room = self._room
        if len(roles) <= room:
            return [slice(0, len(roles))]
        if (marked := np.flatnonzero(roles)).size:
            # A relation is read in one window, centred on its entities.
            centred = min((marked[0] + marked[-1] + 1 - room) // 2, marked[0])
            start = int(np.clip(centred, 0, len(roles) - room))
            return [slice(start, start + room)]
        read = min(len(roles), room * self.max_windows)
        count = -(-read // room)
        return [slice(read * at // count, read * (at + 1) // count) for at in range(count)]


def _roles(text: Text, encoding: tokenizers.Encoding) -> NDArray[np.int8]:
    roles = np.zeros(len(encoding), np.int8)
    for role, span in ((Role.HEAD, text.head), (Role.TAIL, text.tail)):
        if span:
            starts, ends = np.array(encoding.offsets).reshape(-1, 2).T
            roles[(starts < span[1]) & (ends > span[0])] = role
    return roles
