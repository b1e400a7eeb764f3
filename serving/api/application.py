"""The ASGI application."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from serving.api import cohere, errors, huggingface, native, reading
from serving.api.access import Access
from serving.api.decisions import openai, typesafe
from serving.api.tasks import routes as task_routes
from serving.api.tasks.store import Tasks
from serving.replica.service import Service

_PAGE = Path(__file__).parent.parent / "page"
_OWN_FILES_ONLY = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}
# After an upgrade, a browser must not mix cached modules with new ones.
_ALWAYS_CURRENT = {"Cache-Control": "no-cache"}

_ROUTERS = (
    native.router,
    task_routes.router,
    reading.router,
    huggingface.router,
    cohere.router,
    openai.router,
    typesafe.router,
    native.open_router,
)


def create_api(service: Service, access: Access, survey: native.Survey) -> FastAPI:
    api = FastAPIOffline(
        title="backmodel",
        summary="Classify texts among labels that the model was never trained on.",
        version="1",
        redoc_url=None,
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
    )
    api.state.service = service
    api.state.survey = survey
    api.state.access = access
    api.state.tasks = Tasks(service)
    for router in _ROUTERS:
        api.include_router(router)
    errors.install(api)

    @api.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html", headers=_OWN_FILES_ONLY | _ALWAYS_CURRENT)

    api.mount("/page", _PageFiles(directory=_PAGE))
    return api


class _PageFiles(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers.update(_ALWAYS_CURRENT)
        return response
