"""Each process has a scratch folder, and holds a lock on it that ends with the process.

So whoever shares the machine can tell at once that it has died, whatever became of its pid.
"""

import os
import secrets
import socket
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_NEW = "new"
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def machine() -> str:
    """The same for all containers on one machine, until it starts again."""
    return _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else socket.gethostname()


class Presence:
    def __init__(self, parent: Path, process_id: str | None = None) -> None:
        self.id = process_id or secrets.token_hex(8)
        self.parent, self.folder = parent, parent / f"{machine()}.{self.id}"
        parent.mkdir(parents=True, exist_ok=True)
        if os.name == "nt":  # Windows cannot lock a folder, so there the leases tell.
            self.folder = parent
            return
        try:
            (unseen := parent / f"{_NEW}.{self.id}").mkdir()
            weakref.finalize(self, os.close, _locked(unseen))
            unseen.rename(self.folder)
        except OSError:  # It must start on a full disk too, and a worker needs only to read.
            self.folder = parent

    def touch(self) -> None:
        """Shows other machines, which cannot see the lock, that the folder is in use."""
        with suppress(OSError):
            os.utime(self.folder)

    def departed(self, *, all_local: bool) -> Iterator[tuple[str, Path]]:
        """The id and the folder of each process that has ended.

        Locks on folders do not cross a network, so only this machine's are judged.
        """
        own = machine()
        for folder in list(self.parent.iterdir()):
            place, _, process_id = folder.name.rpartition(".")
            if (place == own or (all_local and place not in ("", _NEW))) and not is_held(folder):
                yield process_id, folder


def is_held(folder: Path) -> bool:
    try:
        os.close(_locked(folder))
    except OSError:  # Or it has gone, or is another user's.
        return True
    return False


def _locked(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        import fcntl  # Windows has none, and does not get this far.

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
