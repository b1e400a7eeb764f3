"""Checking what a caller gives a classifier, and putting it in one form. No torch here."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from backmodel.errors import InputError
from backmodel.phrases import normalised, trimmed
from backmodel.records import NO_LABEL, Example, Label, Span, Text

TextLike = str | Text | Mapping[str, Any]
ExampleLike = tuple[TextLike, str | Sequence[str]] | Mapping[str, Any]
LabelLike = str | Label | Mapping[str, Any]


def as_texts(texts: Iterable[TextLike], field: str = "texts") -> list[Text]:
    return [_text(text, where) for where, text in _items(texts, field)]


def as_examples(examples: Iterable[ExampleLike]) -> list[Example]:
    """An example with a list of labels gives one for each, and with an empty list has none."""
    return [
        each for field, given in _items(examples, "examples") for each in _examples(given, field)
    ]


def as_tests(tests: Iterable[ExampleLike]) -> list[Example]:
    """A test whose label is None belongs to no class."""
    rows = _items(tests, "tests")
    return [each for field, given in rows for each in _examples(given, field, may_lack=True)]


def as_labels(labels: Iterable[LabelLike]) -> list[Label]:
    """A label may be given twice, but not with two meanings."""
    found: dict[str, Label] = {}
    for field, given in _items(labels, "labels"):
        label = _label(given, field)
        if found.setdefault(label.name, label) != label:
            raise InputError(field, f"{label.name!r} is given twice, differently. Give it once.")
    return list(found.values())


def as_name(name: Any, field: str) -> str:
    """A label's name, tidied as a file's reader tidies it, so that `"billing "` is `billing`."""
    return _string(trimmed(normalised("NFC", name)) if isinstance(name, str) else name, field)


def _items(values: Any, field: str) -> list[tuple[str, Any]]:
    if isinstance(values, str | bytes | Mapping | Text) or not isinstance(values, Iterable):
        raise InputError(field, f"expected a list, and got {type(values).__name__}. Put it in [ ].")
    return [(f"{field}[{index}]", value) for index, value in enumerate(values)]


def _string(value: Any, field: str) -> str:
    if not isinstance(value, str):
        raise InputError(field, f"expected a string, and got {type(value).__name__}.")
    if not value.strip():
        raise InputError(field, "it is blank. Give some words, or leave it out.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        problem = f"character {error.start} is half of a surrogate pair. Send whole characters."
        raise InputError(field, problem) from None
    return str(value)


def _keys(value: Mapping[str, Any], field: str, allowed: Sequence[str]) -> None:
    for key in value.keys() - allowed:
        raise InputError(field, f"unknown key {key!r}. The keys are {', '.join(allowed)}.")


def _text(value: Any, field: str) -> Text:
    if isinstance(value, Text):
        value = value._asdict()
    if isinstance(value, str) or not isinstance(value, Mapping):  # The first test is far quicker.
        return Text(_string(value, field))
    _keys(value, field, Text._fields)
    text = _string(value.get("text"), f"{field}.text")
    head, tail = (_span(value.get(key), f"{field}.{key}", len(text)) for key in ("head", "tail"))
    if (head is None) != (tail is None):
        raise InputError(field, "it has one entity. Give both head and tail, or neither.")
    return Text(text, head, tail)


def _span(value: Any, field: str, length: int) -> Span | None:
    match value:
        case None:
            return None
        case [Integral() as start, Integral() as end] if 0 <= int(start) < int(end) <= length:
            return int(start), int(end)
    raise InputError(
        field, f"expected [start, end] in characters, with 0 <= start < end <= {length}."
    )


def _examples(value: Any, field: str, *, may_lack: bool = False) -> list[Example]:
    match value:
        case Example(text, label) if label == NO_LABEL:
            return [Example(_text(text, field), NO_LABEL)]
        case [text, label]:
            pass
        case Mapping():
            _keys(value, field, (*Text._fields, "label"))
            text, label = {k: v for k, v in value.items() if k != "label"}, value.get("label")
        case _:
            raise InputError(field, "expected (text, label), or a mapping with those two keys.")
    checked, field = _text(text, field), f"{field}.label"
    if label is None and may_lack:
        label = []
    if not isinstance(label, list | tuple | set):
        return [Example(checked, as_name(label, field))]
    if not label:
        return [Example(checked, NO_LABEL)]
    return [Example(checked, as_name(each, where)) for where, each in _items(label, field)]


def _label(value: Any, field: str) -> Label:
    if isinstance(value, Label):
        value = value._asdict()
    if not isinstance(value, Mapping):
        return Label(as_name(value, field))
    _keys(value, field, Label._fields)
    description = value.get("description")
    blank = description is None or (isinstance(description, str) and not description.strip())
    related = _items(value.get("related") or (), f"{field}.related")
    if (catch_all := value.get("catch_all")) not in (None, True, False):
        raise InputError(f"{field}.catch_all", f"expected true or false, and got {catch_all!r}.")
    return Label(
        as_name(value.get("name"), f"{field}.name"),
        None if blank else _string(description, f"{field}.description"),
        tuple(_string(word, where) for where, word in related),
        catch_all,
    )
