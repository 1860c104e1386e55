"""The parts that routes work with, and the typed dependencies that hand them over."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self, TypeVar

from fastapi import Depends, Path, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import Connection

from dipserve_store import jobs
from dipserve_store.database import Database
from dipserve_store.errors import NotFound
from dipserve_store.files import Files, open_files
from dipserve_store.keys import Caller
from dipserve_store.settings import Settings
from dipserve_store.tables import Record

from .dispatcher import Dispatcher

Answer = TypeVar("Answer")


@dataclass
class Service:
    settings: Settings
    database: Database
    files: Files
    dispatcher: Dispatcher
    stopping: Callable[[], bool] = lambda: False
    """Held replies and streams end early once this is true."""

    @classmethod
    def open(cls, settings: Settings) -> Self:
        database, files = Database.open(settings), open_files(settings)
        return cls(settings, database, files, Dispatcher(settings, database, files))

    async def read(self, query: Callable[[Connection], Answer]) -> Answer:
        def run() -> Answer:
            with self.database.read() as tx:
                return query(tx)

        return await run_in_threadpool(run)


async def pause_since(started: float) -> None:
    """Between two looks at a job: brief for a brief job, and light on the workers' cores later."""
    await asyncio.sleep(min(0.02 + (time.monotonic() - started) / 50, 0.25))


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller  # Set by `AccessControl`.
    return caller


ServiceDep = Annotated[Service, Depends(_service)]
CallerDep = Annotated[Caller, Depends(_caller)]


def checked_id(kind: str, text: str) -> str:
    """Keeps text that a database cannot hold, such as NUL, from reaching it."""
    if not text.isalnum():
        raise NotFound(f"There is no {kind} {text!r}.")
    return text


async def _job(service: ServiceDep, caller: CallerDep, id: Annotated[str, Path()]) -> Record:
    return await service.read(lambda tx: jobs.get(tx, caller, checked_id("job", id)))


JobDep = Annotated[Record, Depends(_job)]
"""The job in the path, if the caller may see it."""
