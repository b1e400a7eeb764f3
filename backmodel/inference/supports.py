"""A task's examples and labels, as the texts to encode and the classes that each supports."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from backmodel.cancellation import cancellable
from backmodel.cleaning import Cleaner
from backmodel.errors import InputError
from backmodel.inference.lazy import cached_property
from backmodel.inference.matching import SupportText
from backmodel.inference.names import is_catch_all, label_texts
from backmodel.model import Model, text_hash
from backmodel.nn.tensors import Kind
from backmodel.phrases import plain, suggestion
from backmodel.records import Example, Label, Text


@dataclass(frozen=True)
class Supports:
    """Everything is sorted, so that no score depends on the order in which anything was given.

    Attributes:
        texts: What is encoded. An example with several labels is here once.
        given: The examples as they were given, by their place in `texts`.
        entries: In order of class.
    """

    labels: tuple[str, ...]
    catch_all: list[bool]
    texts: list[Text]
    given: dict[int, Text]
    entries: list[SupportText]

    @classmethod
    def of(
        cls,
        model: Model,
        examples: Sequence[Example],
        labels: Sequence[Label],
        cleaner: Cleaner | None,
    ) -> "Supports":
        described = {label: Label(label) for _, label in examples} | {it.name: it for it in labels}
        _check(model, examples, described)
        names = tuple(sorted(described))
        catch_all = [is_catch_all(described[name]) for name in names]
        self = cls(names, catch_all if not all(catch_all) else [False] * len(names), [], {}, [])

        by_label = defaultdict(list)
        # A repeated row is no more evidence.
        for text, label in sorted(set(examples), key=repr):
            by_label[label].append(text)
        places: dict[Text, int] = {}
        for way, name in enumerate(cancellable(names)):
            for text in cancellable(by_label[name]):
                if text not in places:
                    places[text] = len(self.texts)
                    self.given[places[text]] = text
                    self.texts.append(cleaner(text) if cleaner else text)
                self.entries.append(SupportText(places[text], way, Kind.EXAMPLE))
            if model.network.reads_names:
                for text, kind in label_texts(
                    described[name],
                    has_examples=bool(by_label[name]),
                    prompts=model.network.reads_prompts,
                    named=not self.catch_all[way],
                ):
                    self.entries.append(SupportText(len(self.texts), way, kind))
                    self.texts.append(text)
        return self

    def chosen(self, use_names: bool) -> list[SupportText]:
        """The entries with or without names. Raises if that leaves a class with nothing."""
        entries = [each for each in self.entries if use_names or each.kind == Kind.EXAMPLE]
        supported = {each.way for each in entries}
        for way, label in enumerate(self.labels):
            if way not in supported and not self.catch_all[way]:
                problem = f"{label!r} has no examples, and"
                if use_names:
                    remedy = "this model cannot read names. Give it some."
                    raise InputError("labels", f"{problem} {remedy}")
                raise InputError(
                    "use_names", f"{problem} only its name. Give it some, or use names."
                )
        return entries

    def places(self, labels: Collection[str]) -> list[int]:
        """The classes of these labels, in order."""
        wanted = set(labels)
        if label := min(wanted.difference(self.labels), default=None):
            hint = suggestion(label[:80], self.labels)[:200]
            raise InputError("labels", f"the task has no label {label[:80]!r}. {hint}")
        return [way for way, label in enumerate(self.labels) if label in wanted]

    def trained_on(self, model: Model) -> set[int]:
        """The examples that the encoder trained on. With no record, all those of its classes."""
        if model.trained_texts is not None:
            if not model.trained_texts:
                return set()
            return {
                place
                for place, text in self.given.items()
                if {text_hash(text), text_hash(self.texts[place])} & model.trained_texts
            }
        seen = set(model.record.seen(self.labels))
        examples = (each for each in self.entries if each.kind == Kind.EXAMPLE)
        return {each.text for each in examples if self.labels[each.way] in seen}

    def ways_of(self, text: Text) -> list[int]:
        """The classes of which `text` is an example: as it is, or else in any case and spacing."""
        alike = self._examples.get(_folded(text), ())
        same = [each for each in alike if self.texts[each.text] == text]
        return [each.way for each in same or alike]

    @cached_property
    def _examples(self) -> dict[Text, list[SupportText]]:
        examples = defaultdict(list)
        for entry in self.entries:
            if entry.kind == Kind.EXAMPLE:
                examples[_folded(self.texts[entry.text])].append(entry)
        return examples


def _folded(text: Text) -> Text:
    return text._replace(text=plain(text.text))


def _check(model: Model, examples: Sequence[Example], labels: Collection[str]) -> None:
    if not labels:
        raise InputError("labels", "there are no classes. Give examples, labels or both.")
    if examples and not model.network.reads_examples:
        raise InputError(
            "examples",
            f"this model is {model.settings.method}, which is zero-shot only. Give it labels "
            "and no examples, or use a model of another method.",
        )
