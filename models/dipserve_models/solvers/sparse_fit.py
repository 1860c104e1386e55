"""The conventional reconstruction under Gaussian noise, and the noise level that it implies."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from ..heartbeat import beat
from ..noise.gaussian import GaussianLikelihood
from ..priors.cosine import SHIFTS, cosine_denoise
from ..problem import GaussianProblem
from ..randomness import Dice
from ..task.schema import Noise
from .base import Start

_LARGEST_GAIN = 1e3
_COARSE_STEPS, _ESTIMATING_STEPS, _FINAL_STEPS = 36, 20, 8 + SHIFTS
_MOMENTUM = 0.7
_LEAST_THRESHOLD = 0.02
_RUN = 256
_CONTRADICTION = 3.5


@dataclass(frozen=True, kw_only=True)
class SparseFit(Start):
    likelihood: GaussianLikelihood
    sigma: float
    """As stated, or else as estimated."""
    contrast: float
    """About the range of an ordinary picture: four standard deviations of the image."""
    coverage: float
    """The share of the image's directions that are well measured."""
    absorbed: float
    """The share of the noise that the fit takes for signal."""

    def misfit(self, power: torch.Tensor) -> torch.Tensor | None:
        return power / self.sigma**2 if self.sigma else None

    def misfit_of(self, image: torch.Tensor) -> torch.Tensor | None:
        return self.misfit(self.likelihood.power(self.likelihood.residual(image)))


class _Chain:
    """Alternates a step towards the data with cosine shrinkage."""

    def __init__(self, likelihood: GaussianLikelihood, image: torch.Tensor) -> None:
        self.likelihood = likelihood
        self.image = self.previous = image

    def advance(self, threshold: float, sigma: float, step: int) -> None:
        beat()
        ahead = torch.lerp(self.previous, self.image, 1 + _MOMENTUM)
        gain = max(1.0, data_gain(threshold, sigma))
        pulled = ahead + self.likelihood.correction(ahead, gain)[0]
        self.previous, self.image = self.image, cosine_denoise(pulled, threshold, step)


def sparse_fit(problem: GaussianProblem, noise: Noise) -> SparseFit:
    rough, name, unit = problem.rough, problem.noise_name, problem.noise_unit
    stated = getattr(noise, name)
    dice = Dice(rough.device, seed=0)
    likelihood, norm = problem.likelihood.normalised(rough)
    unit *= norm
    coverage = _coverage(likelihood, rough, dice)
    spread = coverage**0.5
    chain = _Chain(likelihood, rough)
    for step in range(_COARSE_STEPS):
        threshold = _contrast(chain.image) * 0.08 ** (step / (_COARSE_STEPS - 1))
        chain.advance(threshold, threshold, step)
    contrast = _contrast(chain.image)
    least = _LEAST_THRESHOLD * contrast * (1.05 - coverage)

    # A twin sees slightly different data; how far it follows shows how much noise the fit absorbs.
    probe = likelihood.measured * dice.normal(*likelihood.data.shape, dtype=likelihood.data.dtype)
    nudge = 1e-3 * contrast * probe
    twin = _Chain(likelihood.shifted(nudge), chain.image)
    twin.previous, estimate = chain.previous, threshold
    for step in range(_ESTIMATING_STEPS):
        wanted = math.hypot(1.1 * spread * estimate, least)
        threshold = max(wanted, 0.8 * threshold)
        chain.advance(threshold, estimate, step)
        twin.advance(threshold, estimate, step)
        if step % 4 == 3:
            residual = likelihood.residual(chain.image)
            left = twin.likelihood.residual(twin.image) - residual
            estimate = _noise_level(residual, nudge, left) * float(likelihood.power(nudge).sqrt())
    kept = (nudge.conj() * left).real.sum() / nudge.abs().square().sum()
    absorbed = 1 - float(kept.clamp(0, 1))

    sigma = estimate if stated is None else min(stated / unit, 1e3)
    threshold = math.hypot(2 * spread * sigma, least)
    total = torch.zeros_like(rough)
    for step in range(_FINAL_STEPS):
        chain.advance(threshold, sigma, step)
        total += chain.image * (step >= _FINAL_STEPS - SHIFTS)
    image = total / SHIFTS
    correction, power = likelihood.correction(image, max(1.0, data_gain(threshold, sigma)))
    image += excess(power, sigma) * correction
    found, warnings = estimate * unit, []
    if stated and not 1 / _CONTRADICTION < found / stated < _CONTRADICTION:
        effect = "too smooth" if stated > found else "noisy, unless that is fine detail"
        warnings.append(
            f"The data contradicts {name} = {stated:.3g}: it suggests about {found:.3g}. "
            f"The image may be {effect}. Leave {name} out to have it estimated."
        )
    level = {name: found if stated is None else stated, "sigma_estimated": stated is None}
    return SparseFit(
        image=image,
        notes={"sigma": None, **level},
        warnings=warnings,
        likelihood=likelihood,
        sigma=sigma,
        contrast=contrast,
        coverage=coverage,
        absorbed=absorbed,
    )


def data_gain(level: float, sigma: float) -> float:
    """The pull of the data that balances a denoiser of strength `level`."""
    return min(_LARGEST_GAIN, (level / max(sigma, 1e-12)) ** 2)


def excess(power: torch.Tensor, sigma: float) -> torch.Tensor:
    """The share of a residual that noise does not explain, and that belongs in the image."""
    return (1 - sigma / power.sqrt().clamp_min(1e-30)).clamp_min(0)


def _contrast(image: torch.Tensor) -> float:
    spread = image.flatten(1).var(1).mean().sqrt()
    return max(4 * float(spread), 1e-3)


def _coverage(likelihood: GaussianLikelihood, rough: torch.Tensor, dice: Dice) -> float:
    operator, _ = likelihood.linearised(rough)
    probe = dice.normal(*rough.shape)
    mapped = operator.invert(operator.forward(probe), 1.0)
    kept = (probe * mapped).mean() ** 2 / (mapped.square().mean() * probe.square().mean() + 1e-30)
    return min(1.0, max(1e-3, float(kept)))


def _noise_level(residual: torch.Tensor, nudge: torch.Tensor, left: torch.Tensor) -> float:
    """Residual power over the share of the nudge that is `left` in the residual, relative to the
    nudge's power.

    Detail that the fit misses passes for noise, so runs of measurements count the more, the less
    the fit bends to them: flat blocks, plain rows, the edge of k-space.
    """

    def sums(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        products = (first.conj() * second).real.flatten()
        return F.pad(products, (0, -len(products) % _RUN)).view(-1, _RUN).sum(1)

    powers, sizes = sums(residual, residual), sums(nudge, nudge)
    freedom = (sums(nudge, left) / sizes.clamp_min(1e-30)).clamp(1e-3, 1)
    # Saturated or blanked runs have no noise, and say nothing about the rest.
    freedom = torch.where(powers > 1e-3 * powers.mean(), freedom, 1e-3)
    weight = (freedom / freedom.max()) ** 6
    ratio = (weight * powers).sum() / (weight * sums(left, left)).sum().clamp_min(1e-30)
    return float(ratio.sqrt())
