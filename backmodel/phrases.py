"""Comparing names, and putting counts and samples into messages."""

import difflib
import re
import time
import unicodedata
from collections.abc import Sequence
from typing import Literal

_CHUNK = 512  # characters


def normalised(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Unicode's normal form, a chunk at a time: a long run of accents takes quadratic time."""
    if text.isascii():
        return text
    chunks = (text[start : start + _CHUNK] for start in range(0, len(text), _CHUNK))
    return "".join(unicodedata.normalize(form, chunk) for chunk in chunks)


def tidy(string: str) -> str:
    """Without the differences that cannot be seen: space at the ends, and how accents are coded."""
    if string.isascii():
        return string.strip()
    return trimmed(unicodedata.normalize("NFC", string))


def trimmed(string: str) -> str:
    return string.strip().strip("\ufeff\u200b").strip()


def plain(text: str) -> str:
    """What a text has in common with itself in any other letter case and spacing."""
    return " ".join(normalised("NFC", text).casefold().split())


def folded(name: str) -> str:
    """What `Card_Arrival`, `card arrival` and `CardArrival` have in common."""
    # Class splits hash this, so a change here would move classes between splits.
    return re.sub(r"[\s_.\-/]+", "", normalised("NFKC", name).casefold()) or name


def counted(number: int, noun: str) -> str:
    """`1 row`, `1,200 rows`, `3 classes`."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def date(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d at %H:%M UTC", time.gmtime(timestamp))


def listed(items: Sequence[str | int], limit: int = 5) -> str:
    """The first few items on one line. Strings are quoted, with control characters escaped."""
    shown = ", ".join(repr(_clipped(item)) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def printable(words: str) -> str:
    """A user's words may hold a line end, or codes that a terminal would obey."""
    return words if words.isprintable() else repr(words)


def suggestion(unknown: str, known: Sequence[str]) -> str:
    """What to write in place of a name that is not known."""
    nearest = difflib.get_close_matches(unknown, known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Use {', '.join(known)}."


def _clipped(item: str | int, width: int = 60) -> str | int:
    return f"{item[: width - 1]}…" if isinstance(item, str) and len(item) > width else item
