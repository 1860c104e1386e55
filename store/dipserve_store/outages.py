"""Waiting for the database or the upload bucket to come back."""

import time
from collections.abc import Callable
from typing import TypeVar

import structlog

from .errors import Unavailable

Answer = TypeVar("Answer")
log = structlog.get_logger()


def patiently(action: Callable[[], Answer]) -> Answer:
    """Tries until it is answered. An outage is never a job's fault."""
    warned = False
    while True:
        try:
            return action()
        except Unavailable as error:
            if not warned:
                log.warning("waiting out an outage", reason=str(error.__cause__ or error))
            warned = True
            time.sleep(0.25)
