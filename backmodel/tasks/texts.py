"""How the store writes a text, and knows it again."""

import hashlib
import json
import re
from typing import Any

from backmodel.phrases import tidy
from backmodel.records import Text


def digest(value: object) -> bytes:
    return hashlib.sha256(json.dumps(value).encode()).digest()[:16]


def identity(text: Text) -> bytes:
    """The same for a text in a request and for that text as a file's reader gives it."""
    if text.head is None:
        text = Text(tidy(re.sub(r"\r\n?", "\n", text.text)))
    return digest(text)


def to_json(text: Text) -> Any:
    return text.text if text.head is None else list(text)


def from_json(value: Any) -> Text:
    if isinstance(value, str):
        return Text(value)
    text, head, tail = value
    return Text(text, tuple(head), tuple(tail))
