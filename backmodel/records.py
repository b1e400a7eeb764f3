"""What goes into a classifier, and what comes out. The fields are those of the HTTP API."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import Field

Span = tuple[int, int]


class Text(NamedTuple):
    """A text. For a relation, `head` and `tail` are its entities, as [start, end) characters."""

    text: str
    head: Span | None = None
    tail: Span | None = None


NO_LABEL = ""  # the label of an example that belongs to no class


class Example(NamedTuple):
    text: Text
    label: str


class Label(NamedTuple):
    """A class. Its name, description and related words all count as evidence for it.

    A `catch_all` class also takes what fits no other. With None, a name like "other" does.
    """

    name: str
    description: str | None = None
    related: tuple[str, ...] = ()
    catch_all: bool | None = None


@dataclass(frozen=True)
class Evidence:
    """A support that weighed on a prediction: an example, or a label's name or description.

    `attention[i][j]` is how much `query_words[i]` attends to `words[j]`. Each row sums to 1.
    """

    text: str
    label: str
    weight: float
    words: list[str]
    query_words: list[str]
    attention: list[list[float]]


@dataclass(frozen=True)
class Prediction:
    """The answer for one text.

    `label` is the best label, or None when none fits. `labels` holds every label that was
    chosen. `scores` runs from best to worst. `truncated` says that the text's end was not read,
    and `unreadable` that the encoder knows almost none of its characters. With
    `precision`, `min_score` is the threshold that it led to.
    """

    label: str | None
    labels: list[str]
    scores: dict[str, float]
    truncated: bool
    evidence: Annotated[list[Evidence] | None, Field(exclude_if=lambda it: it is None)] = None
    unreadable: bool = False
    min_score: Annotated[float | None, Field(exclude_if=lambda it: it is None)] = None

    def as_dict(self) -> dict[str, Any]:
        """The prediction as JSON values. `evidence` and `min_score` are there only if set."""
        # `asdict` would copy each score by itself, which takes longer than classifying.
        fields = {**vars(self), "labels": list(self.labels), "scores": dict(self.scores)}
        if self.min_score is None:
            del fields["min_score"]
        if (evidence := fields.pop("evidence")) is not None:
            fields["evidence"] = list(map(asdict, evidence))
        return fields


class Scored(NamedTuple):
    """With `abstain`, `fit` is the number that `abstain_threshold` is compared with.

    A text `is_unsure` if it got no label, a low score or a catch-all label, or fits no label well.
    """

    prediction: Prediction
    fit: float
    is_unsure: bool
