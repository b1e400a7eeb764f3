"""Plain text: one text a line, or one text a file or a mail."""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from backmodel.data.io.cells import split_named
from backmodel.data.io.columns import ReadOptions
from backmodel.data.io.files import File
from backmodel.data.io.formats import mail
from backmodel.data.io.table import Cells, Row, Table
from backmodel.limits import MAX_LINE
from backmodel.phrases import counted, listed

_FORMATS = ("txt", "text", "md", "", *mail.FORMATS)


def read_lines(file: File, options: ReadOptions) -> Table:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(file.lines(options.encoding), 1):
            if text := line.strip():
                yield number, {"text": text}

    return Table(file.name, ["text"], rows, "line")


def read_documents(source: File, options: ReadOptions, *, labelled: bool) -> Table:
    """Each file or mail is a text, and its folder is its label: `LABEL/FILE` or `SPLIT/LABEL/FILE`.

    `source` is such a folder, or one file of mail.
    """
    is_folder = source.location.is_folder()
    contents = source.contents() if is_folder else {PurePosixPath(source.location.name): source}
    files = {path: file for path, file in contents.items() if file.format in _FORMATS}
    said = {path: _said_by(path, it) if is_folder or labelled else {} for path, it in files.items()}

    def rows() -> Iterator[Row]:
        for path, file in files.items():
            for number, cells in enumerate(_documents(file, options), 1):
                place = f"{path}, message {number}" if file.format == "mbox" else str(path)
                yield place, {"file": str(path), **cells, **said[path]}

    notes = []
    if others := [str(path) for path in contents if path not in files]:
        skipped = counted(len(others), "file")
        notes.append(
            f"{source.name}: skipped {skipped} of other kinds than text: {listed(others)}."
        )
    headers = mail.COLUMNS if any(it.format in mail.FORMATS for it in files.values()) else ()
    columns = ["file", "text", *{name: None for it in said.values() for name in it}, *headers]
    return Table(source.name, columns if files else [], rows, "file", notes)


def _documents(file: File, options: ReadOptions) -> Iterable[Cells]:
    if file.format in mail.FORMATS:
        return mail.read_mail(file, options)
    limit = MAX_LINE.value
    with file.text(options.encoding) as stream:
        text = stream.read(limit + 1)
    if len(text) > limit:
        raise MAX_LINE.error(f"{file.name} is one text of")
    return [{"text": text}]


def _said_by(path: PurePosixPath, file: File) -> dict[str, str]:
    """A mailbox is itself a folder of mail, unless it lies in a label's."""
    folders = path.parent.parts
    if file.format == "mbox" and all(map(split_named, folders)):
        folders = (*folders, file.stem)
    if len(folders) > 1 and split_named(folders[0]):
        return {"label": "/".join(folders[1:]), "split": folders[0]}
    return {"label": "/".join(folders)} if folders else {}
