"""Takes one claimed job through one attempt."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import psutil
import structlog
from sqlalchemy import Connection

from dipserve_models import loop
from dipserve_models.device_faults import device_fault
from dipserve_models.state import State
from dipserve_models.task import (
    Array,
    Reconstruction,
    TaskError,
    field_path,
    parse_task,
    series_item,
)
from dipserve_store import artifacts, attempts, lifecycle
from dipserve_store.database import Database
from dipserve_store.errors import Broken, LeaseLost
from dipserve_store.files import Files
from dipserve_store.formats import read_array
from dipserve_store.jobs import Input
from dipserve_store.lifecycle import Lease
from dipserve_store.outages import patiently
from dipserve_store.settings import Settings
from dipserve_store.tables import Record
from dipserve_store.workers import Identity

from .recorder import Recorder

log = structlog.get_logger()


class Runner:
    def __init__(
        self, settings: Settings, database: Database, files: Files, worker: Identity
    ) -> None:
        self._settings, self._database, self._files = settings, database, files
        self._device, self._memory_bytes = worker.device, worker.memory_bytes
        self._series: dict[str, dict[str, Array]] = {}
        self.stopping = threading.Event()
        self.needs_restart = False
        """After a CUDA error, or with its memory used up, a process cannot be trusted."""

    def run(self, job: Record) -> None:
        recorder = Recorder(self._database, self._settings, job, self.stopping)
        with structlog.contextvars.bound_contextvars(job_id=job.id, attempt=job.attempt), recorder:
            log.info("job started", step=job.checkpoint_step)
            try:
                self._attempt(job, recorder)
            except LeaseLost:
                log.info("job dropped", reason="cancelled, deleted or given to another worker")

    def forget_series(self) -> None:
        self._series.clear()

    def _attempt(self, job: Record, recorder: Recorder) -> None:
        try:
            result = self._reconstruct(job, recorder)
            recorder.conclude(partial(lifecycle.succeed, result=result))
            log.info("job succeeded", seconds=result.report.get("seconds"))
        except LeaseLost:
            raise
        except Exception as error:
            recorder.conclude(self._outcome_of(error, job))

    def _outcome_of(self, error: Exception, job: Record) -> Callable[[Connection, Lease], None]:
        if isinstance(error, loop.Suspended):
            log.info("job suspended")
            return lifecycle.release
        if isinstance(error, TaskError):
            log.info("job failed", reason=str(error))
            return partial(lifecycle.fail, reason=str(error))
        log.error("job crashed", exc_info=error)
        if isinstance(error, Broken):
            return partial(lifecycle.fail, reason=str(error))
        summary = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:500]}"
        if (cause := device_fault(error)) is not None:
            self.needs_restart = True
            return partial(lifecycle.strike, reason=f"{cause} ({summary}).")
        reason = f"The reconstruction crashed ({summary})."

        def start_afresh(tx: Connection, lease: Lease) -> None:
            attempts.start_again(tx, lease)
            lifecycle.strike(tx, lease, reason)

        # A checkpoint from another version or another kind of device may be the only fault.
        return start_afresh if job.checkpoint_step else partial(lifecycle.fail, reason=reason)

    def _reconstruct(self, job: Record, recorder: Recorder) -> Reconstruction:
        def load() -> tuple[dict[str, Array], bytes]:
            recorder.watchdog.feed()
            with self._database.read() as tx:
                checkpoint = artifacts.load(tx, job.id, "checkpoint")
            return self._arrays(job), checkpoint

        task = parse_task(job.task)
        arrays, checkpoint = patiently(load)
        if job.item is not None:
            task, views = series_item(task, arrays, job.item)
            arrays = dict(views)
        resume = State.from_bytes(checkpoint) if checkpoint else None
        del checkpoint
        result = loop.run(task, arrays, device=self._device, observer=recorder, resume=resume)
        hashes = {field: each["sha256"] for field, each in job.inputs.items()}
        return replace(result, report={**result.report, "inputs": hashes})

    def _arrays(self, job: Record) -> dict[str, Array]:
        """A series' files are read once, and kept through other jobs' turns if memory allows."""
        arrays = self._series.pop(job.parent_id, None)
        spare = self._spare_bytes(job)
        while self._series and _size(*self._series.values()) > spare:
            del self._series[next(iter(self._series))]  # The longest unused, which may have ended.
        if arrays is None:
            arrays = {field: self._read(field, each) for field, each in job.inputs.items()}
        if job.parent_id:
            self._series[job.parent_id] = arrays
        return arrays

    def _spare_bytes(self, job: Record) -> float:
        free = psutil.virtual_memory().available + _size(*self._series.values())
        return float(max(min(free, self._memory_bytes) - job.memory_bytes, 0) / 4)

    def _read(self, field: str, source: Input) -> Array:
        try:
            with self._files.local(source["sha256"]) as path:
                return read_array(path, source["name"], source["array"])
        except FileNotFoundError:
            message = (
                f"the worker cannot find {source['name']!r} among the uploads. The API and every "
                "worker need the same DIPSERVE_UPLOADS_URL."
            )
        except TaskError as error:
            message = error.message
        raise TaskError(field_path(field), message)


def _size(*series: dict[str, Array]) -> int:
    return sum(array.nbytes for arrays in series for array in arrays.values())
