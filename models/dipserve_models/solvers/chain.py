"""What every ASGLD chain shares: its samples are averaged after burn-in."""

import torch

from ..fitted.error_bars import ErrorBars
from ..geometry import local_mean
from ..problem import GaussianProblem
from ..randomness import Dice
from ..state import State
from ..task.methods import Asgld, NonLocal
from ..task.presets import fast_burn_in
from ..trust import error_bars
from .averaging import add_sample, start_average
from .base import Estimate, Solver
from .sparse_fit import SparseFit


class Chain(Solver):
    widening: float | None = None
    """Evens out the samples' spread among the presets; None if it says nothing of the error."""

    def __init__(
        self, problem: GaussianProblem, fit: SparseFit, method: Asgld | NonLocal, seed: int
    ) -> None:
        assert method.steps is not None
        self.start = self.fit = fit
        self._problem = problem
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
        return self._problem.with_all_its_light(state.tensors["mean"])

    def estimate(self, state: State) -> Estimate:
        image = self.mean(state)
        signs = self.fit.error_signs(image)
        fitted: tuple[float, ...] = ErrorBars.classical
        if self.widening and state.step > self.burn_in + 1:
            spread = self.widening**2 * state.tensors["variance"]
            signs, fitted = error_bars.with_spread(signs, spread), ErrorBars.chain
        std = error_bars.combined(signs, fitted)
        # A chain that has not yet reached the data is further from the classical fit than that.
        astray = local_mean((image - self.fit.image).square(), 5) - 2 * std.square()
        return Estimate(
            image, torch.maximum(std, astray.clamp_min(0).sqrt()), self.fit.misfit_of(image)
        )
