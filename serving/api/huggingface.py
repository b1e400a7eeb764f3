"""Hugging Face's zero-shot classification, as its Python and JavaScript clients call it."""

from typing import Annotated

from fastapi import Body, Request, Response
from pydantic import BaseModel, Field

from backmodel.inputs import as_labels, as_texts
from backmodel.options import Options
from serving.api.guard import guarded_router, service_of
from serving.api.samples import LABELS, TEXT
from serving.api.schemas import Items, NonEmpty, OneOrMore, Shape
from serving.messages import Job, TaskSpec
from serving.refusals import renaming

router = guarded_router("existing clients")

_EXAMPLE = {
    "inputs": TEXT,
    "parameters": {"candidate_labels": LABELS, "hypothesis_template": "This is about {}."},
}
_FIELDS = {"texts": "inputs", "labels": "parameters.candidate_labels"}


class HuggingFaceParameters(Shape):
    candidate_labels: Items[NonEmpty] = Field(min_length=1)
    multi_label: bool | None = None
    hypothesis_template: Annotated[str, Field(pattern=r"\{\}", max_length=1_000)] | None = Field(
        None, description="With a label in place of `{}`, this becomes that label's description"
    )


class HuggingFaceRequest(Shape):
    inputs: OneOrMore
    parameters: HuggingFaceParameters

    def as_job(self) -> Job:
        names, template = self.parameters.candidate_labels, self.parameters.hypothesis_template
        labels = tuple(
            label._replace(description=template and template.replace("{}", label.name, 1))
            for label in as_labels(names)
        )
        # Hugging Face also scores a lone label on its own, where it would otherwise always get 1.
        options = Options(multi_label=self.parameters.multi_label or len(labels) == 1)
        texts = as_texts(self.inputs if isinstance(self.inputs, list) else [self.inputs])
        return Job(tuple(texts), TaskSpec(labels=labels), options)


class HuggingFaceScore(BaseModel):
    label: str
    score: float
    index: int | None = Field(None, description="Which of `inputs` this is for, if they are a list")


@router.post("/hf/zero-shot-classification", response_model_exclude_none=True)
async def hugging_face_zero_shot(
    request: Annotated[HuggingFaceRequest, Body(examples=[_EXAMPLE])],
    http: Request,
    response: Response,
) -> list[HuggingFaceScore]:
    """Give this address to `InferenceClient` as its `model`."""
    is_list = isinstance(request.inputs, list)
    with renaming(_FIELDS if is_list else {"texts[0]": "inputs", **_FIELDS}):
        answer = await service_of(http).classify(request.as_job())
    response.headers["X-Model-Version"] = answer.model.version
    # One flat list, since the JavaScript client refuses any other shape.
    return [
        HuggingFaceScore(label=label, score=score, index=index if is_list else None)
        for index, prediction in enumerate(answer.predictions)
        for label, score in prediction.scores.items()
    ]
