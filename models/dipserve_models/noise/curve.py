"""How the variance of noise depends on the signal."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from ..task import Array

_TABLE = 512
_SIGNIFICANT = 4.0  # In standard errors.


@dataclass(frozen=True)
class Curve:
    """Linear between its knots, level below the first, and of `slope` above the last."""

    signals: Array
    variances: Array
    slope: float = 0.0
    """The gain of photon noise, alpha², if that is what it is."""

    @classmethod
    def photon(cls, sigma: float, alpha: float = 0.0, offset: float = 0.0) -> Self:
        """sigma² + alpha²·(signal − offset)."""
        return cls(np.array([offset]), np.array([sigma**2]), alpha**2)

    @property
    def is_level(self) -> bool:
        return not self.slope and len(self.signals) == 1

    def rescaled(self, zero: float, unit: float) -> Self:
        """For values that are `zero + unit` times the present ones."""
        return type(self)(zero + unit * self.signals, unit**2 * self.variances, unit * self.slope)

    def louder(self, times: float) -> Self:
        return type(self)(self.signals, times**2 * self.variances, times**2 * self.slope)

    def at(self, signal: Array) -> Array:
        above = self.slope * np.maximum(signal - self.signals[-1], 0)
        variance: Array = np.interp(signal, self.signals, self.variances) + above
        return variance


class Stabiliser:
    """The map of values under which a curve's noise has variance 1, tabulated on a device."""

    def __init__(self, curve: Curve, values: torch.Tensor, least: float) -> None:
        """It covers the range of `values`. `least` is added to every variance."""
        self._low = min(float(values.min()), float(curve.signals[0]))
        self._span = max(float(values.max()) - self._low, 1e-6)
        # The table is densest in the dark, where photon noise changes fastest.
        signals = self._low + self._span * np.linspace(0, 1, _TABLE + 1) ** 2
        sigmas = np.sqrt(curve.at(signals) + least)
        mapped = np.cumsum([0, *(2 * np.diff(signals) / (sigmas[1:] + sigmas[:-1]))])
        self._table = values.new_tensor(np.stack([signals, sigmas, mapped]))

    def __call__(self, signal: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The mapped values, and the noise's standard deviation there."""
        place = ((signal - self._low) / self._span).clamp(0, 1).sqrt()
        nearest, sigma, mapped = self._table[:, (_TABLE * place).round().long()]
        return mapped + (signal - nearest) / sigma, sigma


def fit_curve(signals: Array, variances: Array, errors: Array, doubts: Array, zero: float) -> Curve:
    """The simplest curve that agrees with variances measured at rising `signals`: a level, else
    photon noise, else the measurements themselves.

    `errors` are relative, and a variance may be too high by its `doubts` more.
    """
    if not variances.any():
        return Curve.photon(0.0)
    least = max(0.03 * np.median(variances), 1e-4 * variances.mean())

    def fitted(degree: int) -> tuple[Array, float]:
        """A polynomial's coefficients, and its chi-square."""
        curve, spread = variances, errors + doubts
        for _ in range(5):
            terms = np.polyfit(signals, variances, degree, w=1 / (spread * (curve + least)))
            # However far above the curve a doubtful variance lies, it counts as only so far.
            curve = np.maximum(np.polyval(terms, signals), 0.3 * variances * (doubts > 0.5))
            spread = errors + np.minimum(doubts, 0.8) * (variances > curve)
        return terms, float(np.sum((np.log((variances + least) / (curve + least)) / spread) ** 2))

    (level,), flat_misfit = fitted(0)
    if len(signals) < 2 or np.ptp(signals) < 1e-6 * level**0.5:
        return Curve.photon(level**0.5)
    (slope, start), line_misfit = fitted(1)
    gentle = abs(slope) * np.ptp(signals) < 0.3 * level
    if flat_misfit < 2 * len(signals) + _SIGNIFICANT**2 and (
        gentle or flat_misfit < line_misfit + 10
    ):
        return Curve.photon(level**0.5)
    if slope > 0 and line_misfit < 4 * len(signals) + _SIGNIFICANT**2:
        # A picture cannot tell read noise from an offset. No light is the value 0 if it can be.
        offset = max(-start / slope, min(zero, signals[0]))
        return Curve.photon(max(0.0, start + slope * offset) ** 0.5, slope**0.5, offset)
    # A measurement that is in doubt leans on the others, the nearest most.
    apart = np.subtract.outer(*[np.arange(len(signals))] * 2)
    weights = (0.5 + np.abs(apart)) ** -2.5 / (0.1 + errors + doubts) ** 2
    logs = np.log(np.maximum(variances, least))
    return Curve(signals, np.exp(np.minimum(weights @ logs / weights.sum(1), logs + 0.3)))


def brightness_ranges(signals: Array, least: int, most: int = 14) -> list[Array]:
    """Indices by rising signal, in ranges of at least `least`. Rare bright values get their own."""
    order = np.argsort(signals, kind="stable")
    rising = signals[order]
    spread = np.sqrt((rising - rising[0]) / max(np.ptp(rising), 1e-30))
    marks = np.searchsorted(np.linspace(0, 1, len(order)) + spread, np.linspace(0, 2, most + 1))
    cuts = [0]
    for mark in marks:
        if cuts[-1] + least <= mark <= len(order) - least:
            cuts.append(int(mark))
    return np.split(order, cuts[1:])
