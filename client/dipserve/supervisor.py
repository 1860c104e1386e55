"""Keeps the workers of `dipserve serve` running."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

import psutil
import structlog

from dipserve_models.task import TaskError
from dipserve_store import lifecycle, workers
from dipserve_store.database import Database
from dipserve_store.errors import LeaseLost, Unavailable
from dipserve_store.settings import Settings

# -P keeps the working folder, with its own models.py or app.py, off the module path.
_PYTHON = (sys.executable, "-P")

log = structlog.get_logger()


def _is_frozen(pid: int) -> bool:
    return psutil.Process(pid).status() == psutil.STATUS_STOPPED


def plan_devices(count: int | None, devices: Sequence[str]) -> list[str]:
    """One device for each worker, going round them. With no count, one worker for each."""
    return [devices[i % len(devices)] for i in range(len(devices) if count is None else count)]


def working_devices(named: Sequence[str]) -> list[str]:
    """Those named, which must work; or else every GPU that works; or else the CPU.

    A child tries them, to keep torch out of this process.
    """
    names = list(named) or ["auto"]
    is_named = any(name.startswith("cuda") for name in names)
    if not is_named and not ("auto" in names and shutil.which("nvidia-smi")):
        return names
    command = [*_PYTHON, "-m", "dipserve_worker.trial", *names]
    trial = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if trial.returncode:  # A driver can take the process down with it.
        fault = f"Trying the GPUs ended with code {trial.returncode}. Check that nvidia-smi works."
        if is_named:
            raise TaskError("device", fault)
        log.warning(f"{fault} Going on with the CPU.")
        return ["cpu"] * len(names)
    found = json.loads(trial.stdout.splitlines()[-1])
    if "fault" in found:
        raise TaskError("device", found["fault"])
    return list(found["devices"])


class Supervisor:
    def __init__(self, settings: Settings, database: Database, devices: list[str]) -> None:
        self._settings, self._database = settings, database
        self._count = len(devices)
        self._stopping = threading.Event()
        self._keepers = [threading.Thread(target=self._keep, args=[each]) for each in devices]

    def __enter__(self) -> Self:
        for keeper in self._keepers:
            keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for keeper in self._keepers:
            keeper.join()

    def _keep(self, device: str) -> None:
        pause = 0.25
        while True:
            started = time.monotonic()
            self._run_worker(device)
            # One that cannot even start is not started again and again at full speed.
            pause = min(2 * pause, 10) if time.monotonic() - started < 2 else 0.5
            if self._stopping.wait(pause):
                return

    def _run_worker(self, device: str) -> None:
        command = [*_PYTHON, "-m", "dipserve_worker", device, str(self._count)]
        environment = {**os.environ, "DIPSERVE_DATA_DIR": str(self._settings.data_dir)}
        # The worker stops when this pipe closes, as it does however this process ends.
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as worker:
            while worker.poll() is None and not self._stopping.wait(0.2):
                # Frozen in mid-transaction, it would freeze the whole service.
                if _is_frozen(worker.pid) and self._database.is_locked():
                    worker.kill()
            worker.terminate()
            with suppress(subprocess.TimeoutExpired):
                worker.wait(self._settings.shutdown_seconds + 5)
            worker.kill()
        if worker.returncode and not self._stopping.is_set():
            log.warning("worker died", pid=worker.pid, exit_code=worker.returncode)
        # Its job need not wait for the lease to run out.
        with suppress(Unavailable, LeaseLost), self._database.write() as tx:
            for lease in workers.retire(tx, socket.gethostname(), worker.pid):
                lifecycle.strike(tx, lease, lifecycle.WORKER_DIED)
