"""Noise on measurements: how it depends on the signal, and what neighbours share of it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..task import Array
from ..task.schema import Noise
from .correlation import Correlation
from .curve import Curve


@dataclass(frozen=True)
class NoiseModel:
    curves: list[Curve]
    """One for each channel, or one for the channels' mean brightness."""
    correlation: Correlation | None = None
    estimated: bool = True

    @property
    def is_plain(self) -> bool:
        """White, and of one level everywhere."""
        if not all(each.is_level for each in self.curves):
            return False
        levels = np.array([each.variances[0] for each in self.curves])
        if self.correlation:
            levels = np.outer(levels, self.correlation.variances)
        return bool(levels.max() <= 1.3 * levels.min()) and self.is_white

    @property
    def is_white(self) -> bool:
        return self.correlation is None or self.correlation.is_white

    @property
    def is_photon(self) -> bool:
        return all(each.slope for each in self.curves)

    def variance(self, signal: Array) -> Array:
        """Of each measurement. Channels, if it has any, lie on the first axis."""
        if len(self.curves) > 1:
            return np.stack(
                [curve.at(each) for curve, each in zip(self.curves, signal, strict=True)]
            )
        variance = self.curves[0].at(signal.mean(0) if self.correlation else signal)
        return np.broadcast_to(variance, signal.shape)

    def rescaled(self, zero: float, unit: float) -> Self:
        """For values that are `zero + unit` times the present ones."""
        return replace(self, curves=[each.rescaled(zero, unit) for each in self.curves])

    def notes(self, signals: Array) -> dict[str, Any]:
        """For the report. A curve that is no photon noise is given by its mean over `signals`."""
        photon = self.is_photon
        variances = [
            each.variances[0] if photon else each.at(signals).mean() for each in self.curves
        ]
        sigma = float(np.sqrt(np.mean(variances)))
        alpha = float(np.sqrt(np.mean([each.slope for each in self.curves]))) if photon else 0.0
        noise = {
            "sigma": sigma,
            "alpha": alpha,
            "offset": float(np.mean([each.signals[0] for each in self.curves])) if photon else 0.0,
            "correlation_length": self.correlation.length() if self.correlation else 0.0,
        }
        level = {"sigma": sigma or None, "alpha": alpha} if photon else {"sigma": sigma}
        return {**level, "sigma_estimated": self.estimated, "noise": noise}


def stated_curve(noise: Noise) -> Curve | None:
    """In the data's units, or None if the task leaves the level to the data."""
    if noise.sigma is None and noise.alpha is None:
        return None
    return Curve.photon(noise.sigma or 0.0, noise.alpha or 0.0, noise.offset or 0.0)
