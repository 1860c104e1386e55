"""Waiting for the database or the upload bucket to come back."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

import structlog

from .errors import Unavailable

Answer = TypeVar("Answer")
log = structlog.get_logger()


def patiently(action: Callable[[], Answer], seconds: float = math.inf) -> Answer:
    """Tries until it is answered, or for `seconds`. An outage is never a job's fault."""
    warned, deadline = False, math.inf
    while True:
        try:
            return action()
        except Unavailable as error:
            deadline = min(deadline, time.monotonic() + seconds)
            if time.monotonic() > deadline:
                raise
            if not warned:
                log.warning("waiting out an outage", reason=str(error.__cause__ or error))
            warned = True
            time.sleep(0.25)
