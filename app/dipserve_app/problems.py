"""Every error leaves as an RFC 9457 problem document."""

import errno
import json
import reprlib
from collections.abc import Mapping
from http import HTTPStatus

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dipserve_models.task import TaskError
from dipserve_store.errors import (
    Broken,
    Conflict,
    DiskFull,
    NotFound,
    StoreError,
    Unavailable,
)

MEDIA_TYPE = "application/problem+json"
_STATUSES = {NotFound: 404, Conflict: 409, DiskFull: 507, Unavailable: 503}
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

log = structlog.get_logger()


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """What was found, and what would work."""
    field: str | None = None
    """The part of the task or request at fault, such as `instrument.mask`."""


def problem(
    status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    document = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    # json.dumps escapes the lone surrogates that a request may have put into `detail`.
    body = json.dumps({**document, "detail": detail, "field": field})
    return Response(body, status, headers, MEDIA_TYPE)


def explain(error: Exception) -> Response:
    match error:
        case TaskError():
            return problem(422, str(error), error.field or None)
        case RequestValidationError():
            first = error.errors()[0]
            field = str(first["loc"][1])
            found = "" if first["type"] == "missing" else f"found {reprlib.repr(first['input'])}. "
            return problem(422, f"{field}: {found}{first['msg']}.", field)
        case HTTPException():
            return problem(error.status_code, error.detail, headers=error.headers)
        case ClientDisconnect():
            return problem(400, "The request ended before its body did.")
        case OSError() if error.errno in _NO_SPACE:
            return explain(DiskFull())
        case Unavailable():
            log.warning("request refused", reason=str(error.__cause__ or error))
            return problem(_STATUSES[type(error)], str(error), headers={"Retry-After": "5"})
        case Broken():
            log.error("request failed", exc_info=error)
            return problem(500, str(error))
        case StoreError():
            return problem(_STATUSES.get(type(error), 400), str(error))
    log.error("request failed", exc_info=error)
    return problem(500, "The server met an error of its own; its log has the details.")


def install(app: FastAPI) -> None:
    async def handle(_: Request, error: Exception) -> Response:
        return explain(error)

    expected = TaskError, RequestValidationError, HTTPException, ClientDisconnect, StoreError
    for kind in (*expected, OSError, Exception):
        app.add_exception_handler(kind, handle)
