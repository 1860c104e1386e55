"""Puts the application together."""

import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi_offline import FastAPIOffline

from dipserve_models import __version__

from . import openapi, page, problems
from .access import AccessControl
from .routes import events, jobs, operations, outputs, uploads
from .service import Service

_DOCS_FILES = "static-offline-docs"


async def _docs(_: Request) -> HTMLResponse:
    """Every address is relative, so the page works under a proxy's path prefix."""
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="dipserve - Swagger UI",
        swagger_js_url=f"{_DOCS_FILES}/swagger-ui-bundle.js",
        swagger_css_url=f"{_DOCS_FILES}/swagger-ui.css",
        swagger_favicon_url=f"{_DOCS_FILES}/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},
    )


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.dispatcher.start()
        yield
        service.dispatcher.stop()

    app: FastAPI = FastAPIOffline(
        title="dipserve",
        summary="Turns raw instrument measurements into images, with no training data.",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        static_url=f"/{_DOCS_FILES}",
        lifespan=lifespan,
        responses=openapi.PROBLEM_REPLY,
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_route("/docs", _docs, include_in_schema=False)
    app.state.service = service
    app.add_middleware(AccessControl, service=service)
    problems.install(app)
    for resource in (uploads, jobs, events, outputs, operations):
        app.include_router(resource.router)
    page.install(app)
    inferred = app.openapi
    app.openapi = functools.cache(lambda: openapi.complete(inferred()))  # type: ignore[method-assign]
    return app
