"""The next revision of a task, while its transaction is open."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from backmodel import limits
from backmodel.errors import InputError
from backmodel.phrases import listed, suggestion, tidy
from backmodel.records import NO_LABEL, Example, Label, Text
from backmodel.tasks import settings
from backmodel.tasks.changes import Changes
from backmodel.tasks.database import chunks, insert
from backmodel.tasks.edits import Edit
from backmodel.tasks.errors import ConflictError
from backmodel.tasks.reading import labels_at, settings_at
from backmodel.tasks.records import KINDS, Kind, TaskHead
from backmodel.tasks.roles import UNLABELLED, Role, Roles, check_length
from backmodel.tasks.schema import examples, labels


class Draft:
    """It reads only the texts that it touches, and `finish` writes what has changed in the end."""

    def __init__(self, db: sa.Connection, head: TaskHead) -> None:
        self._db, self._head, self._task = db, head, head.id
        self._before = labels_at(db, head.id, head.revision)
        self._labels = dict(self._before)
        self._old_settings = self.settings = settings_at(db, head.id, head.revision)
        self._roles = Roles(db, head)
        last = sa.select(sa.func.max(labels.c.key)).where(labels.c.task == head.id)
        self._last_key = db.scalar(last) or 0
        self._edit = Edit()
        self._restored: int | None = None
        self._skipped = 0

    def apply(self, edit: Edit) -> None:
        self._edit = edit
        for teacher in {edit.teacher, edit.remove_teacher} - {None}:
            _check_teacher(str(teacher))
        for kind in set(KINDS).intersection(edit.replace):
            by = edit.teacher if kind == "examples" else None
            self._reassign(kind, by, UNLABELLED if by else None)
        self._rename({tidy(old): _name(new, "rename") for old, new in edit.rename.items()})
        unwanted = self._names() - edit.given_names() if "labels" in edit.replace else set()
        self._remove_labels(unwanted | set(map(tidy, edit.remove_labels)))
        self._describe(edit.labels)
        if not edit.teacher:  # Only people's examples make labels.
            named = dict.fromkeys(name for _, name in edit.add if name != NO_LABEL)
            self._describe({"name": name} for name in named)

        if edit.remove_teacher:
            self._reassign("examples", edit.remove_teacher, UNLABELLED)
        self._remove("examples", edit.remove)
        self._remove("tests", edit.remove_tests)
        self._remove("unlabelled", edit.remove_unlabelled)
        self._add("tests", edit.add_tests)
        self._add("examples", edit.add, edit.teacher)
        self._add("unlabelled", [Example(text, NO_LABEL) for text in edit.add_unlabelled])
        self._roles.keep_alike(self._labels)

        kept = {} if "settings" in edit.replace else self.settings
        self.settings = settings.checked({**kept, **edit.settings})

    def restore(self, revision: int) -> None:
        self._restored = revision
        self._labels = labels_at(self._db, self._task, revision)
        self.settings = settings_at(self._db, self._task, revision)
        self._roles.restore(revision)

    def require_unchanged_since(self, revision: int) -> None:
        """Raise if a later edit has changed a text, a label or a setting that this one touches."""
        then, was = labels_at(self._db, self._task, revision), self._before
        met = [
            f"the label {(then.get(key) or was[key]).name!r}"
            for key in _differing(was, self._labels)
            if then.get(key) != was.get(key)
        ]
        # A name that it uses must stand for the label that it stood for, and a renaming must not
        # have become a merge.
        old, new, edit = _keys_by_name(then), _keys_by_name(was), self._edit
        whole = set(map(tidy, [*edit.rename, *edit.rename.values(), *edit.remove_labels]))
        for name in sorted(edit.given_names() | whole):
            if not set(old[name]) <= set(new[name]) or (
                name in whole and set(old[name]) != set(new[name])
            ):
                met.append(f"the label {name!r}")
        others = _differing(settings_at(self._db, self._task, revision), self._old_settings)
        own = edit.settings.keys() | _differing(self._old_settings, self.settings)
        met += [f"the setting {key!r}" for key in sorted(others & own)]
        if text := self._roles.changed_since(revision):
            met.append(f"the text that starts {text.text[:30]!r}")
        if met:
            raise ConflictError(
                f"Someone has changed {met[0]} since revision {revision}, so this edit was not "
                "made. Read the task again, and then edit it."
            )

    def finish(self) -> tuple[Changes, TaskHead]:
        """Gives what has changed, and the task as it then is: at the same revision, if nothing."""
        before, after, number = self._before, self._labels, self._head.revision + 1
        changed = _differing(before, after)
        close = labels.update().where(labels.c.task == self._task, labels.c.removed.is_(None))
        for chunk in chunks(changed):
            self._db.execute(close.where(labels.c.key.in_(chunk)).values(removed=number))
        rows = (
            {"task": self._task, "added": number, "key": key, "label": after[key]._asdict()}
            for key in sorted(changed & after.keys())
        )
        insert(self._db, labels, rows)
        counts, growth = self._roles.write()
        new = {it: self.settings.get(it) for it in _differing(self._old_settings, self.settings)}
        if not (changed or counts or new or self._restored or number == 1):
            return Changes(skipped=self._skipped), self._head

        old, now = ({label.name: label for label in it.values()} for it in (before, after))
        renamed, merged, unmerged = _new_names(before, after)
        left, joined = self._moves()
        changes = Changes(
            added_labels=sorted(
                now.keys() - old.keys() - {*renamed.values(), *merged.values(), *unmerged}
            ),
            described_labels=sorted(name for name in now if old.get(name, now[name]) != now[name]),
            removed_labels=sorted(
                old.keys() - now.keys() - {*renamed, *merged, *unmerged.values()}
            ),
            renamed_labels=renamed,
            merged_labels=merged,
            unmerged_labels=unmerged,
            left_labels=sorted(left),
            joined_labels=sorted(joined),
            restored=self._restored,
            skipped=self._skipped,
            teacher=self._edit.teacher or self._edit.remove_teacher,
            settings=dict(sorted(new.items())),
        )
        sizes: dict[str, Any] = {it: getattr(self._head, it) + growth[it] for it in KINDS}
        head = self._head._replace(revision=number, labels=len(now), **sizes)
        return replace(changes, **dict[str, Any](counts)), head

    def _moves(self) -> tuple[set[str], set[str]]:
        """The labels that corrected examples have lost, and those that they have got."""
        left, joined, known = set[str](), set[str](), self._before | self._labels
        for text, role in self._roles.now.items():
            was = self._roles.before[text]
            if was and role and was.kind == role.kind == "examples":
                had, has = ({known[key].name for key in it.keys} for it in (was, role))
                left |= had - has
                joined |= has - had
        return left, joined

    def _names(self) -> set[str]:
        return {label.name for label in self._labels.values()}

    def _require_known(self, names: Collection[str], field: str) -> None:
        """A label that has gone is no error, so that an edit can be sent twice. A typo is."""
        if missing := set(names) - self._names():
            past = self._db.scalars(sa.select(labels.c.label).where(labels.c.task == self._task))
            for name in sorted(missing - {label["name"] for label in past}):
                hint = suggestion(name, sorted(self._names())) if self._labels else ""
                raise InputError(field, f"there is no label {name[:80]!r}. {hint[:200]}".strip())

    def _rename(self, new_names: Mapping[str, str]) -> None:
        """All at once. A label that others merge into keeps its own description, if it has one."""
        self._require_known(new_names, "rename")
        merged: dict[str, Label] = {}
        for label in sorted(self._labels.values(), key=lambda it: (it.name in new_names, it.name)):
            name = new_names.get(label.name, label.name)
            kept = merged.get(name, label)
            merged[name] = kept._replace(
                name=name, description=kept.description or label.description
            )
        for key, label in self._labels.items():
            self._labels[key] = merged[new_names.get(label.name, label.name)]

    def _remove_labels(self, names: Collection[str]) -> None:
        """Of the texts that have no other label, a person's example goes too, a teacher's is
        unlabelled again, and a test is one that should be refused."""
        self._require_known(names, "remove_labels")
        gone = {key for key, label in self._labels.items() if label.name in names}
        self._labels = {key: label for key, label in self._labels.items() if key not in gone}
        labelled = examples.c.kind.in_(["examples", "tests"])
        for chunk in chunks(gone):
            for text in self._roles.touch_where(labelled, examples.c.key.in_(chunk)):
                if role := self._roles.now[text]:
                    rest = role._replace(keys=role.keys - gone)
                    stays = rest.keys or role.kind != "examples"
                    self._roles.now[text] = rest if stays else UNLABELLED if role.teacher else None

    def _describe(self, given: Iterable[Mapping[str, Any]]) -> None:
        keys = _keys_by_name(self._labels)
        for fields in given:
            name = _name(fields["name"], "labels")
            if name not in keys:
                self._last_key += 1
                keys[name], self._labels[self._last_key] = [self._last_key], Label(name)
            label = self._labels[keys[name][0]]._replace(**{**fields, "name": name})
            check_length("".join([label.description or "", *label.related]), f"{name!r}")
            self._labels.update(dict.fromkeys(keys[name], label))

    def _reassign(self, kind: Kind, teacher: str | None, role: Role | None) -> None:
        for text in self._roles.touch_where(examples.c.kind == kind, examples.c.teacher == teacher):
            self._roles.now[text] = role

    def _remove(self, kind: Kind, given: Sequence[Text]) -> None:
        for text in self._roles.touch(given).values():
            if (role := self._roles.now[text]) and role.kind == kind:
                self._roles.now[text] = None

    def _add(self, kind: Kind, given: Sequence[Example], teacher: str | None = None) -> None:
        """Give each text the labels that it has here, and no others."""
        names = {it: tidy(it) for _, it in given if it != NO_LABEL}
        if unknown := sorted(set(names.values()) - self._names()):
            raise InputError(
                "add" if teacher else "tests",
                f"the task has no label {listed(unknown)}. Add the label first. If it marks texts "
                "that fit none, give those no label, as --none-label does in a file.",
            )
        key_of = {label.name: key for key, label in self._labels.items()}
        ids = self._roles.touch([text for text, _ in given], store=True)
        keys = defaultdict[int, set[int]](set)
        for text, name in given:
            keys[ids[text]].update([key_of[names[name]]] if name != NO_LABEL else [])
        for text_id, its in keys.items():
            role, was = Role(kind, frozenset(its), teacher), self._roles.now[text_id]
            if was and was.rank > role.rank:
                self._skipped += 1
            else:
                self._roles.now[text_id] = role


def _differing(one: Mapping[Any, Any], other: Mapping[Any, Any]) -> set[Any]:
    return {key for key in one.keys() | other.keys() if one.get(key) != other.get(key)}


def _new_names(
    before: Mapping[int, Label], after: Mapping[int, Label]
) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
    """The labels that were renamed, those that were merged, and those whose merge was undone."""
    pairs = sorted({(before[key].name, after[key].name) for key in before.keys() & after.keys()})
    ends, starts = Counter(old for old, _ in pairs), Counter(new for _, new in pairs)
    renamed, merged, unmerged = {}, {}, {}
    for old, new in pairs:
        if old != new and ends[old] > 1:
            unmerged[new] = old
        elif old != new and starts[new] > 1:
            merged[old] = new
        elif old != new:
            renamed[old] = new
    return renamed, merged, unmerged


def _keys_by_name(by_key: Mapping[int, Label]) -> defaultdict[str, list[int]]:
    keys = defaultdict(list)
    for key, label in by_key.items():
        keys[label.name].append(key)
    return keys


def _name(given: str, field: str) -> str:
    """A label's name as a file's reader gives it, so that an export can be imported again."""
    if not 0 < len(name := tidy(given)) <= limits.MAX_NAME:
        raise InputError(
            field,
            f"a label's name needs 1 to {limits.MAX_NAME} characters, and {given[:30]!r} has "
            f"{len(name):,}. A longer one can go in its description.",
        )
    return name


def _check_teacher(name: str) -> None:
    if not (name.isprintable() and 0 < len(name) <= limits.MAX_NAME):
        raise InputError("teacher", f"its name needs 1 to {limits.MAX_NAME} printable characters.")
