"""Tasks, their checks and their results. This package needs NumPy and pydantic, never torch."""

import importlib
from typing import TYPE_CHECKING, Any

from .arrays import Array, Arrays, placeholder
from .errors import TaskError
from .results import Progress, Reconstruction, Sample

if TYPE_CHECKING:
    from .plan import Plan, plan_task
    from .registry import INSTRUMENTS
    from .schema import Task, field_path, parse_task, split_task
    from .series import join_series, series_item

__all__ = [
    "INSTRUMENTS",
    "Array",
    "Arrays",
    "Plan",
    "Progress",
    "Reconstruction",
    "Sample",
    "Task",
    "TaskError",
    "field_path",
    "join_series",
    "parse_task",
    "placeholder",
    "plan_task",
    "series_item",
    "split_task",
]

# These are built from every instrument's spec, and a spec imports this package.
_MODULES = {
    "INSTRUMENTS": "registry",
    **dict.fromkeys(["Plan", "plan_task"], "plan"),
    **dict.fromkeys(["Task", "field_path", "parse_task", "split_task"], "schema"),
    **dict.fromkeys(["join_series", "series_item"], "series"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
