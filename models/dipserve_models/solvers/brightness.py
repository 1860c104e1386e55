"""Gives a despeckled scene back the power that smoothing its logarithm took."""

import torch

from ..geometry import local_mean
from ..noise.speckle import Evidence, SpeckleLikelihood

_IMPROBABLE_MISFIT = 4.0
_TONE_SPACING = 2.0  # In nepers: far wider than what is left of the speckle.
_POINT_TARGET = 100.0  # Power over that of the surroundings.


def restore_brightness(
    power: torch.Tensor, evidence: Evidence, likelihood: SpeckleLikelihood, measured: torch.Tensor
) -> torch.Tensor:
    """`measured` is the multilook intensity."""
    total, weight = power + evidence.floor, torch.as_tensor(likelihood.weight, device=power.device)
    error = (evidence.observed - total) * (weight > 0)

    # Strong scatterers: what speckle cannot explain belongs to the scene.
    misfit = local_mean(likelihood.looks * weight * (error / total).square(), 5)
    added = (1 - _IMPROBABLE_MISFIT / misfit).clamp_min(0) * error.clamp_min(0)
    power, total, error = power + added, total + added, error - added

    # Each range of brightness gets its missing power back. Regions would get halos.
    tone = (total / total.median()).log() / _TONE_SPACING
    factor = torch.ones_like(power)
    for knot in range(int(tone.min().floor()), int(tone.max().ceil()) + 1):
        member = (1 - (tone - knot).abs()).clamp_min(0)
        factor += member * (member * error).sum() / (member * total).sum().clamp_min(1e-30)
    power = power * factor.clamp(0.5, 3)

    # A point target has no speckle, so what was measured there is right.
    surroundings = local_mean(power.log(), 15).exp()
    target = measured > _POINT_TARGET * surroundings
    rest = ~target & (weight > 0)
    overall = ((measured - likelihood.noise_power) * rest).sum() / (power * rest).sum()
    return torch.where(target, measured, power * overall.nan_to_num(1).clamp(0.8, 1.25))
