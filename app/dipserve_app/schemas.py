"""The API's replies."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, Any, Generic, Self, TypeVar

from fastapi import Query
from pydantic import BaseModel, ConfigDict

from dipserve_models.task.section import PLAIN_TEXT
from dipserve_store.formats import ArrayInfo
from dipserve_store.status import Status
from dipserve_store.tables import Record

Item = TypeVar("Item")

Cursor = Annotated[
    int | None, Query(ge=0, lt=2**63, description="The `next_cursor` of the page before.")
]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")]
TextFilter = Annotated[str | None, Query(max_length=255, pattern=PLAIN_TEXT)]


class Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Page(Reply, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = None
    """Pass it as `cursor` for the next page; null on the last one."""

    @classmethod
    def of(cls, rows: Sequence[Record], limit: int, convert: Callable[[Record], Item]) -> Self:
        """`rows` has one more than `limit` if there is a next page."""
        cursor = str(rows[limit - 1].number) if len(rows) > limit else None
        return cls(items=[convert(row) for row in rows[:limit]], next_cursor=cursor)


class Upload(Reply):
    id: str
    """Stands for the file in a task: `ID` or `ID#ARRAY`."""
    name: str
    sha256: str
    size: int
    """In bytes."""
    arrays: list[ArrayInfo]
    attached: bool
    """It came with a job, and goes with the last job that names it."""
    job_count: int
    """How many jobs name it, ended ones too."""
    jobs: list[str]
    """The ids of the newest 20 of them."""
    created_at: datetime


class Progress(Reply):
    step: int
    total: int
    """Steps in all; for a series, of all its items."""
    eta_seconds: float | None
    misfit: float | None
    """Residual power over that of the noise alone: about 1 when the data is explained."""
    misfit_target: float | None
    """The misfit that the solver aims for."""


class ProgressPoint(Progress):
    injected_noise: float | None
    """The standard deviation of the noise added to the network's weights."""


class Job(Reply):
    id: str
    status: Status
    progress: Progress
    task: dict[str, Any]
    """With every default filled in, and each array as `UPLOAD_ID#ARRAY`."""
    files: dict[str, str]
    """The name of the file behind each array field."""
    owner: str
    """The name of the key that submitted it; empty on a service without keys."""
    items: int | None
    """For a series, how many child jobs it has. `GET /v1/jobs?parent_id=ID` lists them."""
    parent_id: str | None
    """For an item of a series, that series."""
    item: int | None
    """For an item of a series, its index along `stack_axis`."""
    attempts: int
    """How often a worker has started or resumed it."""
    finish_requested: bool
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: str | None
    """Why it failed."""
    report: dict[str, Any] | None
    """Once it has succeeded: noise level, misfit, warnings, input hashes, device and seconds."""

    @classmethod
    def of(cls, row: Record) -> Self:
        derived = {
            "progress": Progress.model_validate(row),
            "files": {field: each["name"] for field, each in row.inputs.items()},
            "items": row.item_count,
            "attempts": row.attempt,
        }
        return cls.model_validate(row._asdict() | derived)


class Check(Reply):
    task: dict[str, Any]
    """With every default filled in."""
    shape: tuple[int, ...]
    """Of the result; for a series, of one item's."""
    items: int | None
    """The length of the series; null without `stack_axis`."""
    memory_bytes: int
    """The estimated peak of one worker."""
    seconds: float
    """Estimated for one worker with two CPU cores."""
    storage_bytes: int
    """What its results and samples will take, beside its files; for a series, of all items."""
    storage_fits: bool
    """Whether there is room for that now. If not, submitting it gives 507."""


class Sample(Reply):
    step: int


class Worker(Reply):
    id: str
    host: str
    pid: int
    device: str
    memory_bytes: int
    """The largest job that it takes."""
    started_at: datetime
    busy: bool
    job_id: str | None
    """The job that it holds, if the caller may see that job."""


class Workers(Reply):
    items: list[Worker]
    """The live workers."""
    queued: int
    """Jobs and series items that wait for a worker, of all keys."""
    running: int


class Health(Reply):
    status: str
