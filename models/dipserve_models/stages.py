"""Adds up the seconds that each part of a method takes, for the report."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_totals: ContextVar[dict[str, float] | None] = ContextVar("totals", default=None)


@contextmanager
def timing_stages(totals: dict[str, float] | None) -> Iterator[None]:
    token = _totals.set(totals)
    try:
        yield
    finally:
        _totals.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """A stage within another is part of that. A GPU's work counts where the host waits for it."""
    started, totals = time.perf_counter(), _totals.get()
    with timing_stages(None):
        yield
    if totals is not None:
        totals[name] = totals.get(name, 0.0) + time.perf_counter() - started
