"""The conventional reconstruction under Gaussian noise, and what it shows of the data."""

import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F

from ..fitted.chain import Sparse
from ..geometry import local_mean
from ..heartbeat import beat
from ..noise.gaussian import GaussianLikelihood
from ..noise.residual import Nudged
from ..noise.uneven import weighed
from ..priors.cosine import SHIFTS, cosine_denoise
from ..problem import GaussianProblem
from ..randomness import Dice
from ..task.schema import Noise
from ..trust.data_check import check_fit
from ..trust.error_bars import error_signs
from .base import Start
from .settled_noise import settle_noise

_LARGEST_GAIN = 1e3
_COARSE_STEPS, _ESTIMATING_STEPS, _FINAL_STEPS = 36, 20, 8 + SHIFTS
_REMEASURING_STEPS = 20


@dataclass(frozen=True, kw_only=True)
class SparseFit(Start):
    likelihood: GaussianLikelihood
    """Weighed by its noise."""
    sigma: float
    """As stated, or else as estimated."""
    contrast: float
    """About the range of an ordinary picture: four standard deviations of the image."""
    coverage: float
    """The share of the image's directions that are well measured."""
    absorbed: float
    """The share of the noise that the fit takes for signal."""
    unforeseen: float
    """The power, beyond the noise's, by which it would miss a measurement that it had not seen."""
    threshold: float
    floor: float | None

    def misfit(self, power: torch.Tensor) -> torch.Tensor | None:
        return power / self.sigma**2 if self.sigma else None

    def misfit_of(self, image: torch.Tensor) -> torch.Tensor | None:
        return self.misfit(self.likelihood.power(self.likelihood.residual(image)))

    def error_signs(self, image: torch.Tensor) -> torch.Tensor:
        """Of an estimate. It is moved a little, or it would be just what the data leaves open."""
        dice, axes = Dice(image.device, seed=1), tuple(range(1, image.ndim))
        scene = F.pad(image, (2, 0) * len(axes), "replicate")[:, *map(slice, image.shape[1:])]
        likelihood = self.likelihood
        again = likelihood.shifted(
            self.sigma * likelihood.draw(dice) - likelihood.residual(scene), scene
        )
        chain = _Chain(replace(again, saturated=None), local_mean(scene, 7), self.floor)
        total = torch.zeros_like(image)
        for step in range(_REMEASURING_STEPS):
            chain.advance(self.threshold * max(1, 3 - step / 4), self.sigma, step)
            total += chain.image * (step >= _REMEASURING_STEPS - 8)
        miss = (total / 8 - scene).roll([-2] * len(axes), axes)
        operator, residual = likelihood.linearised(image)
        back, noise = operator.invert(residual, 1.0), image.new_tensor(self.sigma**2)
        return error_signs(image, self.image, miss, back, noise, self.unforeseen)


class _Chain:
    """Alternates a step towards the data with cosine shrinkage."""

    def __init__(
        self, likelihood: GaussianLikelihood, image: torch.Tensor, floor: float | None
    ) -> None:
        self.likelihood, self._floor = likelihood, floor
        self.image = self.previous = image

    def advance(self, threshold: float, sigma: float, step: int) -> None:
        beat()
        ahead = torch.lerp(self.previous, self.image, 1 + Sparse.momentum)
        gain = max(1.0, data_gain(threshold, sigma))
        pulled = ahead + self.likelihood.correction(ahead, gain)[0]
        self.previous = self.image
        self.image = above(cosine_denoise(pulled, threshold, step), self._floor)


def sparse_fit(problem: GaussianProblem, stated: Noise) -> SparseFit:
    rough, dice = problem.rough, Dice(problem.rough.device, seed=0)
    likelihood, norm = problem.likelihood.normalised(rough)
    coverage = _coverage(likelihood, rough, dice)
    spread = coverage**0.5
    chain = _Chain(likelihood, rough, problem.floor)
    for step in range(_COARSE_STEPS):
        threshold = _contrast(chain.image) * Sparse.cooling ** (step / (_COARSE_STEPS - 1))
        chain.advance(threshold, threshold, step)
    contrast = _contrast(chain.image)
    least = Sparse.least_threshold * contrast * (1.05 - coverage)

    # A twin sees slightly different data; how far it follows shows how much noise the fit absorbs.
    nudge = 1e-3 * contrast * likelihood.draw(dice)
    twin = _Chain(likelihood.shifted(nudge, chain.image), chain.image, problem.floor)
    twin.previous, estimate = chain.previous, threshold
    for step in range(_ESTIMATING_STEPS):
        wanted = math.hypot(Sparse.estimating_threshold * spread * estimate, least)
        threshold = max(wanted, 0.8 * threshold)
        chain.advance(threshold, estimate, step)
        twin.advance(threshold, estimate, step)
        if step % 4 == 3:
            residual = likelihood.residual(chain.image)
            nudged = Nudged(
                likelihood, residual, nudge, twin.likelihood.residual(twin.image) - residual
            )
            estimate = nudged.noise_level()

    noise = settle_noise(problem, stated, nudged, norm)
    chain.likelihood, sigma = weighed(likelihood, noise.model, chain.image)
    check_fit(problem, nudged, sigma if noise.is_known else None)
    if chain.likelihood is not likelihood:
        coverage = _coverage(chain.likelihood, rough, dice)
    threshold = math.hypot(Sparse.threshold * coverage**0.5 * sigma, least)
    total = torch.zeros_like(rough)
    for step in range(_FINAL_STEPS):
        chain.advance(threshold, sigma, step)
        total += chain.image * (step >= _FINAL_STEPS - SHIFTS)
    image = total / SHIFTS
    correction, power = chain.likelihood.correction(image, max(1.0, data_gain(threshold, sigma)))
    return SparseFit(
        image=problem.with_all_its_light(image + excess(power, sigma) * correction),
        notes=noise.notes,
        warnings=noise.warnings,
        likelihood=chain.likelihood,
        sigma=sigma,
        contrast=contrast,
        coverage=coverage,
        absorbed=nudged.absorbed(),
        unforeseen=max(nudged.held_out_power() - sigma**2, 0.05 * sigma**2),
        threshold=threshold,
        floor=problem.floor,
    )


def above(image: torch.Tensor, floor: float | None) -> torch.Tensor:
    return image if floor is None else image.clamp_min(floor)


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
    mapped = likelihood.step(operator, operator.forward(probe), 1.0)
    kept = (probe * mapped).mean() ** 2 / (mapped.square().mean() * probe.square().mean() + 1e-30)
    return min(1.0, max(1e-3, float(kept)))
