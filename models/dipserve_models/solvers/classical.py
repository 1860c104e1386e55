"""The `classical` method, whose result is the problem's baseline."""

import torch

from ..instruments.problem import GaussianProblem, Problem, SpeckleProblem
from ..state import State
from .base import Draw, Estimate, Solver
from .error_bars import classical_error_bar


class ClassicalSolver(Solver):
    def __init__(self, problem: Problem) -> None:
        image, misfit = problem.baseline, None
        if isinstance(problem, GaussianProblem):
            std = classical_error_bar(problem.fit)
            misfit = problem.fit.misfit(
                problem.likelihood.power(problem.likelihood.residual(image))
            )
        else:
            assert isinstance(problem, SpeckleProblem)
            std = image / (2 * problem.likelihood.looks**0.5)
        self._estimate = Estimate(image, std, misfit)

    def init(self) -> dict[str, torch.Tensor]:
        return {}

    def step(self, state: State) -> Draw:
        return Draw(self._estimate.image, self._estimate.misfit)

    def mean(self, state: State) -> torch.Tensor:
        return self._estimate.image

    def estimate(self, state: State) -> Estimate:
        return self._estimate
