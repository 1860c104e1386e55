"""Submitting, finding and steering jobs."""

import time
from collections.abc import Callable
from typing import Annotated

import structlog
from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import AwareDatetime, StringConstraints
from sqlalchemy import Connection

from dipserve_models.task.section import PLAIN_TEXT
from dipserve_store import jobs, keys, lifecycle, space
from dipserve_store.keys import Caller
from dipserve_store.status import UNFINISHED, Status
from dipserve_store.tables import Record

from ..access import unauthorized
from ..admission import Admission
from ..intake import SubmissionDep
from ..openapi import TASK_BODY
from ..schemas import Check, Cursor, Job, Limit, Page, TextFilter
from ..service import CallerDep, JobDep, Service, ServiceDep, pause_since

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])
log = structlog.get_logger()

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=255,
        description="Sent again with the same task and files, it gives the same job.",
    ),
]
Statuses = Annotated[list[Status] | None, Query(description="Repeat it to allow several.")]
Labels = Annotated[
    list[Annotated[str, StringConstraints(pattern="=")]] | None,
    Query(max_length=10, description="`NAME=VALUE`. Repeat it to require several."),
]
File = Annotated[
    str | None,
    Query(max_length=255, pattern=PLAIN_TEXT, description="Part of the name of one of its files."),
]
Moment = Annotated[AwareDatetime | None, Query(description="An RFC 3339 time, with its offset.")]
Wait = Annotated[
    float, Query(ge=0, le=86_400, description="Seconds to hold the reply while the job goes on.")
]


@router.post("", status_code=202, openapi_extra=TASK_BODY)
def submit_job(
    service: ServiceDep,
    caller: CallerDep,
    submission: SubmissionDep,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Queues a task: as JSON, or as multipart with a `task` part and any `files` parts."""
    job = Admission(service, caller, submission).submit(idempotency_key)
    response.headers["Location"] = f"{router.prefix}/{job.id}"
    return Job.of(job)


@router.post("/check", openapi_extra=TASK_BODY)
def check_job(service: ServiceDep, caller: CallerDep, submission: SubmissionDep) -> Check:
    """Validates the same body, and estimates memory, time and storage. Nothing is kept."""
    plan = Admission(service, caller, submission).check()
    with service.database.read() as tx:
        size, room = space.needed(plan), space.for_jobs(tx, service.settings)
    task = plan.task.model_dump(mode="json")
    return Check.model_validate(
        vars(plan) | {"task": task, "storage_bytes": size, "storage_fits": size <= room}
    )


@router.get("")
def list_jobs(
    service: ServiceDep,
    caller: CallerDep,
    status: Statuses = None,
    label: Labels = None,
    file: File = None,
    instrument: TextFilter = None,
    created_from: Moment = None,
    created_before: Moment = None,
    parent_id: TextFilter = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[Job]:
    """Your jobs, newest first. A series is one job; with `parent_id`, its items in order."""
    with service.database.read() as tx:
        rows = jobs.search(
            tx,
            caller,
            statuses=status or (),
            labels=label or (),
            traits=jobs.Traits(file, instrument, created_from, created_before),
            parent_id=parent_id,
            cursor=cursor,
            limit=limit + 1,
        )
    return Page[Job].of(rows, limit, Job.of)


@router.get("/{id}")
async def get_job(
    job: JobDep, service: ServiceDep, caller: CallerDep, request: Request, wait: Wait = 0
) -> Job:
    """The job. With `wait`, the reply comes when the job ends or the time has passed."""
    job_id, started = job.id, time.monotonic()

    def look(tx: Connection) -> Record:
        if not keys.still_admits(tx, caller):
            raise unauthorized("The API key is missing or revoked.")
        return jobs.get(tx, caller, job_id)

    while job.status in UNFINISHED and time.monotonic() < started + wait:
        if service.stopping() or await request.is_disconnected():
            break
        await pause_since(started)
        job = await service.read(look)
    return Job.of(job)


@router.post("/{id}/cancel")
def cancel_job(job: JobDep, service: ServiceDep, caller: CallerDep) -> Job:
    """Stops the job, with no result. 409 if it has already succeeded or failed."""
    return _steer(lifecycle.cancel, job.id, service, caller)


@router.post("/{id}/finish")
def finish_job(job: JobDep, service: ServiceDep, caller: CallerDep) -> Job:
    """Stops at the next step, and keeps the estimate so far as the result. 409 before it starts."""
    return _steer(lifecycle.request_finish, job.id, service, caller)


@router.delete("/{id}", status_code=204)
async def delete_job(job: JobDep, service: ServiceDep) -> None:
    """Stops the job if it runs, and removes it with its samples, its result and its own files."""
    await run_in_threadpool(service.database.shed, lambda tx: lifecycle.remove(tx, job.id))
    log.info("job deleted", job_id=job.id)
    await service.freeing_space(lambda tx: jobs.is_cleared(tx, job.id))


def _steer(
    change: Callable[[Connection, str], None], job_id: str, service: Service, caller: Caller
) -> Job:
    with service.database.write() as tx:
        change(tx, job_id)
        job = jobs.get(tx, caller, job_id)
    log.info("job steered", job_id=job_id, action=change.__name__)
    return Job.of(job)
