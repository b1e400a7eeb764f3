"""Cohere's Classify, as `cohere.Client` calls it."""

from typing import Annotated, Literal
from uuid import UUID, uuid4

from fastapi import Body, Request, Response
from pydantic import BaseModel, Field

from backmodel.inputs import as_examples, as_texts
from backmodel.records import Prediction
from serving.api.guard import guarded_router, service_of
from serving.api.samples import EXAMPLES, TEXT
from serving.api.schemas import Items, NonEmpty, Shape, plain
from serving.messages import ONE_LABEL, Job, TaskSpec
from serving.refusals import Refusal, renaming

router = guarded_router("existing clients")

_EXAMPLE = {"inputs": [TEXT], "examples": EXAMPLES}
_FIELDS = {"texts": "inputs", "task": "model", "labels": "examples"}


class CohereExample(Shape):
    text: NonEmpty
    label: NonEmpty


class CohereRequest(Shape):
    inputs: Items[NonEmpty]
    examples: Items[CohereExample] | None = None
    model: NonEmpty | None = Field(
        None, description="Without examples, a named task, in place of a fine-tuned model"
    )
    preset: None = None
    truncate: Literal["NONE", "START", "END"] | None = Field(
        None, description="With NONE or START, a text too long to be read whole is an error"
    )

    def as_job(self) -> Job:
        texts = tuple(as_texts(self.inputs))
        if self.examples:
            return Job(texts, TaskSpec(tuple(as_examples(plain(self.examples)))))
        if self.model:
            return Job(texts, TaskSpec(task=self.model), ONE_LABEL)
        raise Refusal("invalid_request", "give some, or name a task as `model`.", "examples")


class CohereScore(BaseModel):
    confidence: float


class CohereClassification(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    input: str
    prediction: str | None = Field(description="Null where the task gives no label")
    predictions: list[str]
    confidence: float | None
    confidences: list[float]
    labels: dict[str, CohereScore]
    classification_type: Literal["single-label"] = "single-label"


class CohereMeta(BaseModel):
    warnings: list[str]


class CohereAnswer(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    classifications: list[CohereClassification]
    meta: CohereMeta


@router.post("/cohere/v1/classify")
async def cohere_classify(
    request: Annotated[CohereRequest, Body(examples=[_EXAMPLE])],
    http: Request,
    response: Response,
) -> CohereAnswer:
    """Give this server's `/cohere` to `cohere.Client` as its `base_url`."""
    with renaming(_FIELDS):
        answer = await service_of(http).classify(request.as_job())
    cut = [f"inputs[{index}]" for index, it in enumerate(answer.predictions) if it.truncated]
    if cut and request.truncate in ("NONE", "START"):
        problem = "this is too long to be read whole. Shorten it, or set `truncate` to END."
        raise Refusal("invalid_request", problem, cut[0])
    meta = CohereMeta(warnings=[f"The end of {field} was not read." for field in cut])
    response.headers["X-Model-Version"] = answer.model.version
    if answer.task and answer.task.revision:
        response.headers["X-Task-Revision"] = str(answer.task.revision)
    classifications = map(_classification, request.inputs, answer.predictions)
    return CohereAnswer(classifications=list(classifications), meta=meta)


def _classification(text: str, prediction: Prediction) -> CohereClassification:
    confidences = [prediction.scores[label] for label in prediction.labels]
    return CohereClassification(
        input=text,
        prediction=prediction.label,
        predictions=prediction.labels,
        confidence=next(iter(confidences), None),
        confidences=confidences,
        labels={name: CohereScore(confidence=it) for name, it in prediction.scores.items()},
    )
