"""System One, as `typesafe_sdk.TypeSafeClient().system_one` calls it."""

from typing import Annotated, Any, Literal, Self

from fastapi import Body, Request
from pydantic import Field, JsonValue, model_validator

from serving.api.decisions.questions import (
    MAX_QUESTIONS,
    NO_IMAGES,
    TRUTH,
    Decision,
    Question,
    decide,
    text_in,
)
from serving.api.guard import guarded_router, service_of
from serving.api.samples import TEXT
from serving.api.schemas import Shape
from serving.refusals import Refusal

router = guarded_router("existing clients")

_QUESTION = {"type": "choice", "criteria": {"billing": "Money", "shipping": "Where an order is"}}
_EXAMPLE = {"model": "backmodel", "state": TEXT, "questions": {"team": _QUESTION}}
_USAGE = {"input_tokens": 0, "output_tokens": 0}  # It is for billing.


class SystemOneQuestion(Shape):
    type: Literal["noul", "choice", "score"]
    instructions: JsonValue = Field(None, description="They are not read")
    criteria: JsonValue = Field(None, description="A choice's object, or a score's list")

    def as_question(self, name: str) -> Question:
        field = f"questions.{name[:80]}"
        match self.type, self.criteria:
            case "noul", _:
                return Question(field, name, "predicate", TRUTH)
            case "choice", dict(choices):
                options = [
                    {"name": k, "description": text_in(v) or None} for k, v in choices.items()
                ]
                return Question(field, name, "choice", options)
            case "score", list(levels):
                return Question(field, name, "score", [{"name": text_in(it)} for it in levels])
        problem = "give a choice an object of its options, and a score a list of its levels."
        raise Refusal("invalid_request", problem, f"{field}.criteria")

    def answered(self, question: Question, decision: Decision | str) -> dict[str, Any]:
        """This API has no refusals. Where a task abstains, the confidence is 0."""
        if isinstance(decision, str):
            raise Refusal("invalid_request", decision, question.field)
        answer, found = {"type": self.type, **decision.source}, decision.probabilities
        if self.type == "noul":
            return answer | {"noul": found[0]}
        answer["confidence"] = 0.0 if decision.abstains else max(found)
        if self.type == "score" and isinstance(self.criteria, list):
            legend, each = dict(enumerate(self.criteria)), dict(enumerate(found))
            return answer | {"score": decision.mean, "legend": legend, "probabilities": each}
        names = [option["name"] for option in question.options]
        by_name = dict(zip(names, found, strict=True))
        return answer | {"choice": names[decision.best], "probabilities": by_name}


class SystemOneRequest(Shape):
    model: str = Field(description="It is not read: a task's own model answers, or the server's")
    state: JsonValue = Field(description="A text, or an object or a list whose strings are read")
    questions: dict[str, SystemOneQuestion] = Field(
        min_length=1, max_length=MAX_QUESTIONS, description="Under a task's name, that task answers"
    )
    assets: JsonValue = Field(None, description="Images are refused")

    @model_validator(mode="after")
    def _refuse_images(self) -> Self:
        if self.assets:
            raise ValueError(NO_IMAGES)
        return self


@router.post("/v1/systemone")
async def system_one(
    request: Annotated[SystemOneRequest, Body(examples=[_EXAMPLE])], http: Request
) -> dict[str, Any]:
    """Give this server's address to `TypeSafeClient` as its `base_url`."""
    service, asked = service_of(http), request.questions
    questions = [it.as_question(name) for name, it in asked.items()]
    decisions = await decide(service, "state", text_in(request.state), questions)
    answers = {
        name: asked[name].answered(question, decision)
        for name, question, decision in zip(asked, questions, decisions, strict=True)
    }
    return {"model": str(service.models.default.id), "answers": answers, "usage": _USAGE}
