"""The task of a Cartesian MRI scan."""

from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from ...grid import Grid
from ...task.arrays import (
    Array,
    ArrayRef,
    Arrays,
    Layout,
    axis_index,
    join_parts,
    long_axes,
    with_rank,
    with_shape,
)
from ...task.errors import TaskError
from ...task.instrument import Arranged, Axis, InstrumentSpec, Side
from .centre import same_coils

_LIKE_KSPACE = ("maps", "calibration", "phase_reference")
_SOLVER_BYTES_A_PIXEL = 4000  # The plan counts only the pixels of the result.


class Mri(InstrumentSpec):
    """Cartesian MRI with one coil or many: masked k-space."""

    kind: Literal["mri"]
    kspace: Annotated[ArrayRef, Layout(2, complex=True)]
    """(H, W) complex, with one more axis when `coil_axis` is set."""
    mask: Annotated[ArrayRef | None, Layout(2)] = None
    """(H, W), or one entry per line; non-zero where sampled. Left out, zeros are unsampled."""
    line_axis: Axis | None = None
    """The axis of `kspace` that a `mask` of one entry per line runs along."""
    coil_axis: Axis | None = None
    """The axis of `kspace`, and of the arrays laid out like it, that counts receive coils."""
    maps: Annotated[ArrayRef | None, Layout(2, complex=True)] = None
    """Coil sensitivities, laid out as `kspace`. Left out, they are estimated."""
    calibration: Annotated[ArrayRef | None, Layout(2, complex=True)] = None
    """A separate reference scan to estimate `maps` from, laid out as `kspace`."""
    phase_reference: Annotated[ArrayRef | None, Layout(2, complex=True)] = None
    """Another echo, laid out as `kspace`. Scans that name the same one have comparable phases."""
    noise_scan: Annotated[ArrayRef | None, Layout(2, complex=True)] = None
    """Noise-only samples, (coils, samples) or (samples, coils), for whitening."""
    centered: bool = True
    """Zero frequency lies in the middle of `kspace` and `mask`, not in the corner."""
    real: bool = False
    """The image is known to be real."""
    crop: Annotated[list[Side], Field(min_length=2, max_length=2)] | None = None
    """[H, W] of the middle of the image, if the result is to hold only that."""

    scenes: ClassVar = "complex"

    def named_axes(self) -> list[int]:
        return super().named_axes() + ([] if self.coil_axis is None else [self.coil_axis])

    def rank(self, name: str) -> int:
        by_coil = name in ("kspace", *_LIKE_KSPACE) and self.coil_axis is not None
        return super().rank(name) + by_coil

    def unused_fields(self, kspace: Array) -> dict[str, str]:
        """The fields that would have no effect on this task, and why."""
        unused = {} if self.mask else {"line_axis": "without a mask"}
        for_estimates = ("calibration", "phase_reference")
        if self.real:
            unused["phase_reference"] = "on a real image"
        if self.maps:
            unused |= dict.fromkeys(for_estimates, "beside maps, since none are estimated")
        axis = self.coil_axis
        if axis is None or kspace.shape[axis_index("coil_axis", axis, kspace)] == 1:
            unused |= dict.fromkeys((*for_estimates, "noise_scan"), "with one coil")
        return unused

    def arrange(self, arrays: Arrays) -> Arranged:
        given = arrays["kspace"]
        kspace = self._coils_first(given)
        for name, reason in self.unused_fields(given).items():
            if getattr(self, name) is not None:
                raise TaskError(f"instrument.{name}", f"has no effect {reason}. Leave it out.")
        arranged, grid = {"kspace": kspace}, kspace.shape[1:]
        for name in _LIKE_KSPACE:
            if name in arrays:
                alike = with_shape(name, arrays[name], given.shape, "like kspace")
                arranged[name] = self._coils_first(alike)
        if "mask" in arrays:
            arranged["mask"] = _spread_mask(arrays["mask"], grid, self._lines_among_two(given))
        if "noise_scan" in arrays:
            arranged["noise_scan"] = _noise_by_coil(arrays["noise_scan"], len(kspace))
        if self.crop and np.greater(self.crop, grid).any():
            raise TaskError("instrument.crop", f"found {self.crop}, but the image is only {grid}.")
        result = kspace[0][self.kept_part(grid)]
        cut_off = kspace[0].size - result.size
        return Arranged(
            arranged,
            Grid(result.shape),
            operator_flops=3000.0 * kspace.size,
            working_bytes=200 * kspace.size + _SOLVER_BYTES_A_PIXEL * cut_off,
        )

    def kept_part(self, grid: tuple[int, ...]) -> tuple[slice, ...]:
        return tuple(
            slice(start := side // 2 - kept // 2, start + kept)
            for side, kept in zip(grid, self.crop or grid, strict=True)
        )

    def shared_arrays(self, item: Callable[[int], Arrays], index: int) -> Arrays:
        """An item takes its phase from the first that the coils see alike, such as its slice's
        first echo."""
        own = item(index)
        settled = self.calibration or self.phase_reference
        if settled or not index or "phase_reference" in self.unused_fields(own["kspace"]):
            return {}
        kspace = self._centred(own["kspace"])
        for earlier in map(item, range(index)):
            if same_coils(self._centred(earlier["kspace"]), kspace):
                return {"phase_reference": earlier["kspace"]}
        return {}

    def _centred(self, kspace: Array) -> Array:
        if long_axes(kspace) > 3:
            kspace = join_parts(kspace)
        coils = np.nan_to_num(self._coils_first(kspace), posinf=0, neginf=0)
        return coils if self.centered else np.fft.fftshift(coils, (1, 2))

    def _lines_among_two(self, kspace: Array) -> int | None:
        """Which of the image's two axes `line_axis` is."""
        if self.line_axis is None:
            return None
        axis = axis_index("line_axis", self.line_axis, kspace)
        coils = None if self.coil_axis is None else self.coil_axis % kspace.ndim
        image = [each for each, side in enumerate(kspace.shape) if side > 1 and each != coils]
        if axis not in image:
            raise TaskError(
                "instrument.line_axis", f"found {self.line_axis}, but the image's axes are {image}."
            )
        return image.index(axis)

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


def _spread_mask(mask: Array, shape: tuple[int, ...], lines: int | None) -> Array:
    """A list of sampled lines runs along the axis `lines`, or else the last, as in fastMRI, unless
    it cannot."""
    if lines is not None and long_axes(mask) == 1 and mask.size == shape[lines]:
        mask = np.expand_dims(mask.ravel(), 1 - lines)
    elif mask.ndim == 1 and len(mask) == shape[0] != shape[1]:
        mask = mask[:, None]
    mask = with_rank("mask", mask, 2, str(shape))
    if mask.shape not in (shape, (1, shape[1]), (shape[0], 1)):
        raise TaskError(
            "instrument.mask", f"found shape {mask.shape}, expected {shape} like kspace."
        )
    return np.broadcast_to(mask, shape)


def _noise_by_coil(scan: Array, coils: int) -> Array:
    scan = scan.squeeze()
    if coils not in scan.shape or scan.size < 2 * coils**2:
        raise TaskError(
            "instrument.noise_scan",
            f"found shape {scan.shape}, expected {coils} coils with {2 * coils} samples or more.",
        )
    return np.moveaxis(scan, scan.shape.index(coils), 0).reshape(coils, -1)
