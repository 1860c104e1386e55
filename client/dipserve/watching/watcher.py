"""The rounds of a watcher: submit what is new, and save what has ended."""

import collections
import contextlib
import hashlib
import math
import time
from collections.abc import Callable
from pathlib import Path

from ..client import Client
from ..errors import (
    InvalidTask,
    JobCancelled,
    JobFailed,
    NotFinished,
    NotFound,
    ServiceError,
    Unauthorized,
    Unavailable,
    public_errors,
)
from ..result import format_of, write_whole
from ..sources import FileSource, sha256
from .folder import Folder, Stamp, stamp
from .ledger import Ledger, Record
from .template import Template

Tell = Callable[[str, str, str], None]
"""Is given an event, the file's name, and a job id, an output, a warning or a reason."""

_BATCH, _RETRY_SECONDS = 20, 30


class Watcher:
    def __init__(
        self, client: Client, folder: Folder, template: Template, out: Path, format: str, tell: Tell
    ) -> None:
        self._client, self._folder, self._template = client, folder, template
        self._out, self._format, self._tell = out, format, tell
        self._ledger = Ledger(out)
        self._refused: dict[str, tuple[Stamp, float]] = {}
        """Files that are left alone until they change, or until a time."""
        self._pending = collections.deque(
            job for job, record in self._ledger.by_job.items() if record.state == "submitted"
        )
        self.faults = 0

    def advance(self) -> bool:
        """One round. Whether anything is left to do."""
        files = self._folder.scan()
        new = [name for name, now in files.items() if self._is_new(name, now)]
        try:
            for name in self._folder.complete(new)[:_BATCH]:
                self._submit(name, files[name])
        finally:  # A full queue must not hold up the results.
            for _ in range(min(len(self._pending), _BATCH)):
                self._pending.rotate(-1)
                if self._collect(self._ledger.by_job[self._pending[-1]]):
                    self._pending.pop()
        return bool(new or self._pending)

    def _is_new(self, name: str, now: Stamp) -> bool:
        record = self._standing(name)
        refused, until = self._refused.get(name, ((), 0))
        if refused == now and time.monotonic() < until:
            return False
        return record is None or record.stamp != now

    def _standing(self, name: str) -> Record | None:
        """A failed file gets another chance once the task has been changed."""
        record = self._ledger.latest.get(name)
        stale = record and record.state == "failed" and record.task != self._template.digest
        return None if stale else record

    def _submit(self, name: str, seen: Stamp) -> None:
        path, task = self._folder.root / name, self._template.digest
        try:
            with public_errors(), contextlib.closing(FileSource(path)) as source:
                digest = sha256(source)
            if (record := self._standing(name)) and record.sha256 == digest:
                self._ledger.write(record.model_copy(update={"stamp": seen}))  # Only touched.
                return
            if stamp(path) != seen:
                return
            # Should this process die before the ledger knows of the job, the key finds it again.
            identity = (self._ledger.id, name, digest, task, record and record.job)
            key = hashlib.sha256(repr(identity).encode()).hexdigest()
            job = self._client.submit(
                self._template.task_for(path, name[-1000:]), idempotency_key=key, progress=False
            )
        except (Unavailable, Unauthorized):
            raise
        except (InvalidTask, ServiceError, OSError) as error:
            # An unusable file may only be half written. Other faults may pass by themselves.
            pause = math.inf if isinstance(error, InvalidTask) else _RETRY_SECONDS
            self._refused[name] = seen, time.monotonic() + pause
            self._fault("skipped", name, error)
            return
        output = self._ledger.free_output(name, self._format)
        self._ledger.write(
            Record(name=name, stamp=seen, sha256=digest, task=task, job=job.id, output=output)
        )
        self._pending.append(job.id)
        self._tell("submitted", name, job.id)

    def _collect(self, record: Record) -> bool:
        """Whether the job has ended."""
        output = self._out / record.output
        try:
            job = self._client.job(record.job)
            write_whole(output, job.download(format_of(output)))
        except NotFinished:
            return False
        except (JobFailed, JobCancelled, NotFound) as error:
            self._ledger.write(record.model_copy(update={"state": "failed"}))
            self._fault("failed", record.name, error)
        else:
            for warning in (job.report or {}).get("warnings", []):
                self._tell("warning", record.name, warning)
            self._ledger.write(record.model_copy(update={"state": "saved"}))
            self._tell("saved", record.name, str(output))
        return True

    def _fault(self, event: str, name: str, error: Exception) -> None:
        self.faults += 1
        self._tell(event, name, str(error))
