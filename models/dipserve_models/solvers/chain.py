"""What every ASGLD chain shares: its samples are averaged after burn-in."""

import torch

from ..randomness import Dice
from ..state import State
from ..task.methods import Asgld, NonLocal
from ..task.presets import fast_burn_in
from ..trust.error_bars import sampled_error_bar
from .averaging import add_sample, start_average
from .base import Estimate, Solver
from .sparse_fit import SparseFit


class Chain(Solver):
    widening = 1.0
    """The true error over the spread of the samples."""

    def __init__(self, fit: SparseFit, method: Asgld | NonLocal, seed: int) -> None:
        assert method.steps is not None
        self.start = self.fit = fit
        self.likelihood, self.seed, self.steps = fit.likelihood, seed, method.steps
        self.burn_in, self.injection = fast_burn_in(method.steps), "none"
        if isinstance(method, Asgld):
            assert method.burn_in is not None
            self.burn_in, self.injection = method.burn_in, method.injection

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
        misfit = self.fit.misfit_of(image)
        std = sampled_error_bar(self.fit, state.tensors["variance"], self.widening)
        return Estimate(image, std, misfit)
