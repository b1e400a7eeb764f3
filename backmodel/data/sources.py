"""Reading one source: a file, a folder, a named data set or a stored task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from backmodel.data import named, stored
from backmodel.data.audit import doubts
from backmodel.data.bao import bao_classes
from backmodel.data.corpus import Corpus
from backmodel.data.io.cells import label_of, labels_of, split_named, text_of
from backmodel.data.io.columns import NO_LABEL_MARK, Columns, ReadOptions, find_columns
from backmodel.data.io.descriptions import is_about_labels, labels_beside
from backmodel.data.io.files import File
from backmodel.data.io.formats import READERS, open_table
from backmodel.data.io.formats.dialogflow import is_phrases
from backmodel.data.io.table import Place, Table
from backmodel.errors import DataError
from backmodel.phrases import counted, listed, tidy
from backmodel.records import Label, Text


@dataclass(frozen=True)
class Source:
    """A source's usable rows, and the tables and columns that they came from."""

    corpus: Corpus
    tables: Sequence[tuple[Table, Columns]]


def read_source(
    source: str | Path,
    options: ReadOptions,
    home: str | Path | None = None,
    *,
    keep_numbers: bool = False,
) -> Source:
    """The corpus's warnings account for all that was left out. It has at least one row.

    `keep_numbers` leaves a benchmark's classes unnamed, for a caller who is answered in its labels.
    Such a caller may also get no rows: a stored task of names, or texts that are all of no class.
    """
    if stored.is_task(source):
        name, corpus = stored.read_task(str(source), options.tasks_uri, home)
        if not (corpus or keep_numbers):
            raise DataError(f"{name} has no examples. Add some with `backmodel task import`.")
        return Source(corpus, [])
    if named.is_named(source):
        name, options = str(source), ReadOptions(none_label=options.none_label)
        files = [File.at(path) for path in named.fetch(name, home)]
    else:
        file = File.at(source)
        if not file.exists():
            names = ", ".join([named.EXAMPLE, *named.PUBLISHED])
            raise DataError(
                f"{file.name} does not exist. Give a file, a folder, or one of {names}."
            )
        name, files = file.name, _tables_in(file) or [file]

    rows = _Rows(keep_numbers)
    for file in files:
        rows.read(file, options, partition=split_named(file.stem) if len(files) > 1 else None)
    if not (rows.texts or (keep_numbers and rows.without_label)):
        raise DataError(" ".join([f"{name} has no row with a text and a label.", *rows.warnings]))
    return Source(rows.corpus(name), rows.tables)


def _tables_in(folder: File) -> list[File]:
    """The files of a folder such as `train.csv` and `test.csv`; none if it has class folders."""
    contents = folder.contents() if folder.location.is_folder() else {}
    if phrases := list(filter(is_phrases, contents.values())):
        return phrases
    if any(len(path.parts) > 1 and file.format not in READERS for path, file in contents.items()):
        return []
    return [f for f in contents.values() if f.format in READERS and not is_about_labels(f)]


