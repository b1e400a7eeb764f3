"""From what a user names as data to a corpus."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from backmodel.cleaning import Cleaner
from backmodel.data.audit import audit
from backmodel.data.corpus import Corpus
from backmodel.data.io.columns import ReadOptions
from backmodel.data.sources import read_source
from backmodel.data.splits import SPLITS
from backmodel.errors import DataError
from backmodel.phrases import counted, listed
from backmodel.records import Label

_DEFAULTS = ReadOptions()


def load_corpus(
    sources: Sequence[str | Path] | str | Path,
    options: ReadOptions = _DEFAULTS,
    home: str | Path | None = None,
) -> Corpus:
    """Read files, folders, `s3://` addresses and named data sets into one corpus.

    Its `warnings` count every row that was left out, and every fault in the rows that were kept.
    Named data sets are downloaded under `home`.
    """
    sources = [sources] if isinstance(sources, str | Path) else sources
    parts = [read_source(source, options, home).corpus for source in sources]
    return merge([_cleaned(it) if options.clean or it.wants_cleaning else it for it in parts])


def _cleaned(corpus: Corpus) -> Corpus:
    return replace(
        corpus, texts=list(map(Cleaner.of(corpus.examples()), corpus.texts)), is_cleaned=True
    )


def merge(parts: Sequence[Corpus]) -> Corpus:
    """Join corpora in order, and audit the whole. Equal labels are one class."""
    if not parts:
        raise DataError("No data was given. Name a file, a folder or a data set with --data.")
    partitions = [name for part in parts for name in part.partitions or [""] * len(part)]
    given_splits, disputes = _settle_splits(parts)
    described = [it for part in parts for it in part.described.values() if it != Label(it.name)]
    corpus = Corpus(
        texts=[text for part in parts for text in part.texts],
        labels=[label for part in parts for label in part.labels],
        descriptions=dict(ChainMap(*(dict(part.descriptions) for part in parts))),
        described={label.name: label for label in reversed(described)},
        given_splits=given_splits,
        origins=dict(ChainMap(*(dict(part.origins) for part in parts))),
        partitions=partitions if any(partitions) else None,
        is_cleaned=all(part.is_cleaned for part in parts),
    )
    warnings = [warning for part in parts for warning in part.warnings]
    return replace(corpus, warnings=(*warnings, *disputes, *audit(corpus)))


def _settle_splits(parts: Sequence[Corpus]) -> tuple[dict[str, str], list[str]]:
    """Where sources disagree, the class is held out, so that none of them has its test spoilt."""
    claims = {claim for part in parts for claim in part.given_splits.items()}
    splits = dict(sorted(claims, key=lambda claim: (claim[0], SPLITS.index(claim[1]))))
    disputed = sorted({label for label, split in claims if splits[label] != split})
    warning = (
        f"The sources disagree on the split of {counted(len(disputed), 'class')}; "
        f"test overrules val, and val overrules train: {listed(disputed)}."
    )
    return splits, [warning] if disputed else []
