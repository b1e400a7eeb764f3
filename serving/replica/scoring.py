"""The calls into the model. They block, so a replica makes them on its threads."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from backmodel.records import Scored, Text
from serving.messages import Job
from serving.replica.following import Served

if TYPE_CHECKING:
    from backmodel import Task

Outcome = list[Scored] | Exception


def task_for(served: Served, job: Job) -> "Task":
    task_spec = job.task_spec
    if task_spec.task:
        return served.tasks[task_spec.task].task
    return served.classifier.task(
        task_spec.examples, task_spec.labels, use_names=True, clean=job.options.clean
    )


def seconds(served: Served, job: Job) -> tuple[float, float]:
    """About how long preparing the job's task will take, and then classifying its texts."""
    examples, labels, name = job.task_spec
    supports = []
    if not (name or served.classifier.cached_task(examples, labels, job.options)):
        supports = [example.text for example in examples]
        supports += [Text(" ".join([it.name, it.description or "", *it.related])) for it in labels]
    return served.pace.seconds(supports), served.pace.seconds(job.texts)


def classify(task: "Task", job: Job) -> list[Scored]:
    return task.predict(job.texts, job.options, job.among)


def classify_batch(batch: Sequence[tuple[Served, Job]]) -> list[Outcome]:
    """One outcome a job. Jobs that differ only in their texts go through the model together."""
    groups: defaultdict[object, list[int]] = defaultdict(list)
    for index, (served, job) in enumerate(batch):
        task = served.tasks[job.task_spec.task].task if job.task_spec.task else None
        groups[served.classifier, task, job._replace(texts=())].append(index)
    outcomes: dict[int, Outcome] = {}
    for indices in groups.values():
        served, jobs = batch[indices[0]][0], [batch[index][1] for index in indices]
        outcomes.update(zip(indices, _classify_together(served, jobs), strict=True))
    return [outcomes[index] for index in range(len(batch))]


def _classify_together(served: Served, jobs: list[Job]) -> list[Outcome]:
    merged = jobs[0]._replace(texts=tuple(text for job in jobs for text in job.texts))
    try:
        predictions = iter(classify(task_for(served, merged), merged))
    except Exception as error:
        if len(jobs) == 1:
            return [error]
        # The fault may lie with one of them, which must not fail the others.
        return [outcome for job in jobs for outcome in _classify_together(served, [job])]
    return [list(islice(predictions, len(job.texts))) for job in jobs]
