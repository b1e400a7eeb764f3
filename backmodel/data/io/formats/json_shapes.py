"""Finding the records in a JSON document, wherever they lie in it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from backmodel.data.io.cells import split_named
from backmodel.data.io.columns import ReadOptions, is_main_text, recognised, usual_columns
from backmodel.data.io.exports.chats import is_chat
from backmodel.data.io.exports.example_lists import example_columns
from backmodel.data.io.table import TOP_ROWS, Cells
from backmodel.phrases import counted, folded, listed

Path = tuple[str, ...]

_OUT_OF_SCOPE = "oos_"  # CLINC150's prefix for the rows that belong to no class


class _Claim(NamedTuple):
    """How much a list of objects looks like a document's records. Greater is better."""

    is_labelled: bool
    has_main_text: bool
    size: int
    text: str  # the key of its texts


def records_in(document: Any, options: ReadOptions) -> tuple[list[Cells], list[str]]:
    """The rows of a list, of an object of columns, of one record, or of an object's lists.

    With them come notes on what was left out.
    """
    if not isinstance(document, dict):
        return list(map(as_record, document if isinstance(document, list) else [document])), []
    if columns := _as_columns(document, options):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)], []
    lists = dict(_lists(document))
    if not (groups := _groups(document, lists, options)):
        return [document], []
    notes = []
    if outside := sum(len(lists[path]) for path in groups if path[-1].startswith(_OUT_OF_SCOPE)):
        notes.append(f"read {counted(outside, 'out-of-scope row')} as unlabelled")
    if others := [".".join(path) for path, items in lists.items() if items and path not in groups]:
        read = listed([".".join(path) for path in groups])
        notes.append(f"read the records under {read}, and not {listed(others)}")
    return list(_rows({path: lists[path] for path in groups}, options)), notes


def as_record(item: Any) -> Cells:
    """An object, a `[text, label]` pair or a bare text, as cells."""
    match item:
        # FewRel's entities are `[name, id, mentions]`, and a mention is its tokens' positions.
        case {"tokens": tokens, "h": [_, _, [[*head], *_]], "t": [_, _, [[*tail], *_]]}:
            return {"text": tokens, "head": head[:1] + head[-1:], "tail": tail[:1] + tail[-1:]}
        case dict():
            return item
        case [text, label]:
            return {"text": text, "label": label}
    return {"text": item}


def _as_columns(document: dict[str, Any], options: ReadOptions) -> list[list[Any]] | None:
    """The columns of `{"text": [...], "label": [...]}`, or of pandas' `{"text": {"0": ...}}`."""
    if recognised(list(document), options) < min(2, len(document)):
        return None
    columns = [list(v.values()) if isinstance(v, dict) else v for v in document.values()]
    if all(isinstance(column, list) for column in columns) and len(set(map(len, columns))) == 1:
        return columns
    return None


def _lists(document: dict[str, Any], path: Path = ()) -> Iterator[tuple[Path, list[Any]]]:
    """Those under any depth of objects. A list within a list belongs to that list's record."""
    for key, value in document.items():
        if isinstance(value, list):
            yield (*path, key), value
        elif isinstance(value, dict):
            yield from _lists(value, (*path, key))


def _groups(
    document: dict[str, Any], lists: Mapping[Path, list[Any]], options: ReadOptions
) -> list[Path]:
    """The lists that hold the records. None of them do, if the document is itself one record."""
    own = [key for key, value in document.items() if isinstance(value, str)]
    is_record = recognised(own, options) == 2 or any(is_main_text(key, options) for key in own)
    if is_record or any(map(is_chat, document.values())):
        return []
    claims = {path: claim for path, items in lists.items() if (claim := _claim(items, options))}
    if claims:
        best = max(claims.values())
        return [path for path, claim in claims.items() if claim.text == best.text]
    # No key is a usual one. Any list of objects will do, so that the error can offer its keys.
    of_objects = [path for path, items in lists.items() if any(isinstance(i, dict) for i in items)]
    top: list[Path] = [path for path in lists if len(path) == 1]
    if len(top) == len(document) or any(path in top for path in of_objects):
        return top
    if recognised(list(document), options):
        return []
    return top or sorted(of_objects, key=lambda path: len(lists[path]))[-1:]


def _claim(items: Sequence[Any], options: ReadOptions) -> _Claim | None:
    top = [cell for it in items[:TOP_ROWS] if isinstance(it, dict) for cell in it.items()]
    keys = list(dict(top))
    of_lists = list({key: None for key, value in top if isinstance(value, list)})
    main = [key for key in keys if is_main_text(key, options)]
    if not main and (examples := example_columns(of_lists)):
        return _Claim(True, True, len(items), folded(examples[0]))
    if not (texts := main or usual_columns(keys)[0]):
        return None
    return _Claim(recognised(keys, options) == 2, bool(main), len(items), folded(texts[0]))


def _rows(groups: Mapping[Path, list[Any]], options: ReadOptions) -> Iterator[Cells]:
    """A group's name is a part of the rows (`train`), a label, or a mere wrapper (`data`)."""
    shared = set.intersection(*map(set, groups))
    claims = (_claim(items, options) for items in groups.values())
    are_labelled = any(claim and claim.is_labelled for claim in claims)
    for path, items in groups.items():
        name = "/".join(key for key in path if key not in shared) or path[-1]
        part = split_named(name.removeprefix(_OUT_OF_SCOPE))
        for record in map(as_record, items):
            if part and name.startswith(_OUT_OF_SCOPE):
                yield {**record, "label": None, "split": part}
            elif are_labelled or recognised(list(record), options) == 2:
                yield {**record, "split": part} if part else record
            else:
                yield {**record, "label": name} if len(groups) > 1 or "head" in record else record
