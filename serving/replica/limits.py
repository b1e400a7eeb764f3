"""Hold a job to the limits that can be checked by counting."""

from collections.abc import Iterator
from itertools import chain

from serving.config import Limits
from serving.messages import Job
from serving.refusals import Refusal

_REMEDIES = {
    "texts": "Send them in several requests",
    "reviewed_texts": "Review the file with `backmodel review`",
    "explained_texts": "Explain fewer at a time",
    "examples": "Put them in a stored task",
    "labels": "Put them in a stored task",
    "characters": "Shorten it",
    "name_characters": "Move the rest to the label's description",
}


def enforce(limits: Limits, job: Job, texts_limit: str = "texts") -> None:
    """Raise a refusal that names the first limit that `job` exceeds."""
    for limit, field, size in chain([(texts_limit, "texts", len(job.texts))], _sizes(job)):
        if size > (most := getattr(limits, limit)):
            problem = (
                f"{size:,} is over the `{limit}` limit of {most:,}. "
                f"{_REMEDIES[limit]}, or raise it with --limit {limit}=N."
            )
            raise Refusal("limit_exceeded", problem, field)


def _sizes(job: Job) -> Iterator[tuple[str, str, int]]:
    """Each thing that is counted: its limit, its place in the request, and its size."""
    examples, labels = job.task_spec.examples, job.task_spec.labels
    if job.options.explain:
        yield "explained_texts", "texts", len(job.texts)
    yield "examples", "examples", len(examples)
    names = {label.name for label in labels} | {example.label for example in examples}
    yield "labels", "labels" if labels else "examples", max(len(names), len(labels))

    for index, text in enumerate(job.texts):
        yield "characters", f"texts[{index}]", len(text.text)
    for index, example in enumerate(examples):
        yield "characters", f"examples[{index}].text", len(example.text.text)
        yield "name_characters", f"examples[{index}].label", len(example.label)
    for index, label in enumerate(labels):
        yield "name_characters", f"labels[{index}]", len(label.name)
        yield "characters", f"labels[{index}].description", len(label.description or "")
        yield "characters", f"labels[{index}].related", sum(map(len, label.related))
