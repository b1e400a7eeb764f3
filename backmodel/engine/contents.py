"""All that a task is made of."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from backmodel.engine.backbone import Facts, by_hash
from backmodel.engine.names import is_catch_all
from backmodel.engine.supports import vote
from backmodel.errors import InputError
from backmodel.phrases import suggestion
from backmodel.records import NO_LABEL, Example, Label, Text


class Contents(NamedTuple):
    """A text has one role. A test is never an example, and neither is unlabelled.

    `taught` has the texts of those examples that a teacher labelled, and no person.
    """

    examples: Sequence[Example]
    labels: Sequence[Label]
    tests: Sequence[Example] = ()
    unlabelled: Sequence[Text] = ()
    taught: Collection[Text] = ()

    def described(self, facts: Facts) -> list[Label]:
        """Every label, sorted. Catch-alls need another label to catch from."""
        named = {label for _, label in self.examples} - {NO_LABEL}
        by_name = {name: Label(name) for name in named} | {it.name: it for it in self.labels}
        if not by_name:
            raise InputError("labels", "there are no classes. Give examples, labels or both.")
        if self.examples and not facts.reads_examples:
            raise InputError(
                "examples",
                f"this model is {facts.described['settings']['method']}, which is zero-shot "
                "only. Give it labels and no examples, or use a model of another method.",
            )
        found = [by_name[name] for name in sorted(by_name)]
        if all(map(is_catch_all, found)):
            return [label._replace(catch_all=False) for label in found]
        return found

    def voted_tests(self, labels: Sequence[str]) -> dict[Text, tuple[str, ...]]:
        """Each test's labels, in the order of the tests' hashes."""
        if unknown := {label for _, label in self.tests} - {NO_LABEL, *labels}:
            raise InputError(
                "tests",
                f"the task has no label {min(unknown)[:80]!r}. Add it, or give None as the label "
                f"of a test that should be refused. {suggestion(min(unknown)[:80], labels)[:200]}",
            )
        voted, _ = vote(self.tests)
        return {text: voted[text] for text in sorted(voted, key=by_hash)}
