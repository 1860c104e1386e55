"""Carries a run's news to the database, and orders back, on a thread of its own.

The solver only appends to lists and reads a flag, so a slow or absent database does not slow it.
"""

import contextvars
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from sqlalchemy import Connection

from dipserve_models.loop import Command, Observer
from dipserve_models.state import State
from dipserve_models.task import Progress, Sample
from dipserve_store import attempts, samples
from dipserve_store.database import Database
from dipserve_store.errors import DiskFull, LeaseLost, Unavailable
from dipserve_store.lifecycle import Lease
from dipserve_store.outages import patiently
from dipserve_store.settings import Settings
from dipserve_store.tables import Record

from .watchdog import Watchdog

_TICK_SECONDS = 0.1


class Recorder(Observer):
    def __init__(
        self, database: Database, settings: Settings, job: Record, stopping: threading.Event
    ) -> None:
        lease = Lease(job.id, job.attempt)
        self.checkpoint_seconds = settings.checkpoint_seconds
        self.watchdog = Watchdog(settings.stall_seconds)
        self._database, self._lease, self._lease_seconds = database, lease, settings.lease_seconds
        self._stopping, self._finish = stopping, job.finish_requested
        self._of_series = job.parent_id is not None
        self._resumed_at: int = job.checkpoint_step  # 0 once this attempt has stored a step.
        self._history: list[Progress] = []
        self._unpacked: list[Sample] = []
        self._samples: list[samples.Packed] = []
        self._checkpoints: list[tuple[int, bytes]] = []
        self._fault: Exception | None = None
        self._renewed_at = time.monotonic()
        self._writing, self._done = threading.Lock(), threading.Event()
        self._watcher = threading.Thread(target=self.watchdog.watch, args=[self._done], daemon=True)

    def __enter__(self) -> Self:
        logging_context = contextvars.copy_context()
        threading.Thread(
            target=logging_context.run, args=[self._keep_in_touch], daemon=True
        ).start()
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._watcher.join()  # A process has one timer, which the next job needs.

    def heartbeat(self) -> None:
        self.watchdog.feed()
        if self._fault is not None:
            raise self._fault

    def command(self) -> Command:
        self.heartbeat()
        if self._finish:
            return Command.FINISH
        return Command.SUSPEND if self._stopping.is_set() else Command.CONTINUE

    def progress(self, progress: Progress) -> None:
        self._history.append(progress)

    def sample(self, sample: Sample) -> None:
        # Copied, since the solver may write to its arrays before these are stored.
        self._unpacked.append(Sample(sample.step, sample.image.copy(), sample.mean.copy()))

    def checkpoint(self, state: State) -> None:
        self._checkpoints = [(state.step, state.to_bytes())]

    def conclude(self, outcome: Callable[[Connection, Lease], None]) -> None:
        """Stores what is still unsent, with the outcome, however long the database takes."""
        self.watchdog.rest()
        patiently(lambda: self._write(outcome))

    def _keep_in_touch(self) -> None:
        while not self._done.wait(_TICK_SECONDS):
            try:
                with suppress(Unavailable):
                    if self._history or self._unpacked or self._samples or self._checkpoints:
                        self._write()
                with suppress(Unavailable):  # Apart, since a nearly full disk still takes this.
                    self._listen()
            except LeaseLost as lost:
                self._fault = lost
                return
            except Exception as error:
                self._history, self._unpacked, self._samples, self._checkpoints = [], [], [], []
                self._fault = error

    def _write(self, outcome: Callable[[Connection, Lease], None] | None = None) -> None:
        with self._writing:
            # The checkpoint is taken first, so that all that led up to it is stored with it.
            checkpoints, fresh, history = self._checkpoints, self._unpacked[:], self._history[:]
            self._samples += [samples.Packed.of(each, of_series=self._of_series) for each in fresh]
            del self._unpacked[: len(fresh)]
            packed = self._samples
            steps = [each.step for each in packed] + [each.step for each in history]
            steps += [step + 1 for step, _ in checkpoints]
            try:
                with self._database.write() as tx:
                    if steps and min(steps) <= self._resumed_at:  # A step is made again.
                        attempts.start_again(tx, self._lease)
                    if history:
                        attempts.save_progress(tx, self._lease, history)
                    if packed:
                        attempts.save_samples(tx, self._lease, packed)
                    for step, data in checkpoints:
                        attempts.save_checkpoint(tx, self._lease, step, data)
                    if outcome:
                        outcome(tx, self._lease)
                    else:
                        attempts.renew(tx, self._lease, self._lease_seconds)
            except DiskFull:
                del checkpoints[:]  # The job can do without, and admission kept no room for it.
                raise
            self._renewed_at = time.monotonic()
            self._resumed_at = 0 if steps else self._resumed_at
            del checkpoints[:], packed[:], self._history[: len(history)]

    def _listen(self) -> None:
        if time.monotonic() - self._renewed_at > self._lease_seconds / 4:
            with self._database.write() as tx:
                attempts.renew(tx, self._lease, self._lease_seconds)
            self._renewed_at = time.monotonic()
        with self._database.read() as tx:
            self._finish = attempts.finish_requested(tx, self._lease)
