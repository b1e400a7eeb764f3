"""Parts of a text that are worth reading by themselves."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from backmodel.phrases import plain
from backmodel.records import Text

MIN_CLAUSE = 8  # characters. "Hi" and "thanks" are about nothing.
MAX_CLAUSES = 32
MAX_CHARACTERS = 2000  # of a text whose greeting could outweigh the rest
RARE = 3  # examples. With more, a clause is a habit of their labels, which the evidence weighs.

_BREAK = re.compile(r"[.!?;,،؟।]\s|[\n。！？；，]|\band\b")  # noqa: RUF001


def subjects(text: Text) -> list[Text]:
    """The clauses that `multi_label` reads: none if there is only one, or too many to mean much."""
    found = [Text(part) for part in _clauses(text) if len(part) >= MIN_CLAUSE]
    return found if 1 < len(found) <= MAX_CLAUSES else []


class Split(NamedTuple):
    own: Text
    shared: Text  # word for word
    examples: int  # that it is shared with


class Wording:
    """The clauses that only a few examples have, by their hashes.

    A text that shares some of an example's clauses word for word, and not the others, may only have
    its greeting. Every kind of evidence would take it for a near copy.
    """

    def __init__(self, examples: Iterable[Text]) -> None:
        having = defaultdict(list)
        self._sizes: list[int] = []
        for example in examples:
            if len(hashes := set(map(_hash, _clauses(example)))) > 2:
                for key in hashes:
                    having[key].append(len(self._sizes))
                self._sizes.append(len(hashes))
        self._having = {key: own for key, own in having.items() if len(own) <= RARE}

    def split(self, text: Text) -> Split | None:
        """None unless the text shares two clauses so, and has others."""
        if not self._having or len(clauses := _clauses(text)) < 3:
            return None
        having = {clause: self._having.get(_hash(clause), ()) for clause in clauses}
        counts = Counter(example for own in having.values() for example in own)
        alike = {example for example, count in counts.items() if 1 < count < self._sizes[example]}
        own = [clause for clause in clauses if alike.isdisjoint(having[clause])]
        shared = Text(". ".join(clause for clause in clauses if clause not in own))
        return Split(Text(". ".join(own)), shared, len(alike)) if alike and own else None


def _clauses(text: Text) -> list[str]:
    """A relation is read whole."""
    if text.head or len(text.text) > MAX_CHARACTERS:
        return []
    return list(filter(None, map(str.strip, _BREAK.split(text.text))))


def _hash(clause: str) -> int:
    return zlib.crc32(plain(clause).rstrip(".!?").encode())
