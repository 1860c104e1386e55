"""The noise of a detector that records intensities."""

import numpy as np
import torch

from ...noise.curve import Curve
from ...noise.gaussian import GaussianLikelihood
from ...noise.intensity import IntensityLikelihood
from ...task import Array
from .phasing import Phased

_MANY_PHOTONS = 12


def detector_offset(intensities: Array) -> float:
    """Interference leaves some fringes dark, so a first guess is what those read."""
    darkest = float(np.quantile(intensities, 0.002))
    return float(np.quantile(intensities, 0.05)) if darkest > 0.03 * np.median(intensities) else 0.0


def weighed_intensities(
    found: Phased, intensities: torch.Tensor, noise: Curve | None, refine: bool, published: bool
) -> tuple[GaussianLikelihood, Curve, float]:
    """The likelihood, the noise that it is weighed for, and the σ of its residuals under that.

    With `refine`, the offset that was taken off is corrected.
    """
    amplitudes, image, offset = found.likelihood, found.image, 0.0
    seen = amplitudes.measured

    def predicted() -> torch.Tensor:
        return amplitudes.operator.forward(image).abs().square()

    curve = noise or _noise_of(intensities[seen], predicted()[seen])
    for _ in range(12 * refine):
        likelihood = IntensityLikelihood.of(amplitudes, intensities - offset, curve)
        image = image + likelihood.correction(image, 4.0)[0]
        dim = seen & (predicted() < 0.3)
        offset += 1.5 * float((intensities - offset - predicted())[dim].mean())
        curve = _noise_of(intensities[seen] - offset, predicted()[seen])
    # On many photons, shot noise is as good as Gaussian on amplitudes, with σ = alpha / 2.
    if not curve.variances.any() and not offset and (published or curve.slope < 1 / _MANY_PHOTONS):
        return amplitudes, curve, curve.slope**0.5 / 2
    likelihood = IntensityLikelihood.of(amplitudes, intensities - offset, curve)
    return likelihood, curve.rescaled(offset, 1.0), likelihood.level_under(curve)


def _noise_of(intensities: torch.Tensor, predicted: torch.Tensor) -> Curve:
    """Its shape, from how the residuals grow with the intensity. Its level is found later."""
    order = predicted.argsort()
    signals, variances = (
        np.array([float(part.mean()) for part in each[order].tensor_split(8)])
        for each in (predicted, (intensities - predicted).square() + 1e-12)
    )
    gain, read = np.polyfit(signals, variances, 1, w=1 / variances)
    if read < 0.12 * gain:
        return Curve.photon(0.0, float(variances.sum() / signals.sum()) ** 0.5)
    if gain < 0.3 * read:
        return Curve.photon(float(variances.mean()) ** 0.5)
    return Curve.photon(read**0.5, gain**0.5)
