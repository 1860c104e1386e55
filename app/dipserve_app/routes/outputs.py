"""What a job gives: the history of its progress, samples and the result."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request, Response

from dipserve_store import artifacts, events, outputs
from dipserve_store.errors import Conflict
from dipserve_store.formats import ARRAY_FORMATS, MEDIA_TYPES
from dipserve_store.formats.writing import check_fits, write_bundle
from dipserve_store.status import Status

from ..downloads import Download
from ..openapi import file_reply
from ..schemas import Page, ProgressPoint, Sample
from ..service import JobDep, ServiceDep

router = APIRouter(prefix="/v1/jobs/{id}", tags=["outputs"])

ArrayFormat = Literal["npy", "png", "tiff"]
ResultFormat = Annotated[
    Literal[ArrayFormat, "npz", "h5", "mat"],
    Query(description="`npz`, `h5` and `mat` hold all three arrays and the report."),
]


@router.get("/progress")
def get_progress(job: JobDep, service: ServiceDep) -> Page[ProgressPoint]:
    """The history of step, misfit and injected noise, thinned to about a thousand points."""
    with service.database.read() as tx:
        history = events.since(tx, job.id, kind="progress")
    return Page(items=[ProgressPoint.model_validate(event.data) for event in history])


@router.get("/samples")
def list_samples(job: JobDep, service: ServiceDep) -> Page[Sample]:
    """The `step` of each intermediate sample. Those of a series are with its items."""
    with service.database.read() as tx:
        return Page(items=[Sample(step=step) for step in artifacts.sample_steps(tx, job.id)])


@router.get("/samples/{step}", response_class=Response, responses=file_reply(ARRAY_FORMATS))
def get_sample(
    job: JobDep,
    service: ServiceDep,
    request: Request,
    step: Annotated[int, Path(ge=0, lt=2**63)],
    array: Annotated[
        Literal["image", "mean"], Query(description="`mean` is the estimate so far.")
    ] = "image",
    format: ArrayFormat = "npy",
) -> Response:
    """One intermediate sample, in the result's shape and units, at lower precision."""
    values = outputs.sample(service.database, job.id, array, step)
    # Another attempt makes the sample again, perhaps on another device.
    download = Download(service, request, f"{job.id}-{array}-{step}", format)
    return download.of_array(values, tag=f"-{job.attempt}")


@router.get("/result", response_class=Response, responses=file_reply(MEDIA_TYPES))
def get_result(
    job: JobDep,
    service: ServiceDep,
    request: Request,
    array: Literal["image", "std", "baseline"] = "image",
    format: ResultFormat = "npy",
) -> Response:
    """The result; for a series, stacked along axis 0. 409 until it exists. It takes `Range`."""
    if job.status != Status.SUCCEEDED:
        raise Conflict(
            f"The job has no result: its status is {job.status}. {job.error or ''}".strip()
        )
    if format in ARRAY_FORMATS:
        values = outputs.result(service.database, job, array)
        return Download(service, request, f"{job.id}-{array}", format).of_array(values)
    arrays = {name: outputs.result(service.database, job, name) for name in artifacts.RESULT_ARRAYS}
    for each in arrays.values():
        check_fits(each, format)
    return Download(service, request, job.id, format).written(
        lambda out: write_bundle(out, arrays, job.report, format),
        sum(each.nbytes for each in arrays.values()),
    )
