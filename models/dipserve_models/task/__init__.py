"""Tasks, their checks and their results. This package needs NumPy and pydantic, never torch."""

from .arrays import Array, Arrays, placeholder
from .errors import TaskError
from .instruments import INSTRUMENTS
from .plan import Plan, plan_task
from .results import Progress, Reconstruction, Sample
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
