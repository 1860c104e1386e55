"""Per-pixel error bars under speckle, on amplitudes.

Each is a product of powers of what the run shows, fitted to the true errors on the tuning images.
"""

import torch

from ..fitted.speckle import MatrixErrors, PictureErrors
from ..geometry import local_mean
from ..noise.speckle_matrix import Evidence

_WORST = 1.2  # An error over that of the data itself.


def picture_error_bar(
    total: torch.Tensor,
    level: torch.Tensor,
    grain: float,
    kept: torch.Tensor,
    variance: torch.Tensor,
    residual: torch.Tensor,
) -> torch.Tensor:
    """The relative error of the power `total`, under speckle of `level` at coarse scales.

    `kept` is the share of the data that the filters let through, and `variance` that of their
    estimates of log power. `residual` is in units of the speckle.
    """
    fit, image = PictureErrors, total.log()
    variance = local_mean(variance / level.square(), 3) + 1e-4
    detail = local_mean(((image - local_mean(image, 3)) / level).square(), 3) + 1e-3
    relative: torch.Tensor = (
        fit.scale
        * (kept + 1e-3) ** fit.kept
        * (local_mean(kept, 31) + 1e-3) ** fit.kept_around
        * variance**fit.variance
        * variance.log().mean().exp() ** fit.variance_overall
        * detail.log().mean().exp() ** fit.detail_overall
        * grain**fit.grain
        * local_mean(residual.clamp(-4, 4).square(), 21).clamp(0.5, 3) ** fit.residual
        * (local_mean(total, 3) / total).clamp(1, 10) ** fit.shadow
    )
    return level * relative.clamp_max(_WORST)


def matrix_error_bar(
    power: torch.Tensor, evidence: Evidence, noise: float, variance: torch.Tensor
) -> torch.Tensor:
    """The evidence varies by `noise` times its mean. `variance` is among the steps' images."""
    fit, image = MatrixErrors, power.sqrt()
    doubt = noise * (power + evidence.floor) + 1e-20
    single = doubt / (2 * (power + 0.1 * doubt).sqrt())  # The error of one pixel's evidence.
    detail = ((image - local_mean(image, 3)) / single).square()
    residual = ((evidence.observed - power - evidence.floor) / doubt).clamp(-4, 4)
    left = 9 * local_mean(residual, 3).square()
    relative: torch.Tensor = (
        fit.scale
        * (local_mean(detail, 3) + 1e-3) ** fit.detail
        * (detail.mean() + 1e-3) ** fit.detail_overall
        * (local_mean(variance / single.square(), 3) + 1e-4) ** fit.variance
        * (power / doubt + 0.03).clamp_max(10) ** fit.clarity
        * noise**fit.noise
        * local_mean(left, 9).clamp_min(0.2) ** fit.left_here
        * local_mean(left, 25).clamp_min(0.3) ** fit.left_around
        * left.mean().clamp_min(0.5) ** fit.left_overall
    )
    return single * relative.clamp_max(_WORST)


def smoothed_error_bar(
    image: torch.Tensor, other: torch.Tensor, doubt: torch.Tensor
) -> torch.Tensor:
    """Of a plain local mean of the evidence, whose power is off by `doubt` on a flat scene. How
    it differs from a mean over an `other` window shows what it has blurred."""
    blurred = local_mean((image - other).square(), 5)
    return (blurred + doubt.square() / (4 * local_mean(image.square(), 5) + doubt + 1e-30)).sqrt()
