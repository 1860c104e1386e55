"""Ends a process whose job has hung; the job's lease then runs out like any dead worker's."""

import faulthandler
import math
import os
import threading
import time


class Watchdog:
    """Logs every thread's stack and exits once it has not been fed for `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = math.inf

    def feed(self) -> None:
        self._deadline = time.monotonic() + self._seconds

    def rest(self) -> None:
        self._deadline = math.inf

    def watch(self, done: threading.Event) -> None:
        """Runs on a thread of its own until `done` is set."""
        tick = min(self._seconds / 10, 1)
        while time.monotonic() < self._deadline:
            # This timer fires only if a hang holds the GIL, and so stops this loop. It reads
            # stacks without the GIL, which can crash a process whose other threads still run.
            faulthandler.dump_traceback_later(self._seconds + tick, exit=True, file=2)
            if done.wait(tick):
                faulthandler.cancel_dump_traceback_later()
                return
        faulthandler.dump_traceback(file=2)
        os._exit(1)
