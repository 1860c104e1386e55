"""The task of a Cartesian MRI scan."""

from typing import Annotated, ClassVar, Literal

import numpy as np

from ...grid import Grid
from ...task.arrays import (
    Array,
    ArrayRef,
    Arrays,
    Layout,
    axis_index,
    long_axes,
    with_rank,
    with_shape,
)
from ...task.errors import TaskError
from ...task.instrument import Arranged, Axis, InstrumentSpec


class Mri(InstrumentSpec):
    """Cartesian MRI with one coil or many: masked k-space."""

    kind: Literal["mri"]
    kspace: Annotated[ArrayRef, Layout(2, complex=True)]
    """(H, W) complex, with one more axis when `coil_axis` is set."""
    mask: Annotated[ArrayRef | None, Layout(2)] = None
    """(H, W), or one entry per line; non-zero where sampled. Left out, zeros are unsampled."""
    coil_axis: Axis | None = None
    """The axis of `kspace`, `maps` and `calibration` that counts receive coils."""
    maps: Annotated[ArrayRef | None, Layout(2, complex=True)] = None
    """Coil sensitivities, laid out as `kspace`. Left out, they are estimated."""
    calibration: Annotated[ArrayRef | None, Layout(2, complex=True)] = None
    """A separate reference scan to estimate `maps` from, laid out as `kspace`."""
    noise_scan: Annotated[ArrayRef | None, Layout(2, complex=True)] = None
    """Noise-only samples, (coils, samples) or (samples, coils), for whitening."""
    centered: bool = True
    """Zero frequency lies in the middle of `kspace` and `mask`, not in the corner."""
    real: bool = False
    """The image is known to be real."""

    scenes: ClassVar = "complex"

    def named_axes(self) -> list[int]:
        return super().named_axes() + ([] if self.coil_axis is None else [self.coil_axis])

    def rank(self, name: str) -> int:
        by_coil = name in ("kspace", "maps", "calibration") and self.coil_axis is not None
        return super().rank(name) + by_coil

    def arrange(self, arrays: Arrays) -> Arranged:
        given = arrays["kspace"]
        kspace = self._coils_first(given)
        arranged = {"kspace": kspace}
        for name in ("maps", "calibration"):
            if name in arrays:
                alike = with_shape(name, arrays[name], given.shape, "like kspace")
                arranged[name] = self._coils_first(alike)
        if "mask" in arrays:
            arranged["mask"] = _spread_mask(arrays["mask"], kspace.shape[1:])
        if "noise_scan" in arrays:
            arranged["noise_scan"] = _noise_by_coil(arrays["noise_scan"], len(kspace))
        return Arranged(
            arranged,
            Grid(kspace.shape[1:]),
            operator_flops=3000.0 * kspace.size,
            working_bytes=200 * kspace.size,
        )

    def _coils_first(self, array: Array) -> Array:
        if self.coil_axis is None:
            if long_axes(array) > 2:
                raise TaskError(
                    "instrument.kspace",
                    f"found shape {array.shape}, which is more than one image. Set coil_axis if "
                    "the extra axis counts coils, or stack_axis if it counts slices or frames.",
                )
            return with_rank("kspace", array, 2, "(H, W)")[None]
        coils = np.moveaxis(array, axis_index("coil_axis", self.coil_axis, array), 0)
        if long_axes(coils[0]) != 2:
            raise TaskError(
                "instrument.kspace",
                f"found shape {array.shape}; beside coil_axis {self.coil_axis} there must be two "
                "image axes. For several slices or frames, set stack_axis.",
            )
        return coils.reshape(len(coils), *coils[0].squeeze().shape)


def _spread_mask(mask: Array, shape: tuple[int, ...]) -> Array:
    """A list of sampled lines runs along the last axis, as in fastMRI, unless it cannot."""
    if mask.ndim == 1 and len(mask) == shape[0] != shape[1]:
        mask = mask[:, None]
    mask = with_rank("mask", mask, 2, str(shape))
    if mask.shape not in (shape, (1, shape[1]), (shape[0], 1)):
        raise TaskError(
            "instrument.mask", f"found shape {mask.shape}, expected {shape} like kspace."
        )
    return np.broadcast_to(mask, shape)


def _noise_by_coil(scan: Array, coils: int) -> Array:
    scan = scan.squeeze()
    if coils == 1:
        return scan.reshape(1, -1)
    if coils not in scan.shape or scan.size < 2 * coils**2:
        raise TaskError(
            "instrument.noise_scan",
            f"found shape {scan.shape}, expected {coils} coils with {2 * coils} samples or more.",
        )
    return np.moveaxis(scan, scan.shape.index(coils), 0).reshape(coils, -1)