@dataclass
class _Rows:
    """The usable rows of a source's files so far, by column."""

    keep_numbers: bool
    texts: list[Text] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    without_label: list[Text] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    partitions: list[str] = field(default_factory=list)
    described: dict[str, Label] = field(default_factory=dict)
    tables: list[tuple[Table, Columns]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def read(self, file: File, options: ReadOptions, partition: str | None) -> None:
        beside, first = labels_beside(file), len(self.labels)
        known = beside or {}
        numbered = beside == {} or any(map(str.isdecimal, known))
        table = open_table(file, replace(options, numbered=numbered))
        columns = find_columns(table, options)
        # The caches also make equal strings one object, which halves a large corpus's memory.
        name_of = cache(lambda label: known[label].name if label in known else label)
        part_of = cache(lambda name: split_named(name) or name)

        lacking: dict[str, list[Place]] = {"text": [], "label": []}
        tagged: list[Place] = []
        empty: list[Place] = []
        none = {NO_LABEL_MARK, tidy(options.none_label or NO_LABEL_MARK)}
        for place, text, given, split, part in _values(table, columns):
            if not text.text or given is None:
                lacking["label" if text.text else "text"].append(place)
                continue
            if not given:
                empty.append(place)
            if not (labels := [it for it in given if none.isdisjoint([it, name_of(it)])]):
                self.without_label.append(text)
            if len(labels) > 1:
                tagged.append(place)
            for label in labels:
                self.texts.append(text)
                self.labels.append(name_of(label))
                self.splits.append(part_of(split))
                self.partitions.append(part_of(part) or partition or "")
        if empty and len(self.labels) == first:  # Nobody has labelled this file yet.
            del self.without_label[-len(empty) :]
            lacking["label"], empty = [*lacking["label"], *empty], []
        if beside is None and not (columns.split or self.keep_numbers):
            self._name_bao_classes(file, table, first)

        for entry in known.values():
            if entry != Label(entry.name) or entry.name not in self.described:
                self.described[entry.name] = entry
        self.tables.append((table, columns))
        self.warnings += table.notes
        self.warnings += [
            f"{table.name}: skipped {counted(len(places), 'row')} with no {what} "
            f"({table.unit} {listed(places)})."
            for what, places in lacking.items()
            if places
        ]
        self.warnings += doubts(table, columns, set(self.labels[first:]), options)
        if empty:
            self.warnings.append(
                f"{table.name}: read {counted(len(empty), 'row')} with an empty list of labels as "
                f"belonging to none ({table.unit} {listed(empty)}). Training passes over them."
            )
        if tagged:
            self.warnings.append(
                f"{table.name}: read {counted(len(tagged), 'row')} with several labels as one row "
                f"for each ({table.unit} {listed(tagged)})."
            )

    def _name_bao_classes(self, file: File, table: Table, first: int) -> None:
        """The rows from `first` on are those of `file`."""
        numbers = self.labels[first:]
        if classes := bao_classes(file, table, set(numbers)):
            self.labels[first:] = [classes[number].name for number in numbers]
            self.splits[first:] = [classes[number].split for number in numbers]
            self.warnings.append(
                f"{file.name}: took its numbers for the classes of Bao et al. (2020), with their "
                "names and their split. If they are other classes, rename the file."
            )

    def corpus(self, name: str) -> Corpus:
        """A `split` column divides classes if it can; otherwise it divides rows."""
        pairs = {pair for pair in zip(self.labels, self.splits, strict=True) if pair[1]}
        given, partitions, warnings = dict(sorted(pairs)), self.partitions, self.warnings
        if pairs and (reason := _why_not_a_class_split(pairs)):
            given = {}
            partitions = [a or b for a, b in zip(partitions, self.splits, strict=True)]
            warnings = [
                *warnings,
                f"{name}: its split divides rows, not classes ({reason}).",
            ]
        origins = dict.fromkeys(self.labels, name)
        return Corpus(
            texts=self.texts,
            labels=self.labels,
            descriptions={
                k: v.description
                for k, v in self.described.items()
                if v.description and k in origins
            },
            described=self.described,
            given_splits=given,
            origins=origins,
            partitions=partitions if any(partitions) else None,
            warnings=tuple(warnings),
            without_label=self.without_label,
        )


def _values(
    table: Table, columns: Columns
) -> Iterator[tuple[Place, Text, list[str] | None, str, str]]:
    """Each row's place, text, labels, split and partition. What a row lacks is blank, or None."""
    for place, cells in table.rows():
        try:
            cell = cells.get(columns.label) if columns.label else None
            yield (
                place,
                text_of(cells, columns),
                [] if cell == [] else labels_of(cell) or None,
                label_of(cells.get(columns.split)) if columns.split else "",
                label_of(cells.get(columns.partition)) if columns.partition else "",
            )
        except ValueError as error:
            raise table.error(place, str(error)) from None


def _why_not_a_class_split(pairs: set[tuple[str, str]]) -> str | None:
    split_of = dict(pairs)
    if shared := sorted({label for label, split in pairs if split_of[label] != split}):
        return f"{counted(len(shared), 'label')} in more than one part: {listed(shared, 2)}"
    names = sorted(set(split_of.values()))
    if unknown := [name for name in names if not split_named(name)]:
        return f"it has {listed(unknown, 2)} where a class split has train, val or test"
    return f"every row is in {names[0]!r}" if len(names) == 1 else None
