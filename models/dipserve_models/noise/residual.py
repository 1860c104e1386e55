"""Finds the noise in what a fit leaves of its data."""

import functools
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from ..task import Array
from .curve import Curve, brightness_ranges, fit_curve
from .gaussian import GaussianLikelihood

_RUN = 256


@dataclass(frozen=True)
class Nudged:
    """A fit's `residual`; and what is `left` in it of a small `nudge` to the data, once the fit has
    followed that."""

    likelihood: GaussianLikelihood
    residual: torch.Tensor
    nudge: torch.Tensor
    left: torch.Tensor

    def absorbed(self) -> float:
        """The share of the noise that the fit takes for signal."""
        kept = (self.nudge.conj() * self.left).real.sum() / self.nudge.abs().square().sum()
        return 1 - float(kept.clamp(0, 1))

    def held_out_power(self) -> float:
        """What a measurement's residual would be, had the fit not seen it: generalised
        cross-validation."""
        return float(self.likelihood.power(self.residual)) / max(1 - self.absorbed(), 1e-3) ** 2

    def noise_level(self) -> float:
        """Residual power over the share of the nudge that is left, relative to the nudge's power.

        Detail that the fit misses passes for noise, so runs of measurements count the more, the
        less the fit bends to them: flat blocks, plain rows, the edge of k-space.
        """
        powers, weight, lefts = self._runs(_RUN)
        ratio = (weight * powers).sum() / (weight * lefts).sum().clamp_min(1e-30)
        return float((ratio * self.likelihood.power(self.nudge)).sqrt())

    def photon_curve(self) -> Curve | None:
        """If the noise of the data's rows grows with their mean, as that of counts."""
        data, measured = self.likelihood.data, self.likelihood.measured
        powers, weight, lefts = (each.cpu().numpy() for each in self._runs(data.shape[-1]))
        signals = (data.sum(-1) / measured.sum(-1).clamp_min(1)).flatten().cpu().numpy()
        rows, scale = [], float(self.likelihood.power(self.nudge))
        for each in brightness_ranges(signals, least=3, most=8):
            trust = weight[each] / max(weight[each].sum(), 1e-30)
            variance = scale * (trust @ powers[each]) / max(trust @ lefts[each], 1e-30)
            error = np.sqrt(6 * (trust @ trust) / data.shape[-1] + 0.08**2)
            rows.append((trust @ signals[each], variance, error, 0.2 * (1 - weight[each].max())))
        levels, variances, errors, doubts = np.array(rows, np.float64).T
        if not fit_curve(levels, variances, errors, doubts, 0.0).slope or levels.min() <= 0:
            return None
        # The fit absorbs more of louder noise than its twin shows, which flattens that slope.
        # So the gain comes from the rows that it follows least.
        return Curve.photon(
            0.0, float(scale * (weight @ powers) / (weight @ (lefts * signals))) ** 0.5
        )

    def most_noise(self) -> float:
        """The power of the data where it is weak, as at the edge of k-space."""
        data, measured = self.likelihood.data, self.likelihood.measured
        powers, counts = (_sums(each, each, _RUN // 2) for each in (data, measured * 1.0))
        means = (powers / counts)[counts >= min(8, float(counts.max()))] / (1 + data.is_complex())
        return float(means.quantile(0.2))

    def measurements(self) -> Array:
        return self.likelihood.data[self.likelihood.measured].cpu().numpy()

    def _runs(self, length: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Each run's residual power, its weight, and the power that is left of its nudge."""

        sums = functools.partial(_sums, length=length)
        powers, sizes = sums(self.residual, self.residual), sums(self.nudge, self.nudge)
        freedom = (sums(self.nudge, self.left) / sizes.clamp_min(1e-30)).clamp(1e-3, 1)
        # Saturated or blanked runs have no noise, and say nothing about the rest.
        freedom = torch.where(powers > 1e-3 * powers.mean(), freedom, 1e-3)
        return powers, (freedom / freedom.max()) ** 6, sums(self.left, self.left)


def _sums(first: torch.Tensor, second: torch.Tensor, length: int) -> torch.Tensor:
    """The inner product of each run."""
    products = (first.conj() * second).real.flatten()
    return F.pad(products, (0, -len(products) % length)).view(-1, length).sum(1)
