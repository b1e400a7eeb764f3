"""Teaching a stored task, in rounds.

Each answer is stored as it comes, and everything else is worked out from the stored answers. So a
run may end at any point, and the next one goes on from there.
"""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from statistics import fmean

import numpy as np

from backmodel.engine import unlabelled
from backmodel.engine.arrays import Doubles
from backmodel.engine.backbone import by_hash
from backmodel.engine.names import is_catch_all
from backmodel.engine.task import PreparedTask
from backmodel.errors import SettingsError
from backmodel.options import Options
from backmodel.records import NO_LABEL, Example, Label, Text
from backmodel.review.review import choose
from backmodel.tasks import answers
from backmodel.tasks.answers import Answer
from backmodel.tasks.edits import Edit, EditTerms
from backmodel.tasks.errors import ConflictError
from backmodel.tasks.records import Address, Content
from backmodel.tasks.store import TaskStore
from backmodel.teachers.teacher import Question, Reply, Teacher, TeacherError

NONE = Label("none of these", "The text fits none of the other labels.")
MAX_EXAMPLES = 20  # of people's, in a question
MAX_SAMPLE = 100  # texts that are set aside, and at most a fifth of the budget or of all the texts
ROUNDS = 10  # that a budget is spread over
MIN_ROUND = 25  # texts
PATIENCE = 3  # rounds, whose mean agreement is compared with that of as many before them
MAY_TAKE = 0.1  # the score from which a new label may take a text


@dataclass
class Progress:
    """Of this run.

    Attributes:
        no_label: Answers that no label fits.
        dropped: Refusals, and answers that are not one of the labels.
        agreement: Before the first round and after each, the share of the sample for which the
            task's best label is the teacher's.
        sample: The texts that are set aside, and that the teacher gave a label.
        stopped: Why it ended.
    """

    asked: int = 0
    no_label: int = 0
    dropped: int = 0
    tokens: int = 0
    agreement: list[float] = field(default_factory=list)
    sample: int = 0
    revision: int = 0
    stopped: str = ""


