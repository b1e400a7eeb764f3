"""A task as a user names it: its examples and labels, with any tests and unlabelled texts."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from backmodel.data import named, stored
from backmodel.data.corpus import Corpus
from backmodel.data.io.columns import ColumnError, ReadOptions
from backmodel.data.io.descriptions import read_label_file, read_labels
from backmodel.data.io.export import fields_of
from backmodel.data.io.files import File
from backmodel.data.io.unlabelled import texts_in
from backmodel.data.sources import read_source
from backmodel.errors import DataError
from backmodel.phrases import counted, listed, tidy
from backmodel.records import NO_LABEL, Example, Label, Text
from backmodel.tasks.edits import Edit
from backmodel.tasks.records import Content, Kind

T = TypeVar("T")


@dataclass(frozen=True)
class LabelSet:
    """What `Classifier.prepare` takes. `stored` is the revision that it came from, if any."""

    examples: Sequence[Example]
    labels: Sequence[Label]
    warnings: Sequence[str]
    tests: Sequence[Example] = ()
    unlabelled: Sequence[Text] = ()
    stored: Content | None = field(default=None, repr=False)

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.stored.settings if self.stored else {}

    def known(self, tests: Sequence[Example]) -> list[Example]:
        """Those that have one of its labels, or none."""
        names = {NO_LABEL, *(label.name for label in self.labels)}
        return [it for it in tests if it.label in names]

    def as_edit(self, replacing: Kind | None = None, teacher: str | None = None) -> Edit:
        """The edit that stores it, in place of all the rows of the kind that it is `replacing`."""
        if replacing == "examples" and not teacher:
            edit = Edit.replacing(self.examples, self.labels)
        else:
            edit = Edit(
                labels=[] if teacher else list(map(fields_of, self.labels)),
                add=self.examples,
                teacher=teacher,
                replace=[replacing] if replacing else [],
            )
        return replace(edit, add_tests=self.tests, add_unlabelled=self.unlabelled)

    @classmethod
    def of(cls, corpus: Corpus, labels: Sequence[Label]) -> Self:
        """The warnings name what the file beside the corpus lists, and `labels` lacks."""
        warnings = list(corpus.warnings)
        if unused := sorted(corpus.described.keys() - {label.name for label in labels}):
            warnings.append(
                f"Left out {counted(len(unused), 'label')} that the labels file lists and no row "
                f"has: {listed(unused)}. To use one, give it a row, even if only of its name."
            )
        return cls(_rows(corpus), labels, warnings)


def read_label_set(
    examples: str | None,
    names: Sequence[str],
    label_file: str | None,
    options: ReadOptions,
    home: str | Path | None = None,
    *,
    tests: str | None = None,
    unlabelled: str | None = None,
) -> LabelSet:
    """`label_file`, `tests` and `unlabelled` take the place of what came with the examples."""
    if examples and stored.is_task(examples):
        it = stored.read_content(examples, options.tasks_uri, home, unlabelled=not unlabelled)
        found = LabelSet(it.examples, it.labels, [], it.tests, it.unlabelled, it)
    else:
        corpus = _read_labelled(examples, options, home) if examples else Corpus([], [])
        found = LabelSet.of(corpus, _merged(names, corpus.task_labels(), label_file, options))
    labels = _merged(names, found.labels, label_file, options) if found.stored else found.labels
    found, warnings = replace(found, labels=labels), list(found.warnings)
    if examples == named.EXAMPLE:
        tests, unlabelled = tests or examples, unlabelled or examples
    if tests:
        rows, notes = _either_way(lambda it: read_rows(tests, "tests", it, home), options)
        _refuse_labels({label for _, label in set(rows).difference(found.known(rows))})
        found, warnings = replace(found, tests=rows), [*warnings, *notes]
    if unlabelled:
        rows, notes = _either_way(lambda it: read_rows(unlabelled, "unlabelled", it, home), options)
        found, warnings = replace(found, unlabelled=[it.text for it in rows]), [*warnings, *notes]
    return replace(found, warnings=warnings)


def read_rows(
    source: str, kind: Kind, options: ReadOptions, home: str | Path | None = None
) -> tuple[Sequence[Example], Sequence[str]]:
    """A source as tests or unlabelled texts, and its warnings. A task gives its own."""
    if stored.is_task(source):
        content = stored.read_content(source, options.tasks_uri, home, unlabelled=kind != "tests")
        return content.rows(kind), []
    if source == named.EXAMPLE:
        source = str(named.EXAMPLE_TESTS if kind == "tests" else named.EXAMPLE_UNLABELLED)
        options = ReadOptions()
    if kind == "unlabelled" and not named.is_named(source):
        texts, notes = texts_in(File.at(source), options)
        return [Example(text, NO_LABEL) for text in texts], notes
    corpus = read_source(source, options, home, keep_numbers=True).corpus
    return _rows(corpus), corpus.warnings


def read_for_import(
    source: str,
    options: ReadOptions,
    home: str | Path | None = None,
    kind: Kind | None = None,
    teacher: str | None = None,
) -> LabelSet:
    """What a source has for a stored task. With no `kind`, examples, or the whole bundled task."""
    if kind == "tests":
        rows, warnings = read_rows(source, kind, options, home)
        return LabelSet([], [], warnings, tests=rows)
    if kind == "unlabelled":
        rows, warnings = read_rows(source, kind, options, home)
        return LabelSet([], [], warnings, unlabelled=[it.text for it in rows])
    if source.endswith(".labels.json"):
        return LabelSet([], list(read_labels(File.at(source)).values()), [])
    if stored.is_task(source):
        content = stored.read_content(source, options.tasks_uri, home, unlabelled=False)
        return LabelSet(content.examples_by(teacher), content.labels, [])
    if source == named.EXAMPLE and not kind:
        return read_label_set(source, (), None, options)
    corpus = read_source(source, options, home, keep_numbers=True).corpus
    return LabelSet(_rows(corpus), list(corpus.described.values()), corpus.warnings)


def _rows(corpus: Corpus) -> list[Example]:
    return [*corpus.examples(), *(Example(text, NO_LABEL) for text in corpus.without_label)]


def _merged(
    names: Sequence[str], own: Sequence[Label], label_file: str | None, options: ReadOptions
) -> list[Label]:
    labels = [
        *(Label(tidy(name)) for name in names),
        *own,
        *(read_label_file(File.at(label_file), options.encoding) if label_file else ()),
    ]
    # A bare name takes nothing from a label that is described elsewhere.
    by_name = {it.name: it for it in (*labels, *(it for it in labels if it != Label(it.name)))}
    return list(by_name.values())


def _refuse_labels(unknown: set[str]) -> None:
    if unknown:
        raise DataError(
            f"The tests have {counted(len(unknown), 'label')} that the task lacks: "
            f"{listed(sorted(unknown))}. If one marks texts that should be refused, give it as "
            "--none-label. If it is a class, add it with --label."
        )


def _read_labelled(source: str, options: ReadOptions, home: str | Path | None) -> Corpus:
    return _either_way(lambda it: read_source(source, it, home, keep_numbers=True).corpus, options)


def _either_way(read: Callable[[ReadOptions], T], options: ReadOptions) -> T:
    """A command's files share its flags, and those for columns may be meant for another file."""
    if not options.header:
        with suppress(DataError):
            return read(replace(options, header=True, text_columns=()))
    try:
        return read(options)
    except ColumnError as error:
        try:
            return read(replace(options, text_columns=()))
        except ColumnError:
            raise error from None
