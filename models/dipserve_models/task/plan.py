"""Checks a task against the shapes of its arrays, and says what it will take."""

from dataclasses import dataclass

from .arrays import Array, Arrays, join_parts, long_axes
from .cost import estimate_cost
from .errors import TaskError
from .instrument import MIN_SIDE, Arranged
from .presets import fill_method
from .schema import Task, field_path
from .series import series_item, series_length


@dataclass(frozen=True)
class Plan:
    task: Task
    """With every default filled in."""
    shape: tuple[int, ...]
    """Of one item's result."""
    pixels: int
    """Of one item's result, whatever its channels."""
    items: int | None
    """The length of the series, or None without `stack_axis`."""
    steps: int
    """Of one item."""
    memory_bytes: int
    """Peak memory of a worker on one item."""
    seconds: float
    """All items, one after another, on two CPU cores."""


def plan_task(task: Task, arrays: Arrays) -> Plan:
    """Raises `TaskError` if the shapes do not fit. The arrays may be placeholders."""
    return plan_and_arrange(task, arrays)[0]


def plan_and_arrange(task: Task, arrays: Arrays) -> tuple[Plan, Arranged]:
    """The plan, and the arrays of the first item."""
    for name, array in arrays.items():
        _check_numbers(name, array)
    items = series_length(task, arrays)
    if items is not None:
        _check_distinct_axes(task, arrays)
    arranged = _arrange(*((task, arrays) if items is None else series_item(task, arrays, 0)))
    filled = task.model_copy(update={"method": fill_method(task, arranged)})
    seconds, solver_bytes = estimate_cost(filled, arranged)
    loaded = sum(array.nbytes for array in arrays.values())
    copies = sum(
        array.size * (8 + 8 * (array.dtype.kind == "c")) for array in arranged.arrays.values()
    )
    plan = Plan(
        task=filled,
        shape=arranged.grid.shape,
        pixels=arranged.grid.pixels,
        items=items,
        steps=getattr(filled.method, "steps", 1),
        memory_bytes=loaded + copies + arranged.working_bytes + solver_bytes,
        seconds=seconds * (items or 1),
    )
    return plan, arranged


def _arrange(task: Task, arrays: Arrays) -> Arranged:
    """One item's arrays in the instrument's layout. The reference is checked, and left out."""
    spec = task.instrument
    arranged = spec.arrange(
        {name: _as_listed(task, name, arrays[name]) for name in spec.layouts() if name in arrays}
    )
    if min(arranged.grid.sides) < MIN_SIDE:
        raise TaskError(
            field_path(spec.measurement_field()),
            f"found shape {arrays[spec.measurement_field()].shape}, which gives an image of "
            f"{arranged.grid.shape}. Each side must be {MIN_SIDE} or more.",
        )
    if "reference" in arrays and arrays["reference"].squeeze().shape != arranged.grid.shape:
        raise TaskError(
            "reference",
            f"found shape {arrays['reference'].shape}, expected {arranged.grid.shape} "
            "like the result.",
        )
    return arranged


def _check_numbers(name: str, array: Array) -> None:
    if array.dtype.kind not in "biufc":
        raise TaskError(field_path(name), f"found {array.dtype} values, expected numbers.")
    if array.size == 0:
        raise TaskError(field_path(name), f"the array is empty, with shape {array.shape}.")


def _check_distinct_axes(task: Task, arrays: Arrays) -> None:
    axes = task.instrument.named_axes()
    rank = arrays[task.instrument.measurement_field()].ndim
    if len({axis + rank * (axis < 0) for axis in axes}) < len(axes):
        raise TaskError("instrument.stack_axis", "names the same axis as another field does.")


def _as_listed(task: Task, name: str, array: Array) -> Array:
    spec = task.instrument
    if not spec.layouts()[name].complex:
        if array.dtype.kind == "c":
            raise TaskError(field_path(name), "found complex values, expected real ones.")
        return array
    named = spec.named_axes() if name in (spec.measurement_field(), "maps") else []
    parts = array.dtype.kind != "c" and array.ndim > 2 and array.shape[-1] == 2
    if parts and long_axes(array) > 1 and not {-1, array.ndim - 1} & set(named):
        return join_parts(array)
    return array
