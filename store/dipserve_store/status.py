"""The states of a job."""

import enum


class Status(enum.StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (Status.QUEUED.value, Status.RUNNING.value)
ENDED = (Status.SUCCEEDED.value, Status.FAILED.value, Status.CANCELLED.value)
