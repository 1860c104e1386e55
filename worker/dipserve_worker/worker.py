"""One worker process: Celery wakes it, and it claims jobs until none is left."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

import numpy as np
import structlog

from dipserve_models import loop
from dipserve_models.simulation import simulate
from dipserve_models.task import split_task
from dipserve_store import broker, lifecycle, retention, workers
from dipserve_store.database import Database
from dipserve_store.errors import LeaseLost, Unavailable
from dipserve_store.files import open_files
from dipserve_store.outages import patiently
from dipserve_store.settings import Settings
from dipserve_store.tables import Record

from .resources import Resources
from .runner import Runner

log = structlog.get_logger()


class Worker:
    def __init__(self, settings: Settings, device: str = "auto", siblings: int = 1) -> None:
        self._settings = settings
        self._database = Database.open(settings)
        self._resources = Resources(settings, device, siblings)
        self._files = open_files(settings, self._resources.identity.id)
        self._runner = Runner(settings, self._database, self._files, self._resources.identity)
        self._busy, self._reporting = threading.Lock(), threading.Lock()
        self._alive_seconds = min(settings.lease_seconds, 20)

    def run(self) -> NoReturn:
        """Works until SIGTERM or SIGINT, then checkpoints, hands its job back and exits."""
        identity = self._resources.identity
        structlog.contextvars.bind_contextvars(worker_id=identity.id)
        self._warm_up()
        patiently(lambda: retention.clear_departed(self._database, self._files))
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._runner.stopping.set())
        threading.Thread(target=self._exit_when_stopped, daemon=True).start()
        reporter = threading.Thread(target=self._report_alive, daemon=True)

        def wake() -> None:
            self._work_off_queue()

        app = broker.celery_app(self._settings)
        app.task(name=broker.WAKE)(wake)
        app.set_current()
        log.info("worker started", device=identity.device, pid=identity.pid)
        # Solo, since CUDA does not survive a fork.
        app.WorkController(
            pool_cls="solo",
            concurrency=1,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
            ready_callback=lambda _: None if reporter.is_alive() else reporter.start(),
        ).start()
        sys.exit("The worker lost its broker for good.")

    def _warm_up(self) -> None:
        """The first run of a process loads kernels and modules; no job should wait for that."""
        self._resources.use_threads(1)
        smooth_spot = np.outer(*[np.hanning(32)] * 2)
        task, arrays = split_task(simulate(smooth_spot, "mri") | {"method": {"steps": 3}})
        loop.run(task, arrays, device=self._resources.identity.device)

    def _report_alive(self) -> NoReturn:
        while True:
            with self._reporting, suppress(Unavailable), self._database.write() as tx:
                workers.report_alive(tx, self._resources.identity, self._alive_seconds)
            self._files.presence.touch()
            time.sleep(self._alive_seconds / 4)

    def _work_off_queue(self) -> None:
        with self._busy:
            while job := patiently(self._claim):
                self._resources.use_threads(job.threads)
                self._runner.run(job)
                if self._runner.needs_restart and not self._runner.stopping.is_set():
                    self._retire("worker restarting")
                    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
            self._runner.forget_series()

    def _claim(self) -> Record | None:
        if self._runner.stopping.is_set():
            return None
        with self._database.write() as tx:
            threads, memory_bytes = self._resources.share(tx)
            return lifecycle.claim(
                tx,
                self._resources.identity.id,
                memory_bytes=memory_bytes,
                threads=threads,
                lease_seconds=self._settings.lease_seconds,
            )

    def _exit_when_stopped(self) -> NoReturn:
        """Celery's own shutdown can hang on a dead broker, and the broker holds nothing of ours."""
        self._runner.stopping.wait()
        self._busy.acquire(timeout=self._settings.shutdown_seconds)
        try:
            self._retire("worker stopped")
        finally:
            os._exit(0)

    def _retire(self, event: str) -> None:
        identity = self._resources.identity
        self._reporting.acquire(timeout=5)
        with suppress(Unavailable, LeaseLost), self._database.write() as tx:
            for lease in workers.retire(tx, identity.host, identity.pid):
                lifecycle.release(tx, lease)  # It never reached a checkpoint in time.
        log.info(event)
