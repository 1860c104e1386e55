"""The fully sampled centre of k-space, and the coarse picture of the coils that it gives."""

import numpy as np

from ...task.arrays import Array

LEAST_SIDE = 8
_SIDE = 24
_ALIKE = 0.97


def centre_of(kspace: Array, mask: Array) -> Array:
    """The fully sampled rectangle about the middle of centred (coils, H, W) k-space."""
    bounds = [[side // 2, side // 2 + 1] for side in mask.shape]

    def region() -> tuple[slice, slice]:
        return slice(*bounds[0]), slice(*bounds[1])

    for _ in range(_SIDE):
        for axis, end, step in ((0, 0, -1), (1, 0, -1), (0, 1, 1), (1, 1, 1)):
            bounds[axis][end] += step
            low, high = bounds[axis]
            fits = low >= 0 and high <= mask.shape[axis] and high - low <= _SIDE
            if not (fits and mask[region()].all()):
                bounds[axis][end] -= step
    return kspace[(slice(None), *region())]


def narrowest(centre: Array) -> int:
    return int(min(centre.shape[1:]))


def coarse_images(centre: Array, shape: tuple[int, ...]) -> Array:
    """What each coil sees, blurred, and with a phase ramp that all coils have in common."""
    down, across = (np.hanning(side + 2)[1:-1] for side in centre.shape[1:])
    return np.fft.fftshift(np.fft.ifft2(centre * down[:, None] * across, shape), (1, 2))


def same_coils(one: Array, other: Array) -> bool:
    """Whether the coils of two centred scans stand in the same ratios, pixel by pixel."""
    both: Array = np.any(one, axis=0) & np.any(other, axis=0)
    centres = [centre_of(each, both).astype(complex) for each in (one, other)]
    if narrowest(centres[0]) < LEAST_SIDE:
        return False
    first, second = (coarse_images(each / np.abs(each).max(), (_SIDE, _SIDE)) for each in centres)
    most = (np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)).sum()
    return bool(np.abs((first.conj() * second).sum(axis=0)).sum() > _ALIKE * most)
