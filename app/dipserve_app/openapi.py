"""The parts of the OpenAPI document that FastAPI cannot infer, since routes stream their bodies."""

from collections.abc import Iterable
from typing import Any

from dipserve_models.task import Task
from dipserve_store.formats import MEDIA_TYPES

from .problems import MEDIA_TYPE, Problem

_REF = "#/components/schemas/{model}"
_BINARY = {"type": "string", "format": "binary"}
_TASK = {"$ref": _REF.format(model="Task")}
_FORM = {
    "type": "object",
    "required": ["task"],
    "properties": {
        "task": {"type": "string", "description": "The task, as JSON or YAML."},
        "files": {"type": "array", "items": _BINARY, "description": "The files that it names."},
    },
}


def _body(schemas: dict[str, Any]) -> dict[str, Any]:
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": True, "content": content}}


FILE_BODY = _body({"application/octet-stream": _BINARY})
TASK_BODY = _body({"application/json": _TASK, "multipart/form-data": _FORM})
PROBLEM_REPLY: dict[int | str, dict[str, Any]] = {
    "default": {
        "description": "An error.",
        "content": {MEDIA_TYPE: {"schema": {"$ref": _REF.format(model="Problem")}}},
    }
}
_EVENT = {
    "type": "object",
    "required": ["id", "event", "data"],
    "properties": {
        "id": {"type": "string"},
        "event": {"type": "string", "enum": ["status", "progress", "sample"]},
        "data": {"type": "string", "contentMediaType": "application/json"},
    },
}
EVENTS_REPLY: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/event-stream": {"schema": _EVENT}}},
    204: {"description": "The job has ended, and `Last-Event-ID` is its last event."},
}


def file_reply(formats: Iterable[str]) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {MEDIA_TYPES[name]: {"schema": _BINARY} for name in formats}}}


def complete(document: dict[str, Any]) -> dict[str, Any]:
    task = Task.model_json_schema(ref_template=_REF)
    components = document["components"]
    components["schemas"] |= task.pop("$defs") | {
        "Task": task,
        "Problem": Problem.model_json_schema(),
    }
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    # Relative to the document, so that it holds under a proxy's path prefix.
    return {**document, "servers": [{"url": "."}], "security": [{"key": []}, {}]}
