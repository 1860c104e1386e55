"""ASGLD by the published recipe (Wang, Li and Ji, CVPR 2022)."""

import torch

from ..priors.networks.adam import AdamFit
from ..priors.networks.skip_unet import INPUT_CHANNELS, SMALLEST_SIDE, skip_unet
from ..problem import GaussianProblem
from ..randomness import Dice
from ..stages import stage
from ..state import State
from ..task.methods import Asgld
from .base import Draw
from .chain import Chain
from .injection import injected_noise
from .sparse_fit import SparseFit

_JITTER = 0.03


class PaperAsgldSolver(Chain):
    def __init__(
        self, problem: GaussianProblem, fit: SparseFit, method: Asgld, seed: int, rate: float
    ) -> None:
        super().__init__(problem, fit, method, seed)
        self._rate = rate
        self._adam: AdamFit | None = None
        # The paper's images lie in [0, 1]. Ours get the baseline's range, from 0 unless signed.
        low, high = float(fit.image.min()), float(fit.image.max())
        room = 0.1 * (high - low)
        self._low = 0.0 if low > -0.25 * high else low - room
        self._span = high + room - self._low

    def step(self, state: State) -> Draw:
        channels, height, width = self.fit.image.shape
        dice = self.dice(state)
        if self._adam is None:
            start = Dice(dice.device, self.seed)
            sides = (max(side, SMALLEST_SIDE) for side in (height, width))
            self._input = 0.1 * start.uniform(1, INPUT_CHANNELS, *sides)
            network = skip_unet(channels)
            self._adam = AdamFit(network, self._rate, state.tensors, start, fresh=state.step == 0)
        with stage("networks"), torch.enable_grad():
            drawn = self._adam.module(self._input + _JITTER * dice.normal(*self._input.shape))
            image = self._low + self._span * drawn[0, :, :height, :width]
            power = self.likelihood.power(self.likelihood.residual(image))
            self._adam.descend(power)
        misfit = self.fit.misfit(power.detach())
        noise = self._rate * injected_noise(self.injection, misfit, 1.0, ceiling=4, steepness=40)
        for parameter in self._adam.module.parameters():
            if parameter.ndim == 4:
                parameter.data += noise * dice.normal(*parameter.shape)
        self.add_sample(state, image.detach())
        return Draw(image.detach(), misfit, noise)
