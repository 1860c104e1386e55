"""Decides whether a submission becomes a job: its arrays, their shapes, and the limits."""

import hashlib
import json
from dataclasses import dataclass, field, replace

import psutil
import structlog
from fastapi import HTTPException
from sqlalchemy import Connection

from dipserve_models.task import Plan, TaskError, field_path, parse_task, plan_task
from dipserve_store import jobs, space, uploads, workers
from dipserve_store.database import take_turn
from dipserve_store.errors import NotFound
from dipserve_store.formats import ArrayInfo, is_outdated, list_arrays, resolve_arrays, split_ref
from dipserve_store.keys import Caller
from dipserve_store.tables import Record

from .intake import Submission
from .service import Service, checked_id

log = structlog.get_logger()


@dataclass(frozen=True)
class _Source:
    name: str
    sha256: str
    arrays: list[ArrayInfo]


@dataclass
class Admission:
    service: Service
    caller: Caller
    submission: Submission
    _sources: dict[str, _Source] = field(default_factory=dict)

    def check(self) -> Plan:
        """The plan of a job that would be accepted. Files of this request go by their names."""
        plan = self._plan()
        names = {file.id: name for name, file in self.submission.files.items()}
        parts = {field: split_ref(ref) for field, ref in plan.task.array_refs().items()}
        refs = {field: f"{names.get(id, id)}#{array}" for field, (id, array) in parts.items()}
        return replace(plan, task=plan.task.with_array_refs(refs))

    def submit(self, idempotency_key: str | None) -> Record:
        """Returns once the job and its files are stored for good."""
        database = self.service.database
        task = parse_task(self.submission.task).model_dump(mode="json")
        hashes = {name: file.sha256 for name, file in self.submission.files.items()}
        digest = hashlib.sha256(json.dumps([task, hashes], sort_keys=True).encode()).hexdigest()
        with database.read() as tx:
            if earlier := self._repeats(tx, idempotency_key, digest):
                return earlier
            self._check_queue(tx)

        plan = self._plan()
        parts = {field: split_ref(ref) for field, ref in plan.task.array_refs().items()}
        inputs = {
            field: jobs.Input(
                sha256=self._sources[id].sha256, name=self._sources[id].name, array=array
            )
            for field, (id, array) in parts.items()
        }
        used = {id for id, _ in parts.values()}
        attached = [file for file in self.submission.files.values() if file.id in used]
        with self.service.staging(attached):
            for file in attached:
                arrays = self._sources[file.id].arrays
                uploads.stage(
                    database, self.service.files, self.caller, file, arrays, attached=True
                )
            with database.write() as tx:
                take_turn(tx, f"queue of {self.caller.name}")
                if earlier := self._repeats(tx, idempotency_key, digest):
                    return earlier
                self._check_queue(tx)
                self._check_room(tx, plan)
                uploads.publish(tx, [file.id for file in attached])
                job = jobs.add(
                    tx, self.caller, jobs.NewJob(plan, inputs, used, idempotency_key, digest)
                )
        self.service.dispatcher.job_queued()
        log.info("job queued", job_id=job.id, owner=job.owner, instrument=plan.task.instrument.kind)
        return job

    def _plan(self) -> Plan:
        plan = plan_task(*resolve_arrays(parse_task(self.submission.task), self._find))
        settings = self.service.settings
        measurements = field_path(plan.task.instrument.measurement_field())
        for where, found, unit, setting in (
            (measurements, plan.pixels, "pixels", "max_pixels"),
            ("method.steps", plan.steps, "steps", "max_steps"),
            ("instrument.stack_axis", plan.items or 1, "items", "max_series_items"),
        ):
            if found > (limit := getattr(settings, setting)):
                raise TaskError(
                    where,
                    f"found {found:,} {unit}, over the limit of {limit:,} that "
                    f"DIPSERVE_{setting.upper()} sets.",
                )
        if (memory := self._largest_worker()) and plan.memory_bytes > memory:
            advice = plan.task.instrument.memory_advice
            raise TaskError(
                measurements,
                f"this job needs about {plan.memory_bytes / 2**30:.1f} GiB of memory, and the "
                f"largest worker has {memory / 2**30:.1f} GiB. {advice}",
            )
        return plan

    def _largest_worker(self) -> int | None:
        with self.service.database.read() as tx:
            largest = workers.largest_memory(tx)
        if largest is None and self.service.database.is_sqlite:  # Workers will be on this machine.
            return self.service.settings.worker_memory_bytes or psutil.virtual_memory().total
        return largest

    def _find(self, name: str) -> tuple[str, list[ArrayInfo]] | None:
        file = self.submission.files.get(name)
        upload_id = file.id if file else name
        if upload_id not in self._sources and file:
            arrays = list_arrays(file.path, name, self.service.settings.max_array_bytes)
            self._sources[upload_id] = _Source(name, file.sha256, arrays)
        elif upload_id not in self._sources:
            try:
                with self.service.database.read() as tx:
                    row = uploads.get(tx, self.caller, checked_id("upload", name))
            except NotFound:
                return None
            arrays = [ArrayInfo.model_validate(each) for each in row.arrays]
            if is_outdated(row.name, row.arrays):
                with self.service.files.local(row.sha256) as path:
                    arrays = list_arrays(path, row.name, self.service.settings.max_array_bytes)
            self._sources[upload_id] = _Source(row.name, row.sha256, arrays)
        return upload_id, self._sources[upload_id].arrays

    def _repeats(self, tx: Connection, key: str | None, digest: str) -> Record | None:
        earlier = jobs.with_idempotency_key(tx, self.caller, key) if key else None
        if earlier and earlier.request_digest != digest:
            raise TaskError(
                "Idempotency-Key",
                f"was used for job {earlier.id}, with another task or other files. Use a new key.",
            )
        return earlier

    def _check_room(self, tx: Connection, plan: Plan) -> None:
        settings = self.service.settings
        if settings.max_stored_bytes is not None:
            take_turn(tx, "storage")  # Two keys must not both be promised the last of it.
        space.require(space.needed(plan), space.for_jobs(tx, settings))

    def _check_queue(self, tx: Connection) -> None:
        if jobs.count_queued_by(tx, self.caller) >= (
            limit := self.service.settings.max_queued_jobs
        ):
            raise HTTPException(
                429,
                f"You have {limit:,} jobs queued, the limit that DIPSERVE_MAX_QUEUED_JOBS sets. "
                "Wait for some to start, or cancel some.",
                {"Retry-After": "30"},
            )
