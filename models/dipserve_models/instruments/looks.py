"""What the speckle instruments share: their stacks of looks."""

from typing import Any

import numpy as np
from scipy import ndimage

from ..noise.speckle import SpeckleLikelihood
from ..task import Array, TaskError
from .arrays import (
    fill_gaps,
    measured_values,
)


def distinct_looks(name: str, given: Array) -> tuple[Array, Array, list[str]]:
    """A repeated look is no new evidence, and counting it would pass speckle off as detail."""
    looks, measured = measured_values(name, given)
    if not looks.any():
        raise TaskError(f"instrument.{name}", "is zero everywhere.")
    first = {look.tobytes(): index for index, look in enumerate(looks) if look.any()}
    kept = sorted(first.values())
    if len(kept) == len(looks):
        return looks, measured, []
    warning = f"Only {len(kept)} of the {len(looks)} looks count; the rest are identical or empty."
    return looks[kept], measured[kept], [warning]


def mean_intensity(intensities: Array, measured: Array) -> tuple[Array, Array, Array]:
    """The multilook average with its gaps filled, where it was seen, and regions that are all
    zero, such as the margin of a radar swath."""
    counts = measured.sum(axis=0)
    intensity = intensities.sum(axis=0) / np.maximum(counts, 1)
    empty = ndimage.binary_opening((intensity == 0) & (counts > 0), np.ones((3, 3)))
    seen = (counts > 0) & ~empty
    return fill_gaps(intensity, seen), seen, empty


def speckle_notes(
    likelihood: SpeckleLikelihood, sigma: float | None, estimated: bool
) -> dict[str, Any]:
    return {
        "sigma": sigma,
        "sigma_estimated": estimated,
        "looks": likelihood.looks,
        "speckle_grain_pixels": 1 / likelihood.independence,
    }
