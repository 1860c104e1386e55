"""The `classical` method, whose result is the baseline."""

import torch

from ..problem import SpeckleProblem
from ..state import State
from ..trust.error_bars import classical_error_bar
from .base import Draw, Estimate, Solver, Start
from .sparse_fit import SparseFit
from .speckle import compared_error_bar


class _Finished(Solver):
    def __init__(self, start: Start, std: torch.Tensor, misfit: torch.Tensor | None) -> None:
        self.start, self._estimate = start, Estimate(start.image, std, misfit)

    def init(self) -> dict[str, torch.Tensor]:
        return {}

    def step(self, state: State) -> Draw:
        return Draw(self._estimate.image, self._estimate.misfit)

    def mean(self, state: State) -> torch.Tensor:
        return self._estimate.image

    def estimate(self, state: State) -> Estimate:
        return self._estimate


class SparseSolver(_Finished):
    def __init__(self, fit: SparseFit) -> None:
        super().__init__(fit, classical_error_bar(fit), fit.misfit_of(fit.image))


class MultilookSolver(_Finished):
    def __init__(self, problem: SpeckleProblem) -> None:
        std = compared_error_bar(problem, problem.rough, steps=0)
        super().__init__(Start(image=problem.rough), std, None)
