"""backmodel's own routes."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Body, Request

from serving.api.guard import access_of, guarded_router, service_of
from serving.api.samples import EXAMPLES, TEXT
from serving.api.schemas import (
    ClassifyAnswer,
    EpisodicRequest,
    ErrorAnswer,
    ModelReport,
    ReplicaReport,
    ZeroShotRequest,
)
from serving.messages import Status

# Gives the state of every replica, each with the name of its Serve application.
Survey = Callable[[], Awaitable[list[tuple[str, Status]]]]

router = guarded_router("classify")
open_router = APIRouter(tags=["health"])

_EPISODIC = {"texts": [TEXT], "examples": EXAMPLES}
_ZERO_SHOT = {
    "texts": [TEXT],
    "labels": [
        "billing",
        {"name": "shipping", "description": "Where an order is", "related": ["parcel", "courier"]},
    ],
}


@router.post("/v1/episodic")
async def episodic(
    request: Annotated[EpisodicRequest, Body(examples=[_EPISODIC])],
    http: Request,
) -> ClassifyAnswer:
    """Classify texts given a few examples of each label, or the name of a task."""
    service = service_of(http)
    if request.explain and request.task and request.task not in service.files:
        access_of(http).require_trust(http.headers)
    return request.answered(await service.classify(request.as_job()))


@router.post("/v1/zero-shot")
async def zero_shot(
    request: Annotated[ZeroShotRequest, Body(examples=[_ZERO_SHOT])], http: Request
) -> ClassifyAnswer:
    """Classify texts given only the labels' names, descriptions and related words."""
    return request.answered(await service_of(http).classify(request.as_job()))


@router.get("/v1/model")
async def model(http: Request) -> ModelReport:
    """Describe the model, the named tasks and the limits, and say what keeps them out of date."""
    service = service_of(http)
    own, replicas = service.status(), await http.app.state.survey()
    report = {
        **own.facts,
        "problems": sorted({problem for _, it in replicas for problem in it.problems}),
        "tasks": {name: file.facts for name, file in service.files.items()},
        "replicas": [
            ReplicaReport(application=name, model=it.model, device=it.facts["device"])
            for name, it in replicas
        ],
        "limits": service.limits,
    }
    return ModelReport.model_validate(report)


@open_router.get("/healthz", responses={503: {"model": ErrorAnswer, "description": "No model"}})
async def healthz(http: Request) -> dict[str, str]:
    """Succeed once the replica has a model. This needs no key, and waits in no queue."""
    _ = service_of(http).models.default
    return {"status": "ok"}
