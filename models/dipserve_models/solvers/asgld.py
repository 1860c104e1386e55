"""Fast ASGLD, whose network learns from the chain's samples; without the network, `nonlocal`."""

import math

import torch

from ..fitted.chain import Levels
from ..priors.denoiser import Denoiser
from ..problem import GaussianProblem
from ..randomness import Dice
from ..stages import stage
from ..state import State
from ..task.methods import Asgld, NonLocal
from ..task.presets import ASGLD_DESIGNS
from .base import Draw
from .chain import Chain
from .injection import injected_noise
from .sparse_fit import SparseFit, above, data_gain, excess

_NOISE_CEILING = 0.1


class AsgldSolver(Chain):
    def __init__(
        self, problem: GaussianProblem, fit: SparseFit, method: Asgld | NonLocal, seed: int
    ) -> None:
        super().__init__(problem, fit, method, seed)
        self._networks = int(isinstance(method, Asgld))
        self._design = ASGLD_DESIGNS[method.preset]
        # Each sample is already an average, over as many patches as cover a pixel.
        self.widening = 12.5 * self._design.group**0.5 / self._design.stride
        self._network: Denoiser | None = None
        # The more of the image is measured, the more noise reaches it and the less is guessed.
        # Loud noise on few measurements wants a weak pull and a gentle denoiser.
        loudness = min(1.0, fit.sigma / (Levels.loud_noise * fit.contrast)) ** 2
        least, rise, delay = Levels.prior_weight
        self._prior_weight = least + rise * fit.coverage ** (1 + delay * loudness)
        if problem.blurred:  # Noise comes in through more directions than are well measured.
            most, steepness = Levels.blurred_weight
            self._prior_weight = max(self._prior_weight, min(most, steepness * fit.coverage))
        noise = fit.sigma * min(
            (1 - Levels.gentleness * loudness) * self._prior_weight**0.5, Levels.most_noise
        )
        unseen = fit.contrast * (1.05 - fit.coverage)
        self._first_level = math.hypot(noise, Levels.first_guesswork * unseen)
        self._last_level = math.hypot(noise, Levels.last_guesswork * unseen)
        # A good estimate rightly absorbs part of the noise, though less than the classical one.
        self.misfit_target: float = 1 - (0.9 - 0.35 * loudness) * fit.absorbed

    def init(self) -> dict[str, torch.Tensor]:
        image = self.fit.image
        pulled = image + self._correction(image, self._first_level)[0]
        network = Denoiser.initial_tensors(
            self._design, self._networks, image, Dice(image.device, self.seed)
        )
        own = {"input": pulled, "pulled": pulled.clone(), "guide": image.clone()}
        return super().init() | network | own

    def step(self, state: State) -> Draw:
        tensors, step, dice = state.tensors, state.step, self.dice(state)
        network = self._network = self._network or Denoiser(self._design, self.steps, tensors)
        cooled = min(1.0, step / (Levels.cooling * self.steps))
        level = self._first_level * (self._last_level / self._first_level) ** cooled

        # The teacher keeps half of the residual, or the network would learn that texture is noise.
        rate = network.learn(tensors["guide"].lerp(tensors["pulled"], 0.5), level, step, dice)
        image = network.denoise(tensors["input"], tensors["guide"], level, step, dice)[0]
        image = above(image, self.fit.floor)
        correction, power = self._correction(image, level)
        misfit = self.fit.misfit(power)
        noise = rate * injected_noise(
            self.injection, misfit, self.misfit_target, _NOISE_CEILING, steepness=20
        )
        if self._networks:
            tensors["weights"] += noise * dice.normal(*tensors["weights"].shape)

        pulled = image + correction
        noisy = min(1.0, self.fit.sigma / level)
        momentum = Levels.clean_momentum + noisy * (Levels.noisy_momentum - Levels.clean_momentum)
        tensors["input"] = torch.lerp(tensors["pulled"], pulled, 1 + momentum)
        tensors["pulled"] = pulled
        sample = image + excess(power, self.fit.sigma) * correction
        tensors["guide"].lerp_(sample, Levels.guide_rate)
        self.add_sample(state, sample)
        return Draw(sample, misfit, noise)

    def _correction(self, image: torch.Tensor, level: float) -> tuple[torch.Tensor, torch.Tensor]:
        gain = data_gain(level / self._prior_weight**0.5, self.fit.sigma)
        with stage("data"):
            return self.likelihood.correction(image, gain)
