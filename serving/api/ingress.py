"""The deployment that speaks HTTP, and its FastAPI application."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from ray.serve.handle import DeploymentHandle

from infra.ray_compat import confine_replica, http_options, uses_haproxy
from serving.api import cohere, errors, huggingface, native, reading
from serving.api.access import Access, Keys
from serving.api.dispatch import Dispatcher
from serving.api.tasks import routes as task_routes
from serving.api.tasks.store import Tasks
from serving.config import ServerConfig
from serving.log import open_log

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
    native.open_router,
)


class Ingress:
    """`keys` and `variables` are from the process that built the application.

    The node's own keys come second.
    """

    def __init__(
        self,
        config: ServerConfig,
        keys: Keys,
        variables: Mapping[str, str],
        episodic: DeploymentHandle[Any],
        zero_shot: DeploymentHandle[Any],
    ) -> None:
        confine_replica()
        os.environ.update(variables)
        open_log(config.home)
        own = Keys.from_environment()
        # Checked here, since a Serve config that names no host listens on every interface.
        # HAProxy mode always does.
        host = "0.0.0.0" if uses_haproxy() else http_options().host
        self._access = Access(Keys(keys.api or own.api, keys.admin or own.admin), host or "")
        self._access.require_protection(config.allow_anonymous)
        self._dispatcher = Dispatcher(config, {"episodic": episodic, "zero-shot": zero_shot})

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_api(self._dispatcher, self._access)


def create_api(dispatcher: Dispatcher, access: Access) -> FastAPI:
    api = FastAPIOffline(
        title="backmodel",
        summary="Classify texts among labels that the model was never trained on.",
        version="1",
        redoc_url=None,
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
    )
    api.state.dispatcher = dispatcher
    api.state.access = access
    api.state.tasks = Tasks(dispatcher)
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
