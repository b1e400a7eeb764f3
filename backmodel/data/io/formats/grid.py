"""A table within a grid of cells, as in CSV and xlsx: perhaps under a title, perhaps with gaps."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from backmodel.data.io.cells import string_of
from backmodel.data.io.columns import ReadOptions, recognised
from backmodel.data.io.table import Row, Table, distinct
from backmodel.limits import MAX_COLUMNS
from backmodel.phrases import counted, tidy

GridRow = tuple[int, Sequence[Any]]

TOP_ROWS = 50


class Fit(NamedTuple):
    """How much a row looks like a header. Greater is better."""

    recognised: int
    earliness: int
    width: int


@dataclass(frozen=True)
class Header:
    """The row of column names. `top` is the grid's first rows, and `index` its place in them.

    A grid with no header is read as if it had a blank one, at -1.
    """

    top: Sequence[Sequence[str]]
    index: int
    fit: Fit

    @property
    def cells(self) -> Sequence[str]:
        return self.top[self.index] if self.index >= 0 else [""] * self.fit.width

    @property
    def names(self) -> tuple[str, ...]:
        """A column with no name is `column N`."""
        return tuple(distinct(tidy(cell) or f"column {n}" for n, cell in enumerate(self.cells, 1)))


def find_header(grid: Iterable[GridRow], options: ReadOptions) -> Header:
    """The first row that names the columns needed; failing that, the first of the widest rows."""
    width = MAX_COLUMNS.value + 1  # enough to tell that a header is too wide
    top = [list(map(string_of, cells[:width])) for _, cells in islice(grid, TOP_ROWS)] or [[]]
    if not options.header:
        return Header(top, -1, Fit(0, 0, _usual_width(top)))
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in top]
    found = [recognised([tidy(cell) for cell in cells], options) for cells in top]
    index = found.index(2) if 2 in found else _likeliest(found, widths)
    return Header(top, index, Fit(found[index], -index if found[index] else 0, widths[index]))


def _usual_width(top: Sequence[Sequence[str]]) -> int:
    """Of two that are as common, the lesser, so that a stray separator is noticed."""
    widths = Counter(len(cells) for cells in top if not _is_blank(cells))
    return max(sorted(widths), key=lambda width: (width > 1, widths[width]), default=0)


def _likeliest(found: Sequence[int], widths: Sequence[int]) -> int:
    """One known word could be a title's or a datum's, so the shape of the grid decides."""
    padded = [0, *widths, 0]
    starts = [i for i, width in enumerate(widths) if padded[i] < width >= padded[i + 2]]
    widest = [i for i in starts if widths[i] == max(widths[i:])]
    otherwise = range(len(widths)) if max(widths) == 1 else [0]
    likely = (i for i in (*widest, *starts, *otherwise) if found[i])
    return next(likely, widths.index(max(widths)))


def table_under(
    header: Header,
    grid: Callable[[], Iterator[GridRow]],
    name: str,
    unit: str,
    notes: Sequence[str] = (),
) -> Table:
    """The rows below `header`. A column with no name is kept if there is anything in it."""
    if len(header.cells) > MAX_COLUMNS.value:
        raise MAX_COLUMNS.error(f"{name} has")
    titles, names = [tidy(cell) for cell in header.cells], header.names
    below = header.top[header.index + 1 :]
    kept = {
        n: name
        for n, name in enumerate(names)
        if titles[n] or any(n < len(cells) and cells[n].strip() for cells in below)
    }

    def rows() -> Iterator[Row]:
        for place, cells in islice(grid(), header.index + 1, None):
            # Files that were joined end to end repeat their header.
            if _is_blank(cells) or (len(cells) > 1 and cells == header.cells):
                continue
            if len(kept) == len(names) == len(cells):
                yield place, dict(zip(names, cells, strict=True))
            else:
                filled = ((n, c) for n, c in enumerate(cells) if n in kept or not _is_blank([c]))
                yield place, {kept.get(n, f"column {n + 1}"): cell for n, cell in filled}

    if above := sum(not _is_blank(cells) for cells in header.top[: max(header.index, 0)]):
        notes = [f"{name}: skipped {counted(above, unit)} above the header.", *notes]
    return Table(name, list(kept.values()), rows, unit, notes, header=header.index >= 0)


def _is_blank(cells: Sequence[Any]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)
