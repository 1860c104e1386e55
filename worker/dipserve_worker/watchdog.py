"""Ends a process whose job has hung; the job's lease then runs out like any dead worker's."""

import faulthandler
import time


class Watchdog:
    """Its timer is a C thread, which logs every stack and exits even while the GIL is held."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._slack = min(seconds / 10, 1)
        self._set_at = -self._slack

    def feed(self) -> None:
        """Cheap enough for every step, since the timer is set again only now and then."""
        if (now := time.monotonic()) - self._set_at >= self._slack:
            faulthandler.dump_traceback_later(self._seconds + self._slack, exit=True, file=2)
            self._set_at = now

    def rest(self) -> None:
        faulthandler.cancel_dump_traceback_later()
        self._set_at = -self._slack
