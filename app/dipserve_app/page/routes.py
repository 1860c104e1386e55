"""What the page asks for beyond the REST API: the task's schema and the sample measurements."""

from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Response

from dipserve_models.task import INSTRUMENTS, Task

from .samples import Sample, make_sample

router = APIRouter()


@router.get("/schema")
@cache
def task_schema() -> dict[str, Any]:
    """The task's JSON Schema, and each instrument's methods with the default first."""
    methods = {kind: spec.methods for kind, spec in INSTRUMENTS.items()}
    return {"task": Task.model_json_schema(), "methods": methods}


def _sample(kind: str) -> Sample:
    if kind not in INSTRUMENTS:
        raise HTTPException(404, f"No such sample. Valid: {', '.join(INSTRUMENTS)}.")
    return make_sample(kind)


SampleOfKind = Annotated[Sample, Depends(_sample)]


@router.get("/samples/{kind}/task")
def sample_task(sample: SampleOfKind) -> dict[str, Any]:
    return sample.task


@router.get("/samples/{kind}/arrays")
def sample_arrays(sample: SampleOfKind) -> Response:
    return Response(sample.npz, media_type="application/octet-stream")
