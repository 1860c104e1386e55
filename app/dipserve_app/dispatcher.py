"""The API's background work: waking workers, taking jobs back from dead ones, and tidying."""

import threading
from collections.abc import Callable
from contextlib import suppress

import structlog
from sqlalchemy import select

from dipserve_store import clearing, jobs, lifecycle, retention, uploads, workers
from dipserve_store.broker import Publisher
from dipserve_store.database import Database, Now
from dipserve_store.errors import Broken, LeaseLost
from dipserve_store.files import Files
from dipserve_store.settings import Settings

log = structlog.get_logger()


class _Chore(threading.Thread):
    """Calls a function every so often, and at once when nudged. It outlives any failure."""

    def __init__(self, name: str, seconds: float, work: Callable[[], None]) -> None:
        super().__init__(name=name, daemon=True)
        self._seconds, self._work = seconds, work
        self.nudge = threading.Event()
        self.stopping = False

    def run(self) -> None:
        failing = False
        while not self.stopping:
            self.nudge.clear()
            try:
                self._work()
            except Exception as error:
                if not failing and isinstance(error, Broken):
                    log.error(f"{self.name} failed", exc_info=error)
                elif not failing:
                    log.warning(f"{self.name} paused", reason=str(error.__cause__ or error))
                failing = True
            else:
                if failing:
                    log.info(f"{self.name} resumed")
                failing = False
            self.nudge.wait(self._seconds)


class Dispatcher:
    def __init__(self, settings: Settings, database: Database, files: Files) -> None:
        self._lease, self._database = settings.lease_seconds, database
        self._publisher = Publisher(settings)
        self.broker_answers = False
        self._last_look = self._patient_until = 0.0

        def tidy() -> None:
            retention.sweep(database, files, settings)
            self.job_deleted()
            self._fail_unfit()

        def look_for_dead() -> None:
            if retention.clear_departed(database, files):
                self.job_queued()
                self._purging.nudge.set()

        self._clearing = _Chore(
            "clearing deleted jobs", 5, lambda: clearing.clear_deleted_jobs(database)
        )
        self._purging = _Chore("purging uploads", 5, lambda: uploads.purge(database, files))
        self._waking = _Chore("waking workers", 0.25, self._wake_workers)
        self._chores = [
            self._waking,
            self._clearing,
            self._purging,
            _Chore("looking for dead processes", 1, look_for_dead),
            _Chore("checking leases", min(self._lease / 8, 1), self._reclaim_jobs),
            _Chore("tidying", self._lease, tidy),
        ]

    def start(self) -> None:
        for chore in self._chores:
            chore.start()

    def stop(self) -> None:
        for chore in self._chores:
            chore.stopping = True
            chore.nudge.set()
        for chore in self._chores:
            chore.join(timeout=1)

    def job_queued(self) -> None:
        self._waking.nudge.set()

    def job_deleted(self) -> None:
        self._clearing.nudge.set()

    def _wake_workers(self) -> None:
        with self._database.read() as tx:
            wanted = jobs.count_claimable(tx, at_most=max(len(workers.alive(tx)), 1))
        try:
            self._publisher.top_up(wanted)
        except Exception:
            self.broker_answers = False
            raise
        self.broker_answers = True

    def _reclaim_jobs(self) -> None:
        with self._database.write() as tx:  # A write, since workers renew by writing.
            now = tx.execute(select(Now())).scalar_one()
            expired = lifecycle.expired_leases(tx, now)
        # After a gap, the database may have been away, and healthy workers could not renew.
        if now - self._last_look > self._lease / 2:
            self._patient_until = now + self._lease
        self._last_look = 0  # A write that fails below, as on a full disk, counts as a gap too.
        for lease in expired if now >= self._patient_until else []:
            with suppress(LeaseLost), self._database.write() as tx:
                lifecycle.reclaim(tx, lease, now)
            self.job_queued()
        self._last_look = now

    def _fail_unfit(self) -> None:
        with self._database.write() as tx:
            if largest := workers.largest_memory(tx, known_for_seconds=10 * self._lease):
                lifecycle.fail_unfit(tx, largest)
