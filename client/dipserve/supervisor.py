"""Keeps the workers of `dipserve serve` running."""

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

from dipserve_store import lifecycle, workers
from dipserve_store.database import Database
from dipserve_store.errors import LeaseLost, Unavailable
from dipserve_store.settings import Settings

# -P keeps the working folder, with its own models.py or app.py, off the module path.
_PYTHON = (sys.executable, "-P")
_COUNT_GPUS = "import torch; print(torch.cuda.device_count())"

log = structlog.get_logger()


def _is_frozen(pid: int) -> bool:
    return psutil.Process(pid).status() == psutil.STATUS_STOPPED


def count_gpus() -> int:
    """Asked of a child, to keep torch out of this process."""
    has_driver = shutil.which("nvidia-smi")
    return int(subprocess.check_output([*_PYTHON, "-c", _COUNT_GPUS])) if has_driver else 0


def plan_devices(count: int | None, named: Sequence[str] = ()) -> list[str]:
    """One device for each worker, going round those named, or else every GPU, or else the CPU."""
    if count == 0:
        return []
    devices = [device for device in named if device != "auto"]
    devices = devices or [f"cuda:{index}" for index in range(count_gpus())] or ["auto"]
    return [devices[i % len(devices)] for i in range(count or len(devices))]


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
