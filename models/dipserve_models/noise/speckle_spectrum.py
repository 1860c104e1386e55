"""What the spectrum of complex looks shows. Speckle is white, so any shape is the instrument's."""

import numpy as np
from scipy import fft, ndimage, signal

from ..task import Array

_REACH = 3  # Of the whitening filter.
_WEAKEST = 0.03  # Power under this share of the band's is not lifted to the band's.
_WIDEST_GRAIN = 13
_TAPER = 0.25


def levelled(looks: Array) -> Array:
    """The looks with their brightest parts dimmed, so that no scatterer rules a statistic."""
    power = np.abs(looks) ** 2
    local = ndimage.uniform_filter(power, (1, 9, 9)).clip(0)
    even: Array = looks / np.sqrt(local + 0.3 * np.quantile(local[power > 0], 0.9))
    return even


def power_spectrum(looks: Array) -> Array:
    """Smoothed and uncentred. The looks are tapered, since their edges need not meet."""
    return smoothed_spectrum(_periodogram(looks, _TAPER))


def _periodogram(looks: Array, taper: float) -> Array:
    window = np.outer(*(signal.windows.tukey(side + 2, taper)[1:-1] for side in looks.shape[1:]))
    raw = sum(np.abs(fft.fft2(look * window, norm="ortho")) ** 2 for look in looks)
    return np.asarray(raw / (len(looks) * np.mean(window**2)))


def smoothed_spectrum(spectrum: Array) -> Array:
    widths = [max(1.5, side / 64) for side in spectrum.shape]
    smooth: Array = ndimage.gaussian_filter(spectrum, widths, mode="wrap")
    return smooth


def noise_floor(looks: Array) -> float | None:
    """The power of white noise, if the spectrum falls far enough to show it."""
    spectrum = power_spectrum(looks)
    floor = float(np.quantile(spectrum, 0.03))
    return floor if floor < 0.1 * np.quantile(spectrum, 0.9) else None


def outside_aperture(looks: Array, blocked: Array) -> tuple[float, bool]:
    """The noise's power, since what the aperture blocks can be nothing else; and whether the
    picture's edges meet. If they do not, their cut leaks there too. If they do, a taper would."""
    if not blocked.any():
        return 0.0, False
    plain, tapered = (float(_periodogram(looks, each)[blocked].mean()) for each in (0.0, _TAPER))
    return min(plain, tapered), plain < 0.7 * tapered


def without_drift(looks: Array, centre: Array | None = None) -> Array:
    """Moves each look's band to one place, however it drifts along either axis, as the Doppler
    centroid does in a TOPS burst. That changes no intensity.

    The place is zero frequency. With `centre`, in radians a pixel, it is that, and only bands that
    drift are moved.
    """
    moved = looks.copy()
    for look, even in zip(moved, levelled(looks), strict=True):
        for axis, (lines, view) in enumerate(((look, even), (look.T, even.T))):
            products = view[1:] * view[:-1].conj()
            turns = fft.fft(products.sum(axis=1), 32 * len(products))
            best = int(np.abs(turns).argmax())
            chance = 4 * np.linalg.norm(products)
            drifts = abs(turns[best]) > max(1.03 * abs(turns[0]), np.hypot(abs(turns[0]), chance))
            if not drifts and (centre is not None or abs(turns[0]) < chance):
                continue
            best *= bool(drifts)
            steps = np.angle(turns[best]) + 2 * np.pi * best / len(turns) * np.arange(len(products))
            steps -= 0 if centre is None else centre[axis]
            lines[1:] *= np.exp(-1j * np.cumsum(steps))[:, None]
    return moved


def whitening_filter(spectrum: Array) -> Array:
    """The small kernel that best flattens the band, and so parts neighbours' speckle."""
    spectrum = spectrum / np.quantile(spectrum, 0.98)
    weight = spectrum + 1e-3
    wanted = np.sqrt(spectrum) / (spectrum + _WEAKEST)
    down, across = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1].reshape(2, -1)
    gram = fft.ifft2(weight)[down[:, None] - down, across[:, None] - across]
    kernel = np.linalg.solve(gram, fft.ifft2(weight * wanted)[down, across])
    return kernel.reshape(2 * _REACH + 1, -1)


def speckle_correlation(looks: Array) -> Array:
    """Of intensities, by the offset from the middle of a square."""
    power = sum(np.abs(fft.fft2(look)) ** 2 for look in levelled(looks))
    square = np.abs(around_origin(fft.ifft2(power), _WIDEST_GRAIN)) ** 2
    square /= square.max()
    chance = 8 * square[square > 0.05].sum() / np.count_nonzero(looks)
    return np.where(square > min(chance, 0.5), square, 0)


def around_origin(periodic: Array, reach: int) -> Array:
    """The square around [0, 0], as far as it does not meet itself."""
    reach = min(reach, (min(periodic.shape) - 1) // 2)
    lags = np.arange(-reach, reach + 1)
    square: Array = periodic[lags[:, None], lags]
    return square
