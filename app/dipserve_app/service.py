"""The parts that routes work with, and the typed dependencies that hand them over."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Annotated, Self, TypeVar

from fastapi import Depends, Path, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import Connection

from dipserve_store import jobs, space, uploads
from dipserve_store.database import Database
from dipserve_store.errors import Broken, NotFound, StoreError, Unavailable
from dipserve_store.files import Files, open_files
from dipserve_store.keys import Caller
from dipserve_store.settings import Settings
from dipserve_store.tables import Record

from .dispatcher import Dispatcher

Answer = TypeVar("Answer")

_CLEARING_SECONDS = 10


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

    def room(self, tx: Connection) -> float:
        """The bytes that are left for new jobs and for their files, whichever is less."""
        for_files = space.for_files(tx, self.settings, self.files.scratch)
        return min(space.for_jobs(tx, self.settings), for_files)

    def purge_uploads(self) -> None:
        with suppress(Unavailable, Broken):  # The deletion stands, and the dispatcher completes it.
            uploads.purge(self.database, self.files)

    async def freeing_space(self, is_done: Callable[[Connection], bool]) -> None:
        """Waits a little for a deleted job's space, since its owner may need that at once."""
        await run_in_threadpool(self.purge_uploads)
        self.dispatcher.job_deleted()
        started = time.monotonic()
        with suppress(Unavailable):
            while time.monotonic() < started + _CLEARING_SECONDS and not await self.read(is_done):
                await pause_since(started)

    @contextmanager
    def staging(self, files: Collection[uploads.Incoming]) -> Iterator[None]:
        """Those of the files that are staged in here, and not published, are removed."""
        try:
            yield
        finally:
            if ids := [file.id for file in files]:
                with suppress(StoreError):
                    with self.database.read() as tx:
                        left = uploads.unpublished(tx, ids)
                    if left:
                        self.database.shed(lambda tx: uploads.abandon(tx, left))
                        self.purge_uploads()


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
