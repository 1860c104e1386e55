"""What operators and their tools ask."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from dipserve_store import jobs, workers

from ..metrics import StoreMetrics
from ..schemas import Health, Worker, Workers
from ..service import CallerDep, ServiceDep

router = APIRouter(tags=["operations"])

_SMALL_JOB_BYTES = 2**20


@router.get("/v1/workers")
def list_workers(service: ServiceDep, caller: CallerDep) -> Workers:
    """The live workers, and the length of the queue."""
    with service.database.read() as tx:
        alive, running, queued = workers.alive(tx), jobs.running(tx), jobs.count_claimable(tx)
    busy = {job.worker_id for job in running}
    seen = {job.worker_id: job.id for job in running if caller.admin or job.owner == caller.name}
    items = [Worker(**row._asdict(), busy=row.id in busy, job_id=seen.get(row.id)) for row in alive]
    return Workers(items=items, queued=queued, running=len(running))


@router.get("/healthz")
async def liveness() -> Health:
    """200 while the process answers. It needs no key."""
    return Health(status="alive")


@router.get("/readyz")
def readiness(service: ServiceDep) -> Health:
    """200 while there is room, database and broker answer, and a worker lives. It needs no key."""
    with service.database.read() as tx:
        alive, room = workers.alive(tx), service.room(tx)
    if room < _SMALL_JOB_BYTES:
        raise HTTPException(503, "The disk is full. Delete old jobs or uploads, or add space.")
    if not service.dispatcher.broker_answers:
        raise HTTPException(503, "The broker does not answer. Jobs are accepted, and wait.")
    if not alive:
        raise HTTPException(503, "No worker is alive. Jobs are accepted, and wait.")
    return Health(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(service: ServiceDep) -> Response:
    """Prometheus metrics of the whole service, the same from every replica."""
    text = generate_latest(StoreMetrics(service))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
