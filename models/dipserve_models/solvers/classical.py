"""The `classical` method, whose result is the baseline."""

import torch

from ..fitted.error_bars import ErrorBars
from ..problem import SpeckleProblem
from ..state import State
from ..trust import error_bars
from .base import Draw, Estimate, Solver, Start
from .sparse_fit import SparseFit
from .speckle import compared_error_bar


class _Finished(Solver):
    misfit: torch.Tensor | None = None

    def init(self) -> dict[str, torch.Tensor]:
        return {}

    def step(self, state: State) -> Draw:
        return Draw(self.start.image, self.misfit)

    def mean(self, state: State) -> torch.Tensor:
        return self.start.image


class SparseSolver(_Finished):
    def __init__(self, fit: SparseFit) -> None:
        self.start = self._fit = fit
        self.misfit = fit.misfit_of(fit.image)

    def estimate(self, state: State) -> Estimate:
        image = self._fit.image
        return Estimate(
            image,
            error_bars.combined(self._fit.error_signs(image), ErrorBars.classical),
            self.misfit,
        )


class MultilookSolver(_Finished):
    def __init__(self, problem: SpeckleProblem) -> None:
        self.start, self._problem = Start(image=problem.rough), problem

    def estimate(self, state: State) -> Estimate:
        image = self.start.image
        return Estimate(image, compared_error_bar(self._problem, image, steps=0), None)
