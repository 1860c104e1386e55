"""Brings k-space to one convention: centred, with a mask of what was really sampled."""

import numpy as np

from ...task import Array, TaskError
from ..arrays import is_set, measured_values

AXES = (-2, -1)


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
    # A mask often runs on over zero padding, which is no measurement.
    return kspace, mask & _span(signal.any(axis=1))[:, None] & _span(signal.any(axis=0))


def _span(marked: Array) -> Array:
    """From the first marked entry to the last; everything if they are few, as for a grating."""
    between: Array = np.maximum.accumulate(marked) & np.maximum.accumulate(marked[::-1])[::-1]
    return between if between.mean() > 0.25 else np.ones_like(marked)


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
