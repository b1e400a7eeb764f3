"""OpenAI's Decisions, as `openai.OpenAI().decisions.create` calls it."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from fastapi import Body, Request
from pydantic import BaseModel, Field, JsonValue, model_validator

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
from serving.api.samples import LABELS, TEXT
from serving.api.schemas import Items, NonEmpty, Shape, TextOr

router = guarded_router("existing clients")

_CHOICES = [{"value": label} for label in LABELS]
_QUESTION = {"type": "choice", "name": "team", "instructions": "Whose is it?", "choices": _CHOICES}
_EXAMPLE = {"model": "backmodel", "input": TEXT, "questions": [_QUESTION]}
_USAGE = {  # It is for billing.
    **dict.fromkeys(["input_tokens", "output_tokens", "total_tokens"], 0),
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 0},
}
_ABSTAINED = "The text cannot be read, or the task's settings refuse an answer this unsure."


class OpenAIPart(BaseModel):
    type: Literal["input_text", "output_text", "input_json", "refusal", "input_image"]
    text: str = ""
    data: JsonValue = None

    @model_validator(mode="after")
    def _refuse_images(self) -> Self:
        if self.type == "input_image":
            raise ValueError(NO_IMAGES)
        return self


Content = TextOr[OpenAIPart]


class OpenAIItem(BaseModel):
    """A message, or a tool's call or output. System and developer messages are not read."""

    role: str | None = None
    content: Content = ""
    arguments: str = ""
    input: str = ""
    output: Content = ""

    def texts(self) -> Iterator[str]:
        if self.role not in ("system", "developer"):
            for it in filter(None, (self.content, self.arguments, self.input, self.output)):
                yield from [it] if isinstance(it, str) else (p.text or text_in(p.data) for p in it)


class OpenAIChoice(Shape):
    value: JsonValue = Field(description="A string, or true or false")
    description: str | None = None

    def as_option(self) -> dict[str, Any]:
        name = str(self.value).lower() if isinstance(self.value, bool) else self.value
        return {"name": name, "description": self.description or None}


class OpenAILevel(Shape):
    label: NonEmpty
    description: str | None = None


class OpenAIQuestion(Shape):
    type: Literal["predicate", "choice", "score"]
    name: str | None = Field(None, description="If it is a task's, that task answers")
    instructions: Content = Field("", description="They are not read")
    choices: Items[OpenAIChoice] = Field([], description="Of a choice")
    levels: Items[OpenAILevel] = Field([], description="Of a score, from the lowest")

    def as_question(self, index: int) -> Question:
        options = {
            "predicate": TRUTH,
            "choice": [choice.as_option() for choice in self.choices],
            "score": [{"name": level.label} for level in self.levels],
        }
        return Question(f"questions[{index}]", self.name, self.type, options[self.type])

    def answered(self, decision: Decision | str) -> dict[str, Any]:
        if isinstance(decision, str) or decision.abstains:
            reason = decision if isinstance(decision, str) else _ABSTAINED
            return {"type": "refusal", "name": self.name, "reason": reason}
        answer, found = {"type": self.type, "name": self.name}, decision.probabilities
        if self.type == "predicate":
            return answer | {"probability": found[0]} | decision.source
        if self.type == "choice":
            options = [{"value": choice.value} for choice in self.choices]
            result: dict[str, Any] = {"choice": self.choices[decision.best].value}
        else:
            options = [{"label": it.label, "value": index} for index, it in enumerate(self.levels)]
            result = {"score": decision.mean}
        each = [it | {"probability": p} for it, p in zip(options, found, strict=True)]
        return answer | result | {"confidence": max(found), "probabilities": each} | decision.source


class OpenAIRequest(Shape):
    model: str = Field(description="It is not read: a task's own model answers, or the server's")
    input: TextOr[OpenAIItem]
    questions: Items[OpenAIQuestion] = Field(min_length=1, max_length=MAX_QUESTIONS)
    prompt_cache_key: str | None = None
    prompt_cache_options: dict[str, JsonValue] | None = None
    safety_identifier: str | None = None

    def text(self) -> str:
        if isinstance(self.input, str):
            return self.input
        return "\n".join(text for item in self.input for text in item.texts())


@router.post("/v1/decisions")
async def openai_decisions(
    request: Annotated[OpenAIRequest, Body(examples=[_EXAMPLE])], http: Request
) -> dict[str, Any]:
    """Give this server's `/v1` to `openai.OpenAI` as its `base_url`."""
    service = service_of(http)
    questions = [it.as_question(index) for index, it in enumerate(request.questions)]
    decisions = await decide(service, "input", request.text(), questions)
    answers = [it.answered(found) for it, found in zip(request.questions, decisions, strict=True)]
    return {"model": str(service.models.default.id), "answers": answers, "usage": _USAGE}
