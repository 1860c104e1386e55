"""Two pictures of the same looks: as measured, and with the spectrum's taper undone."""

import numpy as np
from scipy import ndimage, signal

from ...heartbeat import beat
from ...noise.speckle_spectrum import around_origin
from ...task import Array
from ..looks import Coverage

_AGREEMENT = ((7, 0.45), (19, 0.2))  # A window's side, and the log ratio that is trusted in it.


def filtered(looks: Array, kernel: Array) -> Array:
    """Nothing wraps round: a real scene's edges do not meet."""
    results = []
    for look in looks:
        beat()
        results.append(signal.fftconvolve(look, kernel, "same"))
    return np.stack(results)


def through_aperture(looks: Array, aperture: Array, noisy: bool) -> Array:
    """Undoes the uncentred aperture's phase and, if `noisy`, drops what lies outside it."""
    passed = aperture != 0
    turn = np.exp(-1j * np.angle(aperture))
    if np.abs(turn[passed] - turn[passed][0]).max() > 0.1:
        looks = np.fft.ifft2(np.fft.fft2(looks) * turn)
    if noisy and not passed.all():
        looks = filtered(looks, around_origin(np.fft.ifft2(passed), max(passed.shape)))
    return looks


def blend(measured: Array, sharp: Array, whole: Array, coverage: Coverage) -> tuple[Array, Array]:
    """The intensity to despeckle, and the share of `sharp` in it.

    The sharp view has more independent speckle, but also more sidelobes and noise, so it is used
    only where it is as bright as the measured one, and where its filter lay on `whole` data.
    """
    usable = whole & (coverage.counts > 0)
    if not usable.any():
        return measured, np.zeros_like(measured)
    tiny = 1e-12 * measured.mean()
    excess = np.log((sharp + tiny) / (measured + tiny))

    def local(values: Array, weight: Array, side: int) -> Array:
        total, count = (ndimage.uniform_filter(each, side) for each in (values * weight, weight))
        return np.asarray(total / count.clip(1e-6))

    brightness = local(np.log(measured + tiny), usable * 1.0, 19)
    bright = usable & (brightness >= np.median(brightness[usable]))
    excess -= (gain := excess[bright].mean())
    share = usable * 1.0
    for side, trusted in _AGREEMENT:
        share = np.minimum(share, (2 - np.abs(local(excess, usable * 1.0, side)) / trusted).clip(0))
    sharp = sharp / np.exp(gain + local(excess, share, 19))
    return measured + share * (sharp - measured), share
