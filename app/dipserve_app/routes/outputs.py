"""What a job gives: the history of its progress, samples and the result."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Response

from dipserve_models.task import Reconstruction
from dipserve_store import artifacts, events, jobs
from dipserve_store.errors import Conflict
from dipserve_store.formats import ARRAY_FORMATS, MEDIA_TYPES, encode_array, encode_result
from dipserve_store.status import Status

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
    step: Annotated[int, Path(ge=0, lt=2**63)],
    array: Annotated[
        Literal["image", "mean"], Query(description="`mean` is the estimate so far.")
    ] = "image",
    format: ArrayFormat = "npy",
) -> Response:
    """One intermediate sample, in the result's units."""
    with service.database.read() as tx:
        values = artifacts.load_array(tx, job.id, "sample", array, step)
    return _file(encode_array(values, format), f"{job.id}-{array}-{step}", format)


@router.get("/result", response_class=Response, responses=file_reply(MEDIA_TYPES))
def get_result(
    job: JobDep,
    service: ServiceDep,
    array: Literal["image", "std", "baseline"] = "image",
    format: ResultFormat = "npy",
) -> Response:
    """The result; for a series, stacked along axis 0. 409 until it exists."""
    if job.status != Status.SUCCEEDED:
        raise Conflict(
            f"The job has no result: its status is {job.status}. {job.error or ''}".strip()
        )
    names = [array] if format in ARRAY_FORMATS else artifacts.RESULT_ARRAYS
    with service.database.read() as tx:
        arrays = {name: jobs.result_array(tx, job, name) for name in names}
    if format in ARRAY_FORMATS:
        return _file(encode_array(arrays[array], format), f"{job.id}-{array}", format)
    return _file(encode_result(Reconstruction(**arrays, report=job.report), format), job.id, format)


def _file(data: bytes, stem: str, format: str) -> Response:
    kind = "inline" if format == "png" else "attachment"
    headers = {"Content-Disposition": f'{kind}; filename="{stem}.{format}"'}
    return Response(data, media_type=MEDIA_TYPES[format], headers=headers)
