"""Files that are sent once and used by many jobs."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from dipserve_store import uploads
from dipserve_store.errors import Unavailable
from dipserve_store.formats import list_arrays

from ..intake import Scratch, receive_file
from ..openapi import FILE_BODY
from ..schemas import Cursor, Limit, Page, TextFilter, Upload
from ..service import CallerDep, Service, ServiceDep, checked_id

router = APIRouter(prefix="/v1/uploads", tags=["uploads"])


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
    file = await receive_file(request, service.settings, name, scratch)

    def store() -> Upload:
        arrays = list_arrays(file.path, name, service.settings.max_array_bytes)
        uploads.stage(service.database, service.files, caller, file, arrays, attached=False)
        with service.database.write() as tx:
            uploads.publish(tx, [file.id])
            return Upload.model_validate(uploads.get(tx, caller, file.id))

    response.headers["Location"] = f"{router.prefix}/{file.id}"
    return await run_in_threadpool(store)


@router.get("")
def list_uploads(
    service: ServiceDep,
    caller: CallerDep,
    sha256: TextFilter = None,
    name: TextFilter = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[Upload]:
    """Your uploads, newest first. Look a file up by `sha256` to avoid sending it again."""
    with service.database.read() as tx:
        rows = uploads.search(tx, caller, sha256=sha256, name=name, before=cursor, limit=limit + 1)
    return Page[Upload].of(rows, limit, Upload.model_validate)


@router.get("/{id}")
def get_upload(id: str, service: ServiceDep, caller: CallerDep) -> Upload:
    """An upload, and the arrays in it."""
    with service.database.read() as tx:
        return Upload.model_validate(uploads.get(tx, caller, checked_id("upload", id)))


@router.delete("/{id}", status_code=204)
def delete_upload(id: str, service: ServiceDep, caller: CallerDep) -> None:
    """Removes the upload. 409 while an unfinished job uses it."""
    with service.database.write() as tx:
        uploads.discard(tx, caller, checked_id("upload", id))
    purge_soon(service)


def purge_soon(service: Service) -> None:
    with suppress(Unavailable):  # The deletion stands, and the dispatcher's tidying completes it.
        uploads.purge(service.database, service.files)
