"""Brings k-space to one convention: centred, with a mask of what was really sampled."""

import numpy as np

from ...task import Array, TaskError
from ..arrays import is_set, measured_values

AXES = (-2, -1)
_WIDEST_HOLE = 4  # To each side of the centre: every eighth line still passes.


def centred_kspace(
    name: str, values: Array, given: Array | None, centered: bool
) -> tuple[Array, Array]:
    """(coils, H, W) k-space by the centred convention, and its (H, W) mask."""
    kspace, measured = measured_values(name, values, True if given is None else is_set(given))
    mask = measured.all(axis=0)
    kspace = mask * kspace.astype(np.complex128)
    if not kspace.any():
        raise TaskError(f"instrument.{name}", "is zero or NaN wherever it is sampled.")
    if not centered:
        kspace = np.fft.fftshift(kspace, AXES) / origin_shift(mask.shape)
        mask = np.fft.fftshift(mask)
    _check_centre(kspace, centered)
    signal = (kspace != 0).any(axis=0)
    if given is None:
        return kspace, signal
    # A mask often runs on over zero padding and skipped lines, which are no measurements.
    return kspace, mask & _acquired(signal.any(axis=1))[:, None] & _acquired(signal.any(axis=0))


def _acquired(marked: Array) -> Array:
    """The marked lines; all lines if those span little, as a grating's do."""
    return marked if np.ptp(np.flatnonzero(marked)) + 1 > len(marked) / 4 else np.ones_like(marked)


def along_acquired_lines(mask: Array, kspace: Array) -> Array:
    """Turns a square scan's mask of columns, if it lists just the rows that hold values."""
    lines = is_set(mask[0])
    of_columns = (is_set(mask) == lines).all()
    return mask.T if of_columns and np.array_equal(lines, is_set(kspace).any(axis=(0, 2))) else mask


def check_centre_is_sampled(mask: Array) -> None:
    near = tuple(
        slice(max(side // 2 - _WIDEST_HOLE, 0), side // 2 + _WIDEST_HOLE + 1) for side in mask.shape
    )
    if not mask[near].any():
        raise TaskError(
            "instrument.kspace",
            f"has no sample within {_WIDEST_HOLE} steps of its centre, which holds the image's "
            "brightness and contrast. The scan may have been stopped early, or the mask is wrong.",
        )


def origin_shift(shape: tuple[int, ...]) -> Array:
    """The phase that moves the origin of centred k-space's image from its middle to its corner."""
    down, across = ((np.arange(side) - side // 2) * (side // 2) / side for side in shape)
    shift: Array = np.exp(-2j * np.pi * (down[:, None] + across))
    return shift


def _check_centre(kspace: Array, centered: bool) -> None:
    power = (np.abs(kspace / np.abs(kspace).max()) ** 2).sum(axis=0)
    for profile in (power.sum(axis=1), power.sum(axis=0)):
        reach = max(2, len(profile) // 10)
        edge, middle = (
            p[:reach].sum() + p[-reach:].sum() for p in (profile, np.fft.ifftshift(profile))
        )
        if edge > 4 * middle and edge > 0.4 * profile.sum():
            found = "at its edges" if centered else "in its middle"
            raise TaskError(
                "instrument.centered",
                f"is {str(centered).lower()}, but k-space is strongest {found}. "
                f"Set centered to {str(not centered).lower()}; both axes must be laid out alike.",
            )
