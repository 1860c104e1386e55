"""Turns a task's arrays into checked, scaled tensors."""

import numpy as np
import torch
from scipy import ndimage

from ..operators.base import Operator
from ..task import Array, TaskError

CPU = torch.device("cpu")


def measured_values(name: str, array: Array, valid: Array | bool = True) -> tuple[Array, Array]:
    """The values in double precision with 0 where nothing was measured, and where something was."""
    finite = np.isfinite(array)
    if not finite.any():
        raise TaskError(f"instrument.{name}", "holds no finite value, only NaN or infinity.")
    measured = finite & valid
    if not measured.any():
        raise TaskError(f"instrument.{name}", "no finite value is marked as measured or valid.")
    return np.where(measured, array, 0).astype(np.result_type(array, np.float64)), measured


def calibration_values(name: str, array: Array) -> Array:
    """Arrays that describe the instrument must be whole."""
    if not np.isfinite(array).all():
        raise TaskError(f"instrument.{name}", "holds NaN or infinity; only measurements may.")
    if not array.any():
        raise TaskError(f"instrument.{name}", "is zero everywhere, so nothing was measured.")
    return array


def is_set(array: Array) -> Array:
    """Reads a mask: non-zero and not NaN."""
    marked: Array = np.isfinite(array) & (array != 0)
    return marked


def root_mean_square(values: Array) -> float:
    """Safe for any scale, and 1 for all zeros."""
    peak = float(np.abs(values).max())
    return peak * float(np.sqrt(np.mean(np.abs(values / peak) ** 2))) if peak else 1.0


def on_device(array: Array, device: torch.device) -> torch.Tensor:
    dtype = {"b": np.bool_, "c": np.complex64}.get(array.dtype.kind, np.float32)
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(device)


def measure(operator: Operator, image: Array) -> Array:
    """The operator's measurements of a real or complex (1, *sides) image, for a simulation."""
    parts = np.concatenate([image.real, image.imag]) if np.iscomplexobj(image) else image
    return operator.forward(on_device(parts, CPU)).numpy()


def fill_gaps(values: Array, measured: Array) -> Array:
    """Fills one channel smoothly from the nearest measured pixels."""
    if measured.all() or not measured.any():
        return values
    nearest = ndimage.distance_transform_edt(~measured, return_distances=False, return_indices=True)
    return np.where(measured, values, ndimage.gaussian_filter(values[tuple(nearest)], 1.5))


def unit_matrix(matrix: Array, device: torch.device) -> tuple[torch.Tensor, float]:
    """The matrix in single precision, and what it was divided by to be safe there."""
    peak = float(
        np.max([np.abs(rows * 1.0).max() for rows in np.array_split(matrix, min(64, len(matrix)))])
    )
    calibration_values("matrix", np.array(peak))
    if 1e-6 < peak < 1e6:  # Spares a copy of what may be gigabytes.
        return on_device(matrix.view(np.uint8) if matrix.dtype == bool else matrix, device), 1.0
    return on_device(matrix / np.float64(peak), device), peak
