"""What a Python caller gives as texts, examples and labels: lists, mappings, arrays or tables.

The reader of tables is imported only when one is given.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from backmodel import inputs
from backmodel.errors import InputError
from backmodel.records import NO_LABEL, Example, Label, Text


class Frame(Protocol):
    """A table of pandas, Arrow or any library that gives Arrow its data."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Texts = Iterable[inputs.TextLike] | Frame
Examples = Iterable[inputs.ExampleLike] | Mapping[str, Iterable[inputs.TextLike]] | Frame | None
Labels = Iterable[inputs.LabelLike] | Frame | None


def as_texts(given: Texts, field: str = "texts") -> list[Text]:
    if _is_table(given):
        from backmodel.data import frames

        return inputs.as_texts(frames.texts_in(given), field)
    return inputs.as_texts(_listed(given), field)


def as_examples(given: Examples) -> list[Example]:
    if not (_is_table(given) or isinstance(given, Mapping)):
        return inputs.as_examples(() if given is None else _listed(given))
    from backmodel.data import frames

    if isinstance(given, Mapping) and not frames.is_of_columns(given):
        return [each for label, texts in given.items() for each in _labelled(texts, label)]
    return inputs.as_examples(frames.examples_in(given))


def as_tests(given: Examples) -> list[Example]:
    """As examples, but a row with no label is kept: it should be refused."""
    if isinstance(given, Mapping):
        by_label: dict[Any, Any] = dict(given)
        refused = [Example(text, NO_LABEL) for text in as_texts(by_label.pop(None, ()), "tests")]
        return refused + as_examples(by_label or ())
    if _is_table(given):
        from backmodel.data import frames

        return inputs.as_tests(frames.examples_in(given, "tests"))
    return inputs.as_tests(() if given is None else _listed(given))


def as_labels(given: Labels) -> list[Label]:
    if _is_table(given):
        from backmodel.data import frames

        return inputs.as_labels(frames.labels_in(given))
    return inputs.as_labels(() if given is None else _listed(given))


def _labelled(texts: Any, label: Any) -> list[Example]:
    field = f"examples[{label!r}]"
    if isinstance(texts, str):  # It could as well be a text's label.
        raise InputError(field, "expected a list of that label's texts: {label: [text, ...]}.")
    if not (found := inputs.as_texts(_listed(texts), field)):
        raise InputError(field, "the list is empty. Give a label with no examples in `labels`.")
    return inputs.as_examples((text, label) for text in found)


def _is_table(given: Any) -> bool:
    is_grid = isinstance(given, np.ndarray) and given.ndim == 2
    return is_grid or (hasattr(given, "columns") and hasattr(given, "__arrow_c_stream__"))


def _listed(given: Any) -> Any:
    """Arrow's and numpy's items are not Python's own strings and lists."""
    if isinstance(given, np.ndarray):
        return given.tolist()
    return given.to_pylist() if hasattr(given, "to_pylist") else given
