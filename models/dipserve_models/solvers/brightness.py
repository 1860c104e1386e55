"""From a despeckled logarithm back to power."""

import torch

from ..geometry import local_mean
from ..noise.speckle import PictureLikelihood

_IMPROBABLE_MISFIT = 4.0
_CHANCE = 3.0  # Standard deviations.
_TONE_SPACING = 2.0  # In nepers: far wider than what is left of the speckle.


def softly_positive(power: torch.Tensor, doubt: torch.Tensor | float) -> torch.Tensor:
    """An estimate near or below zero, give or take `doubt`, stands for a small positive power."""
    root = (power.square() + 4 * doubt**2).sqrt() + power.abs()
    return torch.where(power > 0, root / 2, 2 * doubt**2 / root.clamp_min(1e-30))


def restore_brightness(
    total: torch.Tensor, likelihood: PictureLikelihood, measured: torch.Tensor
) -> torch.Tensor:
    """Gives back the power that smoothing its logarithm took. `total` includes the floor, as
    does the `measured` multilook intensity."""
    weight, shown = likelihood.weight, likelihood.blurred(total)
    error = (measured - shown) * (weight > 0)

    # Strong scatterers: what speckle cannot explain belongs to the scene.
    surprise = likelihood.looks * weight * (error / shown).square()
    improbable = (_IMPROBABLE_MISFIT + 6 / likelihood.looks) * likelihood.grain**0.5
    added = (1 - improbable / local_mean(surprise, 5)).clamp_min(0) * error.clamp_min(0)
    total, shown, error = total + added, (shown + added) * (weight > 0), error - added

    # Each range of brightness gets its missing power back. Regions would get halos.
    tone = (total / total.median()).log() / _TONE_SPACING
    factor = torch.ones_like(total)
    for knot in range(int(tone.min().floor()), int(tone.max().ceil()) + 1):
        member = (1 - (tone - knot).abs()).clamp_min(0)
        expected = (member * shown).sum().clamp_min(1e-30)
        chance = (likelihood.grain / likelihood.looks) ** 0.5 * (member * shown).norm() / expected
        missing = (member * error).sum() / expected
        real = 1 - (_CHANCE * chance / missing.abs().clamp_min(1e-9)).square()
        factor += member * missing * real.clamp_min(0)
    restored: torch.Tensor = total * factor.clamp(0.5, 3)
    return restored
