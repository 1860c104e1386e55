"""What the page asks for beyond the REST API: the schema, a key's name, and sample measurements."""

from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from dipserve_models.task import INSTRUMENTS, Task
from dipserve_store import keys

from ..service import ServiceDep
from .samples import Sample, make_sample

router = APIRouter()


@router.get("/schema")
@cache
def task_schema() -> dict[str, Any]:
    """The task's JSON Schema, each instrument's methods with the default first, and the
    instruments whose measurements are complex."""
    return {
        "task": Task.model_json_schema(),
        "methods": {kind: spec.methods for kind, spec in INSTRUMENTS.items()},
        "coherent": [
            kind
            for kind, spec in INSTRUMENTS.items()
            if spec.layouts()[spec.measurement_field()].complex
        ],
    }


@router.get("/caller")
def key_name(
    service: ServiceDep,
    key: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str | None:
    """The name of the key that was sent, if the service accepts it."""
    with service.database.read() as tx:
        caller = keys.identify(tx, key.credentials) if key else None
    return caller.name if caller else None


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
