"""Tasks with a `stack_axis`: taking one item out, and stacking the items' results."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from .arrays import Array, Arrays, axis_index, long_axes
from .results import Reconstruction
from .schema import Task

_AVERAGED = ("sigma", "misfit", "misfit_target", "looks", "psnr", "ssim", "baseline_psnr")
_SUMMED = ("seconds", "steps", "missing_measurements")


@runtime_checkable
class _Sharing(Protocol):
    def shared_arrays(self, item: Callable[[int], Arrays], index: int) -> Arrays:
        """Arrays that an instrument's item takes from other items. The first takes none, since
        it may be a placeholder."""


def series_length(task: Task, arrays: Arrays) -> int | None:
    """How many items the task holds, or None if it is no series."""
    spec = task.instrument
    if spec.stack_axis is None:
        return None
    measurements = arrays[spec.measurement_field()]
    return int(measurements.shape[axis_index("stack_axis", spec.stack_axis, measurements)])


def series_item(task: Task, arrays: Arrays, index: int) -> tuple[Task, dict[str, Array]]:
    """The task and arrays of one item, as views."""
    spec, count = task.instrument, series_length(task, arrays)
    stack_axis = spec.stack_axis
    assert stack_axis is not None

    def holds_series(array: Array, axis: int, rank: int) -> bool:
        return (
            long_axes(array) > rank
            and -array.ndim <= axis < array.ndim
            and (array.shape[axis] == count)
        )

    def view(name: str, array: Array, axis: int, index: int) -> Array:
        if name == "reference":  # Stacked like the result, or else like the measurements.
            axis = 0 if holds_series(array, 0, 2) else axis
        rank = 2 if name == "reference" else spec.rank(name)
        if name != spec.measurement_field() and not holds_series(array, axis, rank):
            return array
        # The axis stays, with length 1, so that coil_axis counts as it did.
        return array[(slice(None),) * (axis % array.ndim) + (slice(index, index + 1),)]

    def item(index: int) -> dict[str, Array]:
        return {name: view(name, array, stack_axis, index) for name, array in arrays.items()}

    single = task.model_copy(update={"instrument": spec.model_copy(update={"stack_axis": None})})
    shared = spec.shared_arrays(item, index) if isinstance(spec, _Sharing) else {}
    return single, {**item(index), **shared}


def join_series(items: Sequence[Reconstruction]) -> Reconstruction:
    reports = [item.report for item in items]
    report: dict[str, Any] = {**reports[0], "items": reports}
    for key in _AVERAGED + _SUMMED:
        if values := [each[key] for each in reports if each.get(key) is not None]:
            report[key] = sum(values) if key in _SUMMED else sum(values) / len(values)
    errors = [each["expected_rmse"] for each in reports if "expected_rmse" in each]
    if errors:
        report["expected_rmse"] = math.hypot(*errors) / len(errors) ** 0.5
    report["warnings"] = [
        f"Item {index}: {warning}"
        for index, each in enumerate(reports)
        for warning in each["warnings"]
    ]
    return Reconstruction(
        np.stack([item.image for item in items]),
        np.stack([item.std for item in items]),
        np.stack([item.baseline for item in items]),
        report,
    )