class Teaching:
    """One run. The teacher's `name` is what its answers and examples are stored under."""

    def __init__(
        self,
        store: TaskStore,
        task: str,
        name: str,
        prepare: Callable[[Content], PreparedTask],
        budget: int,
    ) -> None:
        self._store, self._name, self._prepare, self._budget = store, name, prepare, budget
        self._address, self._lock = Address(task), threading.Lock()
        self.progress = Progress()
        self.content = store.read(self._address)
        self._answers: dict[Text, Answer] = {}
        if self.content.settings.get("multi_label"):
            raise SettingsError("A teacher gives a text one label, and this task is multi_label.")
        if not self.texts:
            raise SettingsError(
                f"Task {task!r} has no texts to ask about. Add some with "
                f"`backmodel task import {task} DATA --as unlabelled`."
            )

    @property
    def texts(self) -> list[Text]:
        """Those that may be asked about: the unlabelled ones, and the teacher's own examples."""
        own = (text for text, teacher in self.content.taught.items() if teacher == self._name)
        return [*self.content.unlabelled, *own]

    @property
    def question(self) -> Question:
        """Its examples are of as many labels as can be."""
        labels = list(self.content.labels)
        if not any(is_catch_all(it) or it.name == NONE.name for it in labels):
            labels.append(NONE)
        by_label: dict[str, list[Example]] = {}
        for example in sorted(self.content.examples_by(None), key=lambda it: by_hash(it.text)):
            if example.label != NO_LABEL:
                by_label.setdefault(example.label, []).append(example)
        in_turn = filter(None, chain(*zip_longest(*by_label.values())))
        return Question(labels, list(in_turn)[:MAX_EXAMPLES])

    def rounds(self, teacher: Teacher, on_answer: Callable[[], None]) -> Iterator[Progress]:
        """Teach, and yield whenever the agreement has been measured."""
        self._update()
        task = self._prepare(self.content)
        # After a change of labels, only the texts that it bears on are asked about.
        last = next(reversed(self._answers.values()), None)
        known = last.offered if last else task.labels
        is_changed = not set(task.labels) <= set(known)
        if not is_changed and (sample := self._rest_of_sample()):
            self._ask(teacher, sample, on_answer, is_held_out=True)
        while self._left and (texts := self._to_ask_again(at_least_one=is_changed)):
            self._ask(teacher, texts, on_answer)
            task, is_changed = self._prepare(self.content), False

        while True:
            if self._measure(task):
                yield self.progress
            if not self._left or self._has_levelled_off():
                reason = "agreement stopped rising" if self._left else "the budget is spent"
                break
            texts = unlabelled.draw(self.content.unlabelled, self._answers)
            if not set(task.labels) <= set(known):
                scores = _new_scores(task, dict.fromkeys(texts, known))
                texts = [text for text in texts if scores[text] >= MAY_TAKE]
            if not (texts := choose(task, texts, self._round)):
                reason = "no text is left to ask about"
                break
            self._ask(teacher, texts, on_answer)
            task = self._prepare(self.content)
        self.progress.stopped = reason

    @property
    def _left(self) -> int:
        return self._budget - self.progress.asked

    @property
    def _round(self) -> int:
        return min(self._left, max(MIN_ROUND, self._budget // ROUNDS))

    def _rest_of_sample(self) -> list[Text]:
        size = min(MAX_SAMPLE, self._budget // 5, len(self.texts) // 5)
        missing = size - sum(answer.is_held_out for answer in self._answers.values())
        return unlabelled.draw(self.content.unlabelled, self._answers)[: max(missing, 0)]

    def _to_ask_again(self, *, at_least_one: bool) -> list[Text]:
        """Texts that a label may take which was not on offer when they were asked about.

        They are scored without their old answers, which would speak for themselves. A run after a
        change asks about at least one, so that the next run finds the labels unchanged.
        """
        names, own = {label.name for label in self.content.labels}, set(self.texts)
        offered = {
            text: answer.offered
            for text, answer in self._answers.items()
            if text in own and not names <= set(answer.offered)
        }
        if not offered:
            return []
        examples = [it for it in self.content.examples if it.text not in offered]
        scores = _new_scores(self._prepare(replace(self.content, examples=examples)), offered)
        ranked = sorted(scores, key=lambda text: -scores[text])
        count = max(sum(score >= MAY_TAKE for score in scores.values()), at_least_one)
        return ranked[: min(count, self._round)]

    def _ask(
        self,
        teacher: Teacher,
        texts: Sequence[Text],
        on_answer: Callable[[], None],
        *,
        is_held_out: bool = False,
    ) -> None:
        question, progress, dropped = self.question, self.progress, self.progress.dropped
        names = [label.name for label in self.content.labels]
        meanings = {it.name: [it.name] if it.name in names else [] for it in question.labels}
        held_out = {text for text, answer in self._answers.items() if answer.is_held_out}

        def keep(reply: Reply) -> None:
            chosen = meanings.get(reply.label or "")
            answer = Answer(reply.text, names, chosen, is_held_out or reply.text in held_out)
            with self._lock:
                answers.keep(self._store.database, self.content, self._name, [answer])
                progress.asked += 1
                progress.no_label += chosen == []
                progress.dropped += chosen is None
                progress.tokens += reply.tokens
                on_answer()

        try:
            teacher.ask(question, texts, keep)
        finally:
            self._update()
        if progress.dropped - dropped == len(texts) >= MIN_ROUND // 2:
            raise TeacherError(
                f"None of the teacher's last {len(texts)} answers was one of the labels. Use a "
                "model and a server that follow a JSON schema."
            )

    def _update(self) -> None:
        """Read the task and the answers again, and make examples of those that are not yet."""
        while True:
            self.content = self._store.read(self._address, self.content)
            self._answers = {}  # each text's last, in the order in which they came
            for answer in answers.kept(self._store.database, self.content, self._name):
                self._answers.pop(answer.text, None)
                self._answers[answer.text] = answer
            own, stored = set(self.texts), set(self.content.examples)
            given = [
                Example(text, label)
                for text, answer in self._answers.items()
                if text in own and answer.chosen is not None and not answer.is_held_out
                for label in answer.chosen or [NO_LABEL]
            ]
            if not (new := [example for example in given if example not in stored]):
                self.progress.revision = self.content.revision
                return
            # An edit since the reading may have erased one of the texts, or renamed a label.
            with suppress(ConflictError):
                terms = EditTerms(if_revision=self.content.revision)
                self._store.edit(self._address.name, Edit(add=new, teacher=self._name), terms)

    def _measure(self, task: PreparedTask) -> bool:
        own = set(self.content.unlabelled)
        sample = [
            it for it in self._answers.values() if it.is_held_out and it.chosen and it.text in own
        ]
        if sample:
            ways, labels = _scores(task, [it.text for it in sample]).argmax(1), task.labels
            agreed = (
                labels[way] in (it.chosen or ()) for it, way in zip(sample, ways, strict=True)
            )
            self.progress.agreement.append(fmean(agreed))
            self.progress.sample = len(sample)
        return bool(sample)

    def _has_levelled_off(self) -> bool:
        """A small sample is noisy, so single rounds are not compared."""
        recent = self.progress.agreement[-2 * PATIENCE :]
        return len(recent) == 2 * PATIENCE and fmean(recent[PATIENCE:]) <= fmean(recent[:PATIENCE])


def _scores(task: PreparedTask, texts: Sequence[Text]) -> Doubles:
    batches = task.batches(texts, Options(use_names=task.use_names))
    return np.concatenate([np.empty((0, len(task.labels))), *(it.scores for it in batches)])


def _new_scores(task: PreparedTask, offered: Mapping[Text, Collection[str]]) -> dict[Text, float]:
    """Each text's score for the labels that it was not offered, together."""
    labels, rows = task.labels, zip(offered, _scores(task, list(offered)), strict=True)
    return {text: row[[it not in offered[text] for it in labels]].sum() for text, row in rows}
