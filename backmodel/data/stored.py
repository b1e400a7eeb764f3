"""A stored task as data, which `task:NAME`, `task:NAME@REVISION` or `task:NAME@TAG` names."""

from pathlib import Path

from backmodel.data.corpus import Corpus
from backmodel.records import NO_LABEL
from backmodel.tasks.records import PREFIX, Address, Content


def is_task(source: str | Path) -> bool:
    """A file with such a name is still read as a file."""
    return isinstance(source, str) and source.startswith(PREFIX) and not Path(source).exists()


def read_content(
    source: str, uri: str | None, home: str | Path | None, *, unlabelled: bool = True
) -> Content:
    from backmodel.tasks.store import TaskStore

    address = Address.of(source.removeprefix(PREFIX))
    return TaskStore(uri, home).read(address, unlabelled=unlabelled)


def read_task(source: str, uri: str | None, home: str | Path | None) -> tuple[str, Corpus]:
    """The source with its revision spelt out, and its examples, of which there may be none."""
    content = read_content(source, uri, home, unlabelled=False)
    name, rows = content.address, [it for it in content.examples if it.label != NO_LABEL]
    origins = {label: name for _, label in rows}
    return name, Corpus(
        texts=[text for text, _ in rows],
        labels=[label for _, label in rows],
        descriptions={
            it.name: it.description
            for it in content.labels
            if it.description and it.name in origins
        },
        origins=origins,
        described={label.name: label for label in content.labels},
        is_task=True,
        wants_cleaning=bool(content.settings.get("clean")),
    )


def pinned(source: str, uri: str | None, home: str | Path | None) -> str:
    """A source that later edits to a task will not change."""
    return read_content(source, uri, home, unlabelled=False).address if is_task(source) else source
