"""Format 2: tests, unlabelled texts, settings, tags and teachers."""

import sqlalchemy as sa
from alembic import op

from backmodel.tasks.migrations.versions.format_1 import _id, _owner, _required

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for table, name, type_, default in (
        ("tasks", "tests", sa.Integer, "0"),
        ("tasks", "unlabelled", sa.Integer, "0"),
        ("tasks", "tags", sa.JSON, "{}"),
        ("revisions", "tests", sa.Integer, "0"),
        ("revisions", "unlabelled", sa.Integer, "0"),
        ("revisions", "settings", sa.JSON, "{}"),
        ("examples", "kind", sa.String, "examples"),
    ):
        column = sa.Column(name, type_(), nullable=False, server_default=default)
        op.add_column(f"backmodel_{table}", column)
    op.add_column("backmodel_examples", sa.Column("teacher", sa.String))
    op.create_table(
        "backmodel_tag_moves",
        _id(),
        _owner("task"),
        *_required(tag=sa.String, time=sa.DateTime),
        sa.Column("revision", sa.Integer),
        sa.Column("note", sa.JSON),
        sa.Column("request", sa.LargeBinary),
    )
    op.create_table(
        "backmodel_answers",
        _id(),
        _owner("task"),
        _owner("text"),
        *_required(teacher=sa.String, offered=sa.JSON, is_held_out=sa.Boolean),
        sa.Column("chosen", sa.JSON),
    )
    op.drop_index("backmodel_examples_task", "backmodel_examples")
    for table, name, columns in (
        ("examples", "added", ["task", "kind", "added"]),
        ("examples", "removed", ["task", "kind", "removed"]),
        ("tag_moves", "request", ["task", "request"]),
        ("answers", "task", ["task", "teacher"]),
        ("answers", "text", ["text"]),
    ):
        op.create_index(f"backmodel_{table}_{name}", f"backmodel_{table}", columns)
