"""Mending typos in short texts, towards the words that a task uses.

The encoder reads "cancle" as pieces of other words. In a long text the rest makes up for that.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator

from backmodel.engine.tokenization import Tokenizer
from backmodel.records import Text

MAX_CHARACTERS = 120  # of a text that is mended
MAX_WORDS = 5000  # the task's commonest, that a typo may be mended to

_WORD = re.compile(r"\b[A-Za-z]{4,20}\b")
_DOUBLED = re.compile(r"(.)(?=\1)")


class Spelling:
    """A word is mended if neither the task nor the encoder knows it, and it is one slip away from
    a word that both know. Other words of the task, which may be names, are kept only as hashes.
    """

    def __init__(self, tokenizer: Tokenizer, texts: Iterable[Text]) -> None:
        counts = Counter(_WORD.findall("\n".join(text.text for text in texts).lower()))
        self._tokenizer, self._known = tokenizer, frozenset(map(_hash, counts))
        common = sorted(counts, key=lambda word: (-counts[word], word))[:MAX_WORDS]
        self._words = [it for it, whole in zip(common, tokenizer.has(common), strict=True) if whole]
        self._ranks = {
            key: rank for rank, word in reversed([*enumerate(self._words)]) for key in _keys(word)
        }

    def __call__(self, text: Text) -> Text:
        if text.head or len(text.text) > MAX_CHARACTERS:
            return text
        return Text(_WORD.sub(self._mended, text.text))

    def _mended(self, match: re.Match[str]) -> str:
        if _hash(word := match[0].lower()) in self._known:
            return match[0]
        ranks = sorted(self._ranks[key] for key in _keys(word) if key in self._ranks)
        meant = [self._words[rank] for rank in ranks if _is_slip(word, self._words[rank])]
        return match[0] if not meant or self._tokenizer.has([word])[0] else meant[0]


def _is_slip(typed: str, meant: str) -> bool:
    """Letters are swapped, or one is dropped or doubled. A wrong one often makes another word."""
    if len(typed) == len(meant):
        return sorted(typed) == sorted(meant)
    return len(typed) < len(meant) or _DOUBLED.sub("", typed) == _DOUBLED.sub("", meant)


def _keys(word: str) -> Iterator[str]:
    """Two words share one of these when a later letter is added, dropped, changed or moved."""
    yield word
    yield from (word[:at] + word[at + 1 :] for at in range(1, len(word)))


def _hash(word: str) -> int:
    return zlib.crc32(word.encode())
