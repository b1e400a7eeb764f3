"""Reading mail as its writer meant it: without markup, quoted replies or boilerplate."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from backmodel.records import Example, Text

LONG_LINE = 60  # characters. A line of this length is not written twice by chance.
MIN_WORDS = 3  # Fewer may be only a greeting or a subject.
LABEL_SHARE = 0.1  # of a label's examples, or
OVERALL_SHARE = 0.01  # of all of them, that share a line for it to be boilerplate
SAMPLE = 3000  # examples
MAX_HEADER = 300  # characters. The patterns for a quote's header take cubic time on longer lines.
MAX_LINES = 300  # that are searched for such a header, which takes quadratic time

_MARKUP = re.compile(
    r"</(html|body|head|div|p|span|td|table|font|blockquote|a|b|i|li|strong)>|<br ?/?>", re.I
)
_FORWARDED = re.compile("forwarded message", re.I)


@dataclass(frozen=True)
class Cleaner:
    """`shared` holds hashes of the lines that many examples have, such as a legal footer.

    No step leaves a text empty: where it would, it is skipped. A relation is never changed.
    """

    shared: frozenset[bytes]

    @classmethod
    def of(cls, examples: Iterable[Example]) -> Self:
        by_label = defaultdict(set)
        for text, label in examples:
            by_label[label].add(_own_words(text.text))
        shared = _shared_lines(set().union(*by_label.values()), OVERALL_SHARE)
        shared.update(*(_shared_lines(texts, LABEL_SHARE) for texts in by_label.values()))
        return cls(frozenset(map(_hash, shared)))

    def __call__(self, text: Text) -> Text:
        if text.head:
            return text
        lines = _lines(_own_words(text.text))
        kept = [line for line in lines if _hash(_key(line)) not in self.shared]
        return Text("\n".join(kept or lines) or text.text)


def needing_cleaning(examples: Sequence[Example]) -> list[str]:
    """What cleaning would remove from the examples, going by a sample of them."""
    sample = [it for it in examples[:: len(examples) // SAMPLE + 1] if not it.text.head]
    texts = [_without_markup(text.text) for text, _ in sample]
    found = {
        "HTML": any(_MARKUP.search(text.text) for text, _ in sample),
        "quoted replies": any(_lines(_own_words(text)) != _lines(text) for text in texts),
        "lines that many texts share": bool(Cleaner.of(sample).shared),
    }
    return [what for what, is_there in found.items() if is_there]


def _without_markup(text: str) -> str:
    if not _MARKUP.search(text):
        return text
    import html_text

    tree = html_text.parse_html(text)
    whole = str(html_text.extract_text(tree))
    for quote in [] if _FORWARDED.search(whole) else tree.findall(".//blockquote"):
        quote.drop_tree()
    return str(html_text.extract_text(tree)) or whole or text


def _own_words(text: str) -> str:
    text = _without_markup(text)
    return (_unquoted(text) or text) if "\n" in text else text


def _unquoted(text: str) -> str:
    """A forwarded message is what its sender wants read, so it stays."""
    import quotequail

    lines = text.splitlines()
    if len(lines) > MAX_LINES:
        lines[MAX_LINES:] = ["\n".join(lines[MAX_LINES:])]
    stand_ins = {f"\0{n}": line for n, line in enumerate(lines) if len(line) > MAX_HEADER}
    short = [f"\0{n}" if f"\0{n}" in stand_ins else line.rstrip() for n, line in enumerate(lines)]
    if (parts := quotequail.unwrap("\n".join(short))) and _is_mail(parts):
        own = f"{parts.get('text_top', '')}\n{parts.get('text_bottom', '')}"
        if _FORWARDED.search(text):
            short = f"{own}\n{parts.get('text', '')}".split("\n")
        elif len(own.split()) >= MIN_WORDS or "\0" in own or "\n>" in text:
            short = own.split("\n")
    kept = "\n".join(stand_ins.get(line, line) for line in short).split("\n")
    return "\n".join(line for line in kept if not line.lstrip().startswith(">")).strip()


def _is_mail(parts: dict[str, str]) -> bool:
    """A ticket's own "From: London" and "To: Paris" look like the header of a quoted message."""
    return parts["type"] != "forward" or "subject" in parts or "@" in parts.get("from", "@")


def _after_opening(lines: list[str]) -> list[str]:
    """A short opening may be a subject or the request itself, which many rightly share."""
    first = next((n for n, line in enumerate(lines) if len(line.split()) >= MIN_WORDS), 0)
    return lines[first + (len(lines[first]) < LONG_LINE) :]


def _shared_lines(texts: set[str], share: float) -> set[str]:
    several = (lines for lines in map(_lines, texts) if len(lines) > 1)
    counts = Counter(key for lines in several for key in set(map(_key, _after_opening(lines))))
    return {
        key
        for key, count in counts.items()
        if count >= max(2 if len(key) >= LONG_LINE else 3, share * len(texts))
    }


def _lines(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.splitlines())))


def _key(line: str) -> str:
    """Footers differ in their dates and reference numbers."""
    return re.sub(r"\d+", "0", " ".join(line.casefold().split()))


def _hash(key: str) -> bytes:
    return hashlib.blake2s(key.encode(), digest_size=12).digest()
