"""What both APIs mean by a question, and how one is answered or refused."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import JsonValue

from backmodel import __version__
from backmodel.errors import InputError
from backmodel.inputs import as_labels, as_texts
from backmodel.phrases import listed, plain
from backmodel.records import Label, Text
from backmodel.tasks.errors import NoSuchTaskError
from serving.messages import ONE_LABEL, Answer, Job, TaskSpec
from serving.refusals import Refusal, renaming
from serving.replica.limits import enforce
from serving.replica.service import Call, Service
from serving.replica.tasks import NamedTask

MAX_QUESTIONS = 400
TRUTH = [{"name": "true"}, {"name": "false"}]  # a predicate's options
NO_IMAGES = "the model reads only text. Leave the image out, or send a description of it."

_YES_OR_NO = {"true", "false", "yes", "no"}


class Question(NamedTuple):
    """`field` is its place in the request. `options` are as `as_labels` takes them."""

    field: str
    name: str | None
    kind: Literal["predicate", "choice", "score"]
    options: Sequence[dict[str, Any]]


class Decision(NamedTuple):
    """One probability for each of a question's options, in their order."""

    probabilities: list[float]
    answer: Answer

    @property
    def best(self) -> int:
        return self.probabilities.index(max(self.probabilities))

    @property
    def mean(self) -> float:
        return sum(level * it for level, it in enumerate(self.probabilities))

    @property
    def abstains(self) -> bool:
        return self.answer.predictions[0].label is None

    @property
    def source(self) -> dict[str, Any]:
        """What answered, in keys that neither API has, and that both clients let pass."""
        return {"model": self.answer.model, "release": __version__, "task": self.answer.task}


async def decide(
    service: Service, field: str, text: str, questions: Sequence[Question]
) -> list[Decision | str]:
    """A decision for each question, or the reason for none. The request had `text` in `field`."""
    with renaming({"texts[0]": field}):
        texts = tuple(as_texts([text]))
        enforce(service.limits, Job(texts, TaskSpec()))
    planned = [await _plan(service, texts, question) for question in questions]
    answers = iter(await service.classify_each([it for it in planned if isinstance(it, Call)]))
    return [it if isinstance(it, str) else _decision(it, next(answers)) for it in planned]


def text_in(content: JsonValue) -> str:
    """The strings of a JSON value, one a line, as several text columns are read."""

    def strings(value: JsonValue) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                yield from strings(item)

    return "\n".join(strings(content))


async def _plan(service: Service, texts: tuple[Text, ...], question: Question) -> Call | str:
    with renaming({"labels": f"{question.field}.options"}):
        options = as_labels(question.options)
        enforce(service.limits, Job(texts, TaskSpec(labels=tuple(options))))
    if len({plain(it.name) for it in options}) < max(2, len(question.options)):
        raise Refusal("invalid_request", "give two or more options, each once.", question.field)
    named = None
    if question.name:
        try:
            named = await service.task(question.name)
        except NoSuchTaskError as error:
            if "@" in question.name:  # A revision or a tag was meant, so zero-shot was not.
                return str(error)
    if named:
        return _on_task(service, texts, question, options, named)
    # Instructions are not read, so a bare yes or no would be a guess.
    is_bare = all(plain(it.name) in _YES_OR_NO and not it.description for it in options)
    if question.kind != "choice" or is_bare:
        return (
            "This question needs examples. Store a task with the labels "
            f"{listed([it.name for it in options])} by `backmodel task import NAME DATA`, and give "
            "the question the same name."
        )
    return service.call(Job(texts, TaskSpec(labels=tuple(options))), None)


def _on_task(
    service: Service,
    texts: tuple[Text, ...],
    question: Question,
    options: Sequence[Label],
    named: NamedTask,
) -> Call | str:
    """An option is the label of its name, in any letter case. Levels may go by 0, 1, 2 and on."""
    labels = named.task.labels
    by_name = {plain(label): label for label in labels} | {label: label for label in labels}
    among = {it.name: by_name.get(it.name) or by_name.get(plain(it.name), "") for it in options}
    if lacking := [name for name, label in among.items() if not label]:
        among = {name: str(level) for level, name in enumerate(among)}
        if question.kind != "score" or set(among.values()) != set(labels):
            return (
                f"Task {named.id.name!r} has no label {listed(lacking)}. Add it to the task, or "
                f"ask about those that it has: {listed(labels)}."
            )
    job = Job(texts, TaskSpec(task=question.name), ONE_LABEL, tuple(among.values()))
    return service.call(job, named)


def _decision(call: Call, answer: Answer | InputError) -> Decision | str:
    if isinstance(answer, InputError):
        return str(answer)
    names = call.job.among or [label.name for label in call.job.task_spec.labels]
    return Decision([answer.predictions[0].scores[name] for name in names], answer)
