"""Dividing the rows of every label into training, validation and test rows.

A hash of its text gives each row a place between 0 and 1, and each split owns a band. So a row
keeps its split as others come and go, and copies of a text stay together. Where that leaves too
few rows to decide by, they are also dealt into folds.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from backmodel.cleaning import Cleaner
from backmodel.data.corpus import Corpus
from backmodel.data.io.columns import ReadOptions
from backmodel.data.loading import load_corpus, merge
from backmodel.data.splits import MIN_ROWS, MIN_WAYS, SPLITS, hash_place
from backmodel.data.stored import is_task, read_content
from backmodel.errors import DataError
from backmodel.phrases import counted, listed
from backmodel.tasks.records import PREFIX, Address

# Models that are in service were trained on these bands. Moving one would leak their rows.
_BANDS = {"test": (0.0, 0.15), "val": (0.15, 0.3)}

FOLDS = 3
MIN_SCORED = 200  # validation rows. With fewer, models are chosen by cross-validation.
NEW_SHOTS = 5  # the most examples that a new label is given
MIN_LABELS_TO_WITHHOLD = 8
MAX_NEW_LABELS = 15
NEW_SHARE = 5  # one label in so many


@dataclass(frozen=True)
class RowSplit:
    """Three disjoint sets of rows, each in the order of its texts' hashes.

    Trials do not train on the labels `new`, which stand for those that users will add.
    With few rows there are `folds`. They hold every row but the test rows that the data names.
    """

    train: tuple[int, ...] = field(repr=False)
    val: tuple[int, ...] = field(repr=False)
    test: tuple[int, ...] = field(repr=False)
    new: tuple[str, ...]
    notes: tuple[str, ...] = ()
    folds: tuple[tuple[int, ...], ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return f"{len(self.train):,} train, {len(self.val):,} val, {len(self.test):,} test"

    @property
    def final_rows(self) -> tuple[int, ...]:
        """Those that the chosen model trains on."""
        return sum(self.folds, ()) or self.train + self.val

    @property
    def has_test(self) -> bool:
        """Whether the test rows are kept from the chosen model."""
        return len(self.final_rows) < len(self.train + self.val + self.test)

    def trial_rows(self, corpus: Corpus) -> list[int]:
        """The training rows, less every text that has a new label."""
        withheld = {corpus.texts[row] for row in self.train if corpus.labels[row] in self.new}
        return [row for row in self.train if corpus.texts[row] not in withheld]


def load_with_holdout(
    sources: Sequence[str], holdout: str | None, options: ReadOptions, home: Path | None
) -> Corpus:
    """`load_corpus`, with all of `holdout` as test rows. The hash then picks no more of those."""
    corpus = load_corpus(sources, options, home)
    return corpus if holdout is None else _with_tests(corpus, load_corpus(holdout, options, home))


def with_traffic(
    corpus: Corpus, sources: Sequence[str], options: ReadOptions, home: Path | None
) -> Corpus:
    """A stored task's corpus with its unlabelled texts, and its tests as test rows.

    As in its report, tests count only if there are enough. Those with no label are left out.
    """
    if sole_task(sources) is None:
        return corpus
    from backmodel.engine.report import MIN_TESTS

    content = read_content(sources[0], options.tasks_uri, home)
    read = Cleaner.of(content.examples) if corpus.is_cleaned else lambda text: text
    tests = [(read(text), label) for text, label in content.tests if label]
    if len(tests) >= MIN_TESTS and "test" not in (corpus.partitions or ()):
        texts, labels = zip(*tests, strict=True)
        corpus = _with_tests(corpus, Corpus(texts, labels, is_cleaned=corpus.is_cleaned))
    return replace(corpus, unlabelled=list(map(read, content.unlabelled)))


def sole_task(sources: Sequence[str]) -> str | None:
    """The name of the stored task that is all of the data, if one is."""
    is_sole = len(sources) == 1 and is_task(sources[0])
    return Address.of(sources[0].removeprefix(PREFIX)).name if is_sole else None


def _with_tests(corpus: Corpus, tests: Corpus) -> Corpus:
    both = merge([corpus, tests])
    own = [part if part in SPLITS else "train" for part in corpus.partitions or [""] * len(corpus)]
    partitions = own + ["test"] * (len(both) - len(own))
    return replace(both, partitions=partitions, warnings=tuple(dict.fromkeys(both.warnings)))


def split_rows(corpus: Corpus) -> RowSplit:
    """Validation and test rows are those that the corpus names, or else those that the hash picks.

    A label of four texts or more has one of each, unless the corpus's own split leaves it none.
    """
    places = [hash_place(text.text) for text in corpus.texts]
    given = corpus.partitions or [""] * len(corpus)
    hashed = [part for part in _BANDS if part not in given]
    parts = [
        named if named in _BANDS else _band_of(place, hashed if named == "train" else list(_BANDS))
        for place, named in zip(places, given, strict=True)
    ]
    # Where copies of a text disagree, test overrules val, and val overrules train.
    part_at = dict(sorted(zip(places, parts, strict=True), key=lambda it: SPLITS.index(it[1])))
    kept = [row for row, place in enumerate(places) if part_at[place] == parts[row]]
    borrowers = _lend(corpus, places, part_at, hashed)

    rows: dict[str, list[int]] = {part: [] for part in SPLITS}
    for row in sorted(kept, key=places.__getitem__):
        rows[part_at[places[row]]].append(row)
    if not rows["val"] and len(rows["train"]) > MIN_WAYS:
        rows["val"].append(rows["train"].pop())
    new = _new_labels(corpus, rows["train"], rows["val"])
    folds: tuple[tuple[int, ...], ...] = ()
    if len(rows["val"]) < MIN_SCORED and "val" in hashed:
        dealt = rows["train"] + rows["val"] + rows["test"] * ("test" in hashed)
        folds = _folds(corpus, dealt, places)
    notes = _notes(len(corpus) - len(kept), () if folds else borrowers, new)
    train, val, test = (tuple(rows[part]) for part in SPLITS)
    split = RowSplit(train, val, test, new, notes, folds)

    usable = {corpus.labels[row] for row in split.trial_rows(corpus)}
    if len(usable) < MIN_WAYS or not (val and (test or len(folds) > 1)):
        raise DataError(
            f"Training needs {MIN_WAYS} labels, and rows to spare to score it on. Add labelled "
            "rows. `backmodel classify FILE --examples DATA --model base` needs no training."
        )
    return split


def _folds(
    corpus: Corpus, rows: Sequence[int], places: Sequence[float]
) -> tuple[tuple[int, ...], ...]:
    """Each label deals its texts in turn, from the fold where the last one stopped."""
    fold_at: dict[float, int] = {}
    for row in sorted(rows, key=lambda row: (corpus.labels[row], places[row])):
        fold_at.setdefault(places[row], len(fold_at) % FOLDS)
    ordered = sorted(rows, key=places.__getitem__)
    folds = (tuple(r for r in ordered if fold_at[places[r]] == fold) for fold in range(FOLDS))
    return tuple(filter(None, folds))


def _band_of(place: float, parts: Sequence[str]) -> str:
    return next((part for part in parts if _BANDS[part][0] <= place < _BANDS[part][1]), "train")


def _lend(
    corpus: Corpus, places: Sequence[float], part_at: dict[float, str], hashed: Sequence[str]
) -> list[str]:
    """Move texts between the parts of any label that the hash left short. Returns those labels."""
    needed, borrowers = {"train": MIN_ROWS, **dict.fromkeys(hashed, 1)}, []
    for label, rows in corpus.rows_by_label.items():
        own = sorted({places[row] for row in rows if part_at[places[row]] in needed})
        if len(own) < sum(needed.values()):
            continue
        for part in needed:
            while (sizes := Counter(part_at[place] for place in own))[part] < needed[part]:
                spare = [place for place in own if sizes[part_at[place]] > needed[part_at[place]]]
                part_at[spare[-1 if part == "train" else 0]] = part
                borrowers.append(label)
    return list(dict.fromkeys(borrowers))


def _new_labels(corpus: Corpus, train: Sequence[int], val: Sequence[int]) -> tuple[str, ...]:
    """A fifth of the labels, from those that can supply examples and are not a large share."""
    sizes, scored = Counter(corpus.labels[r] for r in train), {corpus.labels[r] for r in val}
    if len(sizes) < MIN_LABELS_TO_WITHHOLD:
        return ()
    able = [label for label in scored if NEW_SHOTS <= sizes[label] <= len(train) / NEW_SHARE]
    count = min(len(sizes) // NEW_SHARE, MAX_NEW_LABELS)
    return tuple(sorted(sorted(able, key=lambda label: (hash_place(label), label))[:count]))


def _notes(copies: int, borrowers: Sequence[str], new: Sequence[str]) -> tuple[str, ...]:
    notes = [
        f"Withheld {counted(len(new), 'label')}, to stand for new ones: {listed(new)}."
        if new
        else "There are too few labels, or rows, to withhold any as new. Validation scores old "
        "labels only."
    ]
    if borrowers:
        notes.append(
            f"The hash left {counted(len(borrowers), 'small label')} short of rows in some split. "
            f"The rows that filled it may move when rows are added: {listed(borrowers)}."
        )
    if copies:
        notes.append(f"Left out {counted(copies, 'row')} whose text is also a held-out row's.")
    return tuple(notes)
