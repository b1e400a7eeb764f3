"""What is worth knowing about a corpus before training on it. Nothing here changes a row."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from backmodel.data.corpus import Corpus
from backmodel.data.io.columns import Columns, ReadOptions, usual_columns
from backmodel.data.io.table import Table
from backmodel.data.splits import MIN_ROWS, SPLITS, split_classes
from backmodel.errors import DataError
from backmodel.phrases import counted, folded, listed


def audit(corpus: Corpus) -> list[str]:
    """One warning for each kind of fault that the corpus has, with a count and samples."""
    return [*_about_labels(corpus), *_about_repeats(corpus)]


def doubts(
    table: Table, columns: Columns, labels: Collection[str], options: ReadOptions
) -> Iterator[str]:
    """Signs that a file with these labels needs another flag to be read as it was meant."""
    if table.header and columns.label in labels and not any(usual_columns(table.columns)):
        yield (
            f"{table.name}: the column {columns.label!r} is named like one of its labels. If the "
            "first row is not a header, give --no-header, and name the columns by number."
        )
    for separator in "" if options.tag_separator else "#|;,/+":
        if joined := _joined_tags(labels, separator):
            yield (
                f"{table.name}: read {listed(joined, 2)} as one label. If such cells hold several, "
                f"give --tag-separator '{separator}'."
            )


def _joined_tags(labels: Collection[str], separator: str) -> list[str]:
    """Labels whose parts are all found elsewhere. A slash may be a path, so it needs them whole."""
    tags = {label: {tag.strip() for tag in label.split(separator)} - {""} for label in labels}
    times = Counter(tag for own in tags.values() for tag in own)
    known = labels if separator == "/" else {tag for tag in times if times[tag] > 1}
    return sorted(it for it, own in tags.items() if len(own) > 1 and own.issubset(known))


def _about_labels(corpus: Corpus) -> Iterator[str]:
    rows = corpus.rows_by_label
    if small := [label for label in rows if len(rows[label]) < MIN_ROWS]:
        yield (
            f"{counted(len(small), 'class')} too small to both train and score on, "
            f"with fewer than {MIN_ROWS} rows: {listed(small)}."
        )
    spellings = defaultdict(list)
    for label in rows:
        spellings[folded(label) if not _is_number(label) else label].append(label)
    if alike := [label for labels in spellings.values() if len(labels) > 1 for label in labels]:
        yield (
            f"{counted(len(alike), 'label')} differ only in case or separators, "
            f"and are kept apart: {listed(alike, 6)}."
        )
    if all(_is_number(label) and label not in corpus.descriptions for label in rows):
        yield (
            "The labels are numbers, which tell a model nothing. If the classes have names, choose "
            "that column with --label-column, or give them in a .labels.json file."
        )


def _is_number(label: str) -> bool:
    return label.lstrip("-").replace(".", "").isdecimal()


def _about_repeats(corpus: Corpus) -> Iterator[str]:
    counts = Counter(corpus.texts)
    repeated = defaultdict(list)
    for row, text in enumerate(corpus.texts):
        if counts[text] > 1:
            repeated[text].append(row)
    groups = list(repeated.values())

    def samples(some: Iterable[Sequence[int]]) -> str:
        return listed([corpus.texts[rows[0]].text for rows in some], 2)

    copies = [len(rows) - len({corpus.labels[row] for row in rows}) for rows in groups]
    if any(copies):
        copied = (rows for rows, count in zip(groups, copies, strict=True) if count)
        yield f"{counted(sum(copies), 'duplicate row')}, kept: {samples(copied)}."
    if mixed := _straddling(groups, corpus.labels):
        yield f"{counted(len(mixed), 'text')} under more than one label, kept: {samples(mixed)}."
    if mixed and (shared := _straddling(mixed, _class_split_of_each_row(corpus))):
        yield f"{counted(len(shared), 'text')} shared between class splits: {samples(shared)}."
    if corpus.partitions and (shared := _straddling(groups, corpus.partitions)):
        yield f"{counted(len(shared), 'text')} shared between row splits: {samples(shared)}."


def _straddling(groups: Sequence[list[int]], values: Sequence[str]) -> list[list[int]]:
    """The groups of rows that have more than one of `values`. A blank is not a value."""
    return [rows for rows in groups if len({values[row] for row in rows} - {""}) > 1]


def _class_split_of_each_row(corpus: Corpus) -> list[str]:
    try:
        split = split_classes(corpus)
    except DataError:  # too few classes, which matters only to those who train
        return [""] * len(corpus)
    split_of = {label: name for name in SPLITS for label in getattr(split, name)}
    return [split_of.get(label, "") for label in corpus.labels]
