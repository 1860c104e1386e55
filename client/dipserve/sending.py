"""Sends a task's files, each at most once, and then the task."""

import contextlib
from collections.abc import Generator, Mapping
from pathlib import PurePath
from typing import Any

import httpx

from dipserve_store import formats

from .connection import Connection
from .errors import InvalidTask, public_errors
from .inputs import TaskLike, open_inputs, open_source
from .progress import new_bar
from .sources import Source, sha256

# The reply to an upload comes once the file is hashed, listed and stored.
_UPLOAD_TIMEOUT = httpx.Timeout(900, connect=10, write=60)


def send_task(
    connection: Connection,
    path: str,
    task: TaskLike,
    headers: Mapping[str, bytes],
    progress: bool | None,
) -> dict[str, Any]:
    with open_inputs(task, uploads=True) as inputs:
        inputs.check()  # Nothing is uploaded for a task that is plainly wrong.
        ids = {file: _upload(connection, each, progress) for file, each in inputs.sources.items()}
    refs = {}
    for field, ref in inputs.task.array_refs().items():
        if located := formats.locate(ref, ids.get):
            _, upload, array = located
            refs[field] = f"{upload}#{array}" if array else upload
    body = inputs.task.with_array_refs(refs).model_dump(mode="json", exclude_unset=True)
    reply: dict[str, Any] = connection.json("POST", path, json=body, headers=headers)
    return reply


def send_data(connection: Connection, data: object, progress: bool | None) -> str:
    with public_errors(), contextlib.closing(open_source(data)) as source:
        return _upload(connection, source, progress)


def _upload(connection: Connection, source: Source, progress: bool | None) -> str:
    digest = sha256(source)

    def find_or_send() -> str:
        # Looked up on every try, since the file may have arrived and only the reply been lost.
        known = connection.json_once("GET", "/v1/uploads", params={"sha256": digest})["items"]
        for upload in reversed(known):  # The oldest, so that a repeated task is the same task.
            if PurePath(upload["name"]).suffix.lower() == PurePath(source.name).suffix.lower():
                return str(upload["id"])
        with contextlib.closing(_chunks(source, progress)) as content:
            upload = connection.json_once(
                "POST",
                "/v1/uploads",
                params={"name": source.name},
                content=content,
                headers={"Content-Length": str(source.size)},
                timeout=_UPLOAD_TIMEOUT,
            )
        if upload["sha256"] != digest:
            raise _changed(source)
        return str(upload["id"])

    return connection.retrying(find_or_send)


def _chunks(source: Source, progress: bool | None) -> Generator[bytes, None, None]:
    sent = 0
    options = {"unit": "B", "unit_scale": True, "leave": False, "delay": 0.5}
    with new_bar(progress, desc=source.name, total=source.size, **options) as bar:
        for chunk in source.chunks():
            if (sent := sent + len(chunk)) > source.size:
                break
            yield chunk
            bar.update(len(chunk))
    if sent != source.size:
        raise _changed(source)


def _changed(source: Source) -> InvalidTask:
    return InvalidTask(f"{source.name} changed while it was being sent. Send it again.")
