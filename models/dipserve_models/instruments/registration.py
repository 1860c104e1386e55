"""Finds how far each look of a scene has moved from the first."""

import numpy as np
from scipy import fft, ndimage

from ..heartbeat import beat
from ..task import Array

_SMOOTHING = 1.0
_CHANCE = 3.5  # A shift along an axis must gain this many standard deviations of the mismatch.


def find_shifts(intensities: Array, measured: Array) -> Array:
    """(L, 2) whole pixels to move each look by, up to a quarter of a side. Interpolating would
    change the speckle's statistics."""
    shifts = np.zeros((len(intensities), 2), int)
    if len(intensities) == 1:
        return shifts
    sides = intensities.shape[1:]
    padded = [fft.next_fast_len(side + side // 4, real=True) for side in sides]
    down, across = np.meshgrid(*(np.arange(-(n // 4), n // 4 + 1) for n in sides), indexing="ij")
    darkest = np.quantile(intensities[measured & (intensities > 0)], 0.01)

    def spectra(index: int) -> list[Array]:
        valid = measured[index] * 1.0
        logs = np.log(intensities[index].clip(0) + darkest)
        logs = valid * (logs - logs[measured[index]].mean())
        smooth, share = (ndimage.gaussian_filter(each, _SMOOTHING) for each in (logs, valid))
        smooth /= np.maximum(share, 1e-9)
        return [fft.rfft2(valid * smooth**power, padded) for power in range(3)]

    first = spectra(0)
    for index in range(1, len(intensities)):
        beat()
        ones, values, squares = (each.conj() for each in spectra(index))
        products = (
            first[0] * ones,
            first[1] * ones - first[0] * values,
            first[2] * ones - 2 * first[1] * values + first[0] * squares,
        )
        count, total, square = (fft.irfft2(each, padded)[down, across] for each in products)
        if (overlap := count[(down == 0) & (across == 0)].item()) < 256:
            continue
        count = count.clip(1)
        mismatch = (square / count - (total / count) ** 2).clip(1e-18)
        chance = _CHANCE * np.sqrt(4 * np.pi * _SMOOTHING**2 / count)
        # A shift must not win by leaving out the parts that differ.
        lost = (1 - count / overlap).clip(0)
        cost = mismatch * (1 + chance * ((down != 0) * 1 + (across != 0)) + 0.5 * lost)
        best = np.where(count > overlap / 2, cost, np.inf).argmin()
        shifts[index] = down.flat[best], across.flat[best]
    return shifts


def shifted(looks: Array, shifts: Array) -> Array:
    """Zero or False comes in at the edges."""
    if not shifts.any():
        return looks
    pairs = zip(looks, shifts, strict=True)
    return np.stack([ndimage.shift(look, shift, order=0) for look, shift in pairs])
