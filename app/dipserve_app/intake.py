"""Reads request bodies onto the disk, within the limits, never holding a file in memory."""

import shutil
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import anyio
from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartException, MultiPartParser

from dipserve_models.task import TaskError
from dipserve_models.task.section import suggest
from dipserve_store import space
from dipserve_store.errors import DiskFull
from dipserve_store.formats import decode_task, merge_companions
from dipserve_store.uploads import Incoming

from .service import Service, ServiceDep

_MAX_TASK_BYTES = 2**20
_TASK_LIMIT = f"A task may have {_MAX_TASK_BYTES:,} bytes; send its arrays as files."


@dataclass(frozen=True)
class Submission:
    task: object
    """Decoded, but not yet validated."""
    files: dict[str, Incoming]


async def _scratch(service: ServiceDep) -> AsyncIterator[Path]:
    async with contextmanager_in_threadpool(service.files.scratch_folder()) as folder:
        yield folder


Scratch = Annotated[Path, Depends(_scratch, scope="function")]


async def receive_file(request: Request, service: Service, name: str, scratch: Path) -> Incoming:
    """The raw body; or multipart `files` parts that make one file, as a BART pair does."""
    file = Incoming(_checked_name("name", name), scratch / "body")
    if _is_multipart(request):
        async with _form(request, service, scratch, "files") as form:
            paths = list((await run_in_threadpool(_files, form, scratch)).values())
        if len(paths) != 1:
            raise TaskError("files", f"found {len(paths)}. Send one file, or a .cfl with its .hdr.")
        return Incoming(name, paths[0])
    async with await anyio.open_file(file.path, "wb") as out:
        async for chunk in _file_bytes(request, service, scratch):
            await out.write(chunk)
    return file


async def _submission(request: Request, service: ServiceDep, scratch: Scratch) -> Submission:
    if not _is_multipart(request):
        body = b"".join([chunk async for chunk in _limited(request, _MAX_TASK_BYTES, _TASK_LIMIT)])
        return Submission(await run_in_threadpool(decode_task, body, ""), {})
    async with _form(request, service, scratch, "task", "files") as form:
        task = await run_in_threadpool(_task, form)
        paths = await run_in_threadpool(_files, form, scratch)
    return Submission(task, {name: Incoming(name, path) for name, path in paths.items()})


SubmissionDep = Annotated[Submission, Depends(_submission)]


@asynccontextmanager
async def _form(
    request: Request, service: Service, scratch: Path, *names: str
) -> AsyncIterator[FormData]:
    chunks = _file_bytes(request, service, scratch)
    try:
        form = await MultiPartParser(request.headers, chunks, max_files=100, max_fields=10).parse()
    except MultiPartException as error:
        raise HTTPException(400, error.message) from None
    try:
        if unknown := sorted(set(form) - set(names)):
            raise TaskError(unknown[0], f"unknown part. {suggest(unknown[0], names)}")
        yield form
    finally:
        await form.close()


def _task(form: FormData) -> object:
    if len(parts := form.getlist("task")) != 1:
        raise TaskError("task", f"found {len(parts)} parts of this name, expected 1.")
    if isinstance(part := parts[0], str):
        return decode_task(part.encode(), "")
    if (part.size or 0) > _MAX_TASK_BYTES:
        raise HTTPException(413, f"The `task` part is too large. {_TASK_LIMIT}")
    return decode_task(part.file.read(), part.filename or "")


def _files(form: FormData, scratch: Path) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for part in form.getlist("files"):
        if isinstance(part, str):
            raise TaskError("files", "found text, expected a file. With curl: -F files=@FILE.")
        if (name := _checked_name("files", part.filename or "")) in paths:
            raise TaskError("files", f"found two files named {name!r}. Rename one.")
        with part.file, tempfile.NamedTemporaryFile(dir=scratch, delete=False) as out:
            shutil.copyfileobj(part.file, out)
        paths[name] = Path(out.name)
    return merge_companions(paths, scratch)


def _is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/")


def _checked_name(field: str, name: str) -> str:
    if not 0 < len(name) <= 255 or any(letter < " " for letter in name):
        raise TaskError(field, "a file's name needs 1 to 255 characters, and no control character.")
    return name


async def _limited(request: Request, limit: int, advice: str) -> AsyncGenerator[bytes, None]:
    too_large = HTTPException(413, f"The request is too large. {advice}")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk


async def _file_bytes(
    request: Request, service: Service, scratch: Path
) -> AsyncGenerator[bytes, None]:
    settings = service.settings
    kept_free = await service.read(lambda tx: space.kept_free(tx, settings, scratch))
    limit, to_come = settings.max_upload_bytes, int(request.headers.get("content-length", 0))
    advice = f"The limit is {limit:,} bytes; DIPSERVE_MAX_UPLOAD_BYTES sets it."
    async for chunk in _limited(request, limit, advice):
        if shutil.disk_usage(scratch).free - max(to_come, len(chunk)) < kept_free:
            raise DiskFull
        to_come -= len(chunk)
        yield chunk
