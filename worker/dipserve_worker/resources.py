"""This worker's share of its machine."""

import os
import secrets
import socket
from pathlib import Path

import psutil
import torch
from sqlalchemy import Connection

from dipserve_models import hardware
from dipserve_store import jobs, workers
from dipserve_store.settings import Settings

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


class Resources:
    def __init__(self, settings: Settings, device: str, siblings: int) -> None:
        """`siblings` workers were started together, this one among them."""
        self.device = hardware.pick_device(device)
        self._siblings = siblings
        self._allowed_bytes = settings.worker_memory_bytes
        host = socket.gethostname()
        self.identity = workers.Identity(
            id=secrets.token_hex(8),
            host=host,
            machine=_BOOT_ID.read_text().strip() if _BOOT_ID.exists() else host,
            pid=os.getpid(),
            device=str(self.device),
            memory_bytes=self._free_bytes(on_host=0, on_device=0),
        )

    def share(self, tx: Connection) -> tuple[int, int]:
        """The threads and the bytes of memory that the next job may have."""
        own = self.identity
        neighbours = [
            each for each in workers.alive(tx) if each.machine == own.machine and each.id != own.id
        ]
        # Workers in one container share its quota; all containers share the machine.
        housemates = [each for each in neighbours if each.host == own.host]
        threads = min(
            hardware.usable_cores() // max(len(housemates) + 1, self._siblings),
            (os.cpu_count() or 1) // (len(neighbours) + 1),
        )
        devices = {each.id: each.device for each in housemates}
        running = [job for job in jobs.running(tx) if job.worker_id in devices]
        free = self._free_bytes(
            on_host=sum(job.memory_bytes for job in running),
            on_device=sum(
                job.memory_bytes for job in running if devices[job.worker_id] == own.device
            ),
        )
        return _fixed_threads() or max(threads, 1), free

    def _free_bytes(self, on_host: int, on_device: int) -> int:
        """Beside what other workers' jobs take. A job on a GPU must fit the host as well."""
        free = _host_memory() - on_host
        if self._allowed_bytes:
            free = min(free, self._allowed_bytes) if on_host else self._allowed_bytes
        if self.device.type == "cuda":
            torch.cuda.empty_cache()  # What the last job left is then free, also to other workers.
            unused, total = torch.cuda.mem_get_info(self.device)
            free = min(free, unused, total - on_device)  # A new job has yet to take its memory.
        return free

    def use_threads(self, count: int) -> None:
        hardware.set_threads(_fixed_threads() or min(count, hardware.usable_cores()))


def _fixed_threads() -> int:
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0)


def _host_memory() -> int:
    total = psutil.virtual_memory().total
    limit = _MEMORY_LIMIT.read_text().strip() if _MEMORY_LIMIT.exists() else "max"
    return total if limit == "max" else min(total, int(limit))
