"""What every ASGLD chain shares: its samples are averaged after burn-in."""

import torch

from ..instruments.problem import GaussianProblem
from ..randomness import Dice
from ..state import State
from ..task.methods import Asgld
from .averaging import add_sample, start_average
from .base import Estimate, Solver
from .error_bars import sampled_error_bar


class Chain(Solver):
    widening = 1.0
    """The true error over the spread of the samples."""

    def __init__(self, problem: GaussianProblem, method: Asgld, seed: int) -> None:
        assert method.steps is not None and method.burn_in is not None
        self.likelihood, self.fit, self.seed = problem.likelihood, problem.fit, seed
        self.steps, self.burn_in, self.injection = method.steps, method.burn_in, method.injection

    def init(self) -> dict[str, torch.Tensor]:
        return start_average(self.fit.image)

    def dice(self, state: State) -> Dice:
        return Dice(self.fit.image.device, self.seed, state.step + 1)

    def add_sample(self, state: State, sample: torch.Tensor) -> None:
        add_sample(state.tensors, sample, state.step + 1 - self.burn_in)

    def mean(self, state: State) -> torch.Tensor:
        return state.tensors["mean"]

    def estimate(self, state: State) -> Estimate:
        image = self.mean(state)
        misfit = self.fit.misfit(self.likelihood.power(self.likelihood.residual(image)))
        std = sampled_error_bar(self.fit, state.tensors["variance"], self.widening)
        return Estimate(image, std, misfit)
