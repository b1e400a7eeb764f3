"""The tables. A change here needs a migration, and a saved file of the new format in the tests.

An edit overwrites nothing. A row of `labels` or `examples` holds from the revision that `added`
it until the one that `removed` it, so a revision takes only the rows that it changes.

Users' words are in JSON columns, because PostgreSQL's text cannot hold a NUL character. The prefix
lets the tables share a database with MLflow's.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    DateTime,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
)

FORMAT = "2"
FORMAT_TABLE = "backmodel_format"
NO_KEY = 0

metadata = MetaData()

_ID = BigInteger().with_variant(Integer, "sqlite")


def _id() -> Column[int]:
    return Column("id", _ID, primary_key=True)


def _owner(name: str, primary_key: bool = False) -> Column[int]:
    link = ForeignKey(f"backmodel_{name}s.id", ondelete="CASCADE")
    return Column(name, _ID, link, nullable=False, primary_key=primary_key)


def _count(name: str) -> Column[int]:
    return Column(name, Integer, nullable=False, server_default="0")


tasks = Table(
    "backmodel_tasks",
    metadata,
    _id(),
    Column("name", String, nullable=False, unique=True),
    Column("epoch", String, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("labels", Integer, nullable=False),
    Column("examples", Integer, nullable=False),
    _count("tests"),
    _count("unlabelled"),
    Column("tags", JSON, nullable=False, server_default="{}"),  # each one's revision
)
revisions = Table(
    "backmodel_revisions",
    metadata,
    _owner("task", primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("time", DateTime, nullable=False),  # UTC
    Column("note", JSON(none_as_null=True)),
    Column("changes", JSON, nullable=False),
    Column("labels", Integer, nullable=False),
    Column("examples", Integer, nullable=False),
    Column("request", LargeBinary),  # by which a retry is known
    _count("tests"),
    _count("unlabelled"),
    Column("settings", JSON, nullable=False, server_default="{}"),
    Index("backmodel_revisions_request", "task", "request"),
)
tag_moves = Table(
    "backmodel_tag_moves",
    metadata,
    _id(),
    _owner("task"),
    Column("tag", String, nullable=False),
    Column("revision", Integer),  # null if the tag was removed
    Column("time", DateTime, nullable=False),
    Column("note", JSON(none_as_null=True)),
    Column("request", LargeBinary),
    Index("backmodel_tag_moves_request", "task", "request"),
)
# Examples name a label by its `key`, so renaming rewrites none. Merged keys share one name.
labels = Table(
    "backmodel_labels",
    metadata,
    _id(),
    _owner("task"),
    Column("key", Integer, nullable=False),
    Column("label", JSON, nullable=False),
    Column("added", Integer, nullable=False),
    Column("removed", Integer),
    Index("backmodel_labels_task", "task"),
)
texts = Table(
    "backmodel_texts",
    metadata,
    _id(),
    _owner("task"),
    Column("digest", LargeBinary, nullable=False),
    Column("text", JSON, nullable=False),
    Index("backmodel_texts_digest", "task", "digest", unique=True),
)
# A revision's examples, tests and unlabelled texts. A text has a row for each of its labels, or one
# with NO_KEY, and all its rows are of one `kind` and one `teacher`.
examples = Table(
    "backmodel_examples",
    metadata,
    _id(),
    _owner("task"),
    _owner("text"),
    Column("key", Integer, nullable=False),
    Column("added", Integer, nullable=False),
    Column("removed", Integer),
    Column("kind", String, nullable=False, server_default="examples"),
    Column("teacher", String),  # null for a person
    Index("backmodel_examples_added", "task", "kind", "added"),
    Index("backmodel_examples_removed", "task", "kind", "removed"),
    Index("backmodel_examples_text", "text"),
)

# The rest belongs to no revision.
encoders = Table(
    "backmodel_encoders",
    metadata,
    _id(),
    _owner("task"),
    Column("name", String, nullable=False),
)
encodings = Table(
    "backmodel_encodings",
    metadata,
    _owner("encoder", primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)
unsure = Table(
    "backmodel_unsure",
    metadata,
    _id(),
    _owner("task"),
    Column("digest", LargeBinary, nullable=False),
    Column("text", JSON, nullable=False),
    Index("backmodel_unsure_digest", "task", "digest", unique=True),
)
answers = Table(
    "backmodel_answers",
    metadata,
    _id(),
    _owner("task"),
    _owner("text"),
    Column("teacher", String, nullable=False),
    Column("offered", JSON, nullable=False),  # labels' keys, as are those `chosen`
    Column("chosen", JSON(none_as_null=True)),
    Column("is_held_out", Boolean, nullable=False),
    Index("backmodel_answers_task", "task", "teacher"),
    Index("backmodel_answers_text", "text"),
)


def held(table: Table, task: int, revision: int) -> ColumnElement[bool]:
    """The rows of `labels` or `examples` that a revision has."""
    still = table.c.removed.is_(None) | (table.c.removed > revision)
    return (table.c.task == task) & (table.c.added <= revision) & still
