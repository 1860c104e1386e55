"""Noise that neighbouring pixels and channels share."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import fft, optimize

from ..task import Array

WIDTHS = (0.0, 0.7, 1.2, 2.2, 4.5)
"""Of Gaussian autocorrelations along one axis, in pixels. Noise is a sum of their products."""


@dataclass(frozen=True)
class Correlation:
    """Stationary noise, whose variance is 1 in the mean over channels."""

    mixing: Array
    """An orthogonal matrix, whose rows are the components of the channels that are independent."""
    shares: Array
    """(components, *[len(WIDTHS)] * axes): the variance of each product of autocorrelations."""

    @property
    def is_white(self) -> bool:
        """From pixel to pixel."""
        return not self.shares.reshape(len(self.shares), -1)[:, 1:].any()

    @property
    def variances(self) -> Array:
        """Of the components."""
        sums: Array = self.shares.reshape(len(self.shares), -1).sum(1)
        return sums

    def wave_variances(self, block: tuple[int, ...], binning: int = 1) -> Array:
        """(components, *block): of a block's cosine coefficients, in the image binned by means."""
        return self._along_axes([_wave_variances(side, binning) for side in block])

    def spectrum(self, sides: tuple[int, ...]) -> Array:
        """(components, *sides): the power at each frequency, uncentred."""
        lags = (np.fft.fftfreq(side, 1 / side) for side in sides)
        return self._along_axes([fft.fft(_autocorrelations(each)).real.clip(0) for each in lags])

    def length(self) -> float:
        """The lag, in pixels, of a Gaussian autocorrelation with the same sum over lags."""
        sums = _autocorrelations(np.arange(-20, 21)).sum(1, keepdims=True)
        area = self._along_axes([sums] * (self.shares.ndim - 1)).mean()
        return float(np.sqrt(max(0.0, area ** (2 / (self.shares.ndim - 1)) - 1) / (2 * np.pi)))

    def _along_axes(self, tables: list[Array]) -> Array:
        return functools.reduce(
            lambda sums, table: np.tensordot(sums, table, (1, 0)), tables, self.shares
        )


def white_shares(variances: Array, axes: int) -> Array:
    shares = np.zeros((len(variances), *[len(WIDTHS)] * axes))
    shares.reshape(len(variances), -1)[:, 0] = variances
    return shares


def fit_shares(variances: Array, errors: Array) -> Array:
    """One component's shares, from the variances of a block's waves and their standard errors."""
    basis = functools.reduce(np.kron, (_wave_variances(side, 1) for side in variances.shape))
    weights = 1 / errors.ravel()
    shares: Array = optimize.nnls((basis * weights).T, variances.ravel() * weights, maxiter=5000)[0]
    return shares.reshape([len(WIDTHS)] * variances.ndim)


def _autocorrelations(lags: Array) -> Array:
    widths = np.reshape(WIDTHS, (-1, *[1] * lags.ndim))
    curves: Array = np.exp(-0.5 * (lags / np.maximum(widths, 1e-3)) ** 2)
    return curves


@functools.cache
def _wave_variances(side: int, binning: int) -> Array:
    waves = fft.dct(np.eye(side), norm="ortho", axis=0).repeat(binning, 1) / binning
    places = np.arange(side * binning)
    covariances = _autocorrelations(places[:, None] - places)
    variances: Array = np.einsum("kp,wpq,kq->wk", waves, covariances, waves, optimize=True)
    return variances
