"""Files that are sent once and used by many jobs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import Connection

from dipserve_store import uploads
from dipserve_store.formats import list_arrays
from dipserve_store.keys import Caller
from dipserve_store.tables import Record

from ..intake import Scratch, receive_file
from ..openapi import FILE_BODY
from ..schemas import Cursor, Limit, Page, TextFilter, Upload
from ..service import CallerDep, ServiceDep, checked_id

router = APIRouter(prefix="/v1/uploads", tags=["uploads"])

_LISTED_JOBS = 20


@router.post("", status_code=201, openapi_extra=FILE_BODY)
async def create_upload(
    name: Annotated[str, Query(description="The file's name, with its extension.")],
    request: Request,
    response: Response,
    service: ServiceDep,
    caller: CallerDep,
    scratch: Scratch,
) -> Upload:
    """Stores the raw body, and lists its arrays. A BART pair comes as two `files` parts."""
    file = await receive_file(request, service, name, scratch)

    def store() -> Upload:
        arrays = list_arrays(file.path, name, service.settings.max_array_bytes)
        with service.staging([file]):
            uploads.stage(service.database, service.files, caller, file, arrays, attached=False)
            with service.database.write() as tx:
                uploads.publish(tx, [file.id])
                return _described(tx, caller, uploads.get(tx, caller, file.id))

    response.headers["Location"] = f"{router.prefix}/{file.id}"
    return await run_in_threadpool(store)


@router.get("")
def list_uploads(
    service: ServiceDep,
    caller: CallerDep,
    sha256: TextFilter = None,
    name: TextFilter = None,
    unused: Annotated[bool | None, Query(description="Only those that no job names.")] = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[Upload]:
    """Your uploads, newest first. Look a file up by `sha256` to avoid sending it again."""
    with service.database.read() as tx:
        rows = uploads.search(
            tx, caller, sha256=sha256, name=name, unused=unused, before=cursor, limit=limit + 1
        )
        return Page[Upload].of(rows, limit, lambda row: _described(tx, caller, row))


@router.get("/{id}")
def get_upload(id: str, service: ServiceDep, caller: CallerDep) -> Upload:
    """An upload, and the arrays in it."""
    with service.database.read() as tx:
        return _described(tx, caller, uploads.get(tx, caller, checked_id("upload", id)))


@router.delete("/{id}", status_code=204)
def delete_upload(id: str, service: ServiceDep, caller: CallerDep) -> None:
    """Removes the upload. 409 while an unfinished job uses it."""
    service.database.shed(lambda tx: uploads.discard(tx, caller, checked_id("upload", id)))
    service.purge_uploads()


def _described(tx: Connection, caller: Caller, row: Record) -> Upload:
    count, newest = uploads.users(tx, caller, row.id, _LISTED_JOBS)
    return Upload.model_validate(row._asdict() | {"job_count": count, "jobs": newest})
