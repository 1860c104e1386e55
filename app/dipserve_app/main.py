"""Puts the application together."""

import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from dipserve_models import __version__

from . import openapi, page, problems
from .access import AccessControl
from .routes import events, jobs, operations, outputs, uploads
from .service import Service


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
        redoc_url=None,
        lifespan=lifespan,
        responses=openapi.PROBLEM_REPLY,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.service = service
    app.add_middleware(AccessControl, service=service)
    problems.install(app)
    for resource in (uploads, jobs, events, outputs, operations):
        app.include_router(resource.router)
    page.install(app)
    inferred = app.openapi
    app.openapi = functools.cache(lambda: openapi.complete(inferred()))  # type: ignore[method-assign]
    return app
