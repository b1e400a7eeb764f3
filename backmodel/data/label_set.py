"""The classes to classify into, gathered from examples, names and descriptions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from backmodel.data.corpus import Corpus
from backmodel.data.io.columns import ColumnError, ReadOptions
from backmodel.data.io.descriptions import read_label_file, read_labels
from backmodel.data.io.files import File
from backmodel.data.sources import read_source
from backmodel.errors import DataError
from backmodel.phrases import counted, listed, tidy
from backmodel.records import Example, Label


@dataclass(frozen=True)
class LabelSet:
    """What `Classifier.prepare` takes."""

    examples: Sequence[Example]
    labels: Sequence[Label]
    warnings: Sequence[str]

    @classmethod
    def of(cls, corpus: Corpus, labels: Sequence[Label]) -> Self:
        """The warnings name what the file beside the corpus lists, and `labels` lacks."""
        warnings = list(corpus.warnings)
        if unused := sorted(corpus.described.keys() - {label.name for label in labels}):
            warnings.append(
                f"Left out {counted(len(unused), 'label')} that the labels file lists and no row "
                f"has: {listed(unused)}. To use one, give it a row, even if only of its name."
            )
        return cls(corpus.examples(), labels, warnings)


def read_for_import(source: str, options: ReadOptions, home: str | Path | None = None) -> LabelSet:
    """All that a source has for a stored task. It may be a labels file, or a task's export."""
    if source.endswith(".labels.json"):
        return LabelSet([], list(read_labels(File.at(source)).values()), [])
    corpus = read_source(source, options, home, keep_numbers=True).corpus
    return LabelSet(corpus.examples(), list(corpus.described.values()), corpus.warnings)


def read_label_set(
    examples: str | None,
    names: Sequence[str],
    label_file: str | None,
    options: ReadOptions,
    home: str | Path | None = None,
) -> LabelSet:
    """A description in `label_file` takes the place of one that came with the examples."""
    corpus = _read_examples(examples, options, home) if examples else Corpus([], [])
    labels = [
        *(Label(tidy(name)) for name in names),
        *corpus.task_labels(),
        *(read_label_file(File.at(label_file), options.encoding) if label_file else ()),
    ]
    # A bare name takes nothing from a label that is described elsewhere.
    by_name = {it.name: it for it in (*labels, *(it for it in labels if it != Label(it.name)))}
    return LabelSet.of(corpus, list(by_name.values()))


def _read_examples(source: str, options: ReadOptions, home: str | Path | None) -> Corpus:
    if not options.header:
        # It may be the texts to classify alone that have no header.
        with suppress(DataError):
            headed = replace(options, header=True, text_columns=())
            return read_source(source, headed, home, keep_numbers=True).corpus
    try:
        return read_source(source, options, home, keep_numbers=True).corpus
    except ColumnError as error:
        # The text columns that were named may be those of the texts to classify alone.
        try:
            usual = replace(options, text_columns=())
            return read_source(source, usual, home, keep_numbers=True).corpus
        except ColumnError:
            raise error from None
