"""A job's events, as they happen."""

import itertools
import json
import time
from collections.abc import AsyncIterator, Sequence
from typing import Annotated

from fastapi import APIRouter, Header, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from sqlalchemy import Connection

from dipserve_store import events, jobs, keys
from dipserve_store.errors import StoreError
from dipserve_store.keys import Caller
from dipserve_store.status import UNFINISHED
from dipserve_store.tables import Record

from ..openapi import EVENTS_REPLY
from ..service import CallerDep, JobDep, Service, ServiceDep, pause_since

router = APIRouter(tags=["outputs"])

_POLLS_PER_PING = 50
LastEventId = Annotated[
    int, Header(alias="Last-Event-ID", ge=0, lt=2**63, description="Only later events are sent.")
]


class _EventStream(StreamingResponse):
    """FastAPI's own event routes log an error when a client leaves in mid-stream."""

    media_type = "text/event-stream"


@router.get("/v1/jobs/{id}/events", response_class=_EventStream, responses=EVENTS_REPLY)
async def stream_events(
    job: JobDep, service: ServiceDep, caller: CallerDep, last_event_id: LastEventId = 0
) -> Response:
    """Server-sent `status`, `progress` and `sample` events, from the job's start to its end."""
    if job.status not in UNFINISHED and not await service.read(
        lambda tx: events.any_since(tx, job.id, last_event_id)
    ):
        return Response(status_code=204)  # Only this stops a browser's EventSource for good.
    unbuffered = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return _EventStream(_follow(service, caller, job.id, last_event_id), headers=unbuffered)


async def _follow(service: Service, caller: Caller, job_id: str, seen: int) -> AsyncIterator[bytes]:
    def news(tx: Connection) -> tuple[bool, Sequence[Record]]:
        if not keys.still_admits(tx, caller):
            return False, []
        # The status is read first, so that no event before the end is missed.
        goes_on = jobs.get(tx, caller, job_id).status in UNFINISHED
        return goes_on, events.since(tx, job_id, seen)

    started = time.monotonic()
    for poll in itertools.count(1):
        try:
            goes_on, fresh = await service.read(news)
        except StoreError:  # Deleted, or an outage. The client learns which when it reconnects.
            return
        for event in fresh:
            seen = event.number
            yield format_sse_event(id=str(seen), event=event.kind, data_str=json.dumps(event.data))
        if not goes_on or service.stopping():
            return
        if poll % _POLLS_PER_PING == 0:
            yield KEEPALIVE_COMMENT
        await pause_since(started)
