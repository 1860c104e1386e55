"""Reconstruct images from raw instrument measurements, with no training data.

`Client(url).submit(task)` uses a service, and `reconstruct(task)` runs in this process.
"""

import importlib
from typing import TYPE_CHECKING, Any

from dipserve_models import __version__

from .errors import (
    DipserveError,
    InvalidTask,
    JobCancelled,
    JobFailed,
    NotFinished,
    NotFound,
    ServiceError,
    Unauthorized,
    Unavailable,
)

if TYPE_CHECKING:
    from .client import Client
    from .inputs import read
    from .job import Job
    from .local import reconstruct
    from .result import Result

__all__ = [
    "Client",
    "DipserveError",
    "InvalidTask",
    "Job",
    "JobCancelled",
    "JobFailed",
    "NotFinished",
    "NotFound",
    "Result",
    "ServiceError",
    "Unauthorized",
    "Unavailable",
    "__version__",
    "read",
    "reconstruct",
]

# These load on first use, so that the command line starts without NumPy.
_MODULES = {
    "Client": "client",
    "Job": "job",
    "Result": "result",
    "read": "inputs",
    "reconstruct": "local",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
