"""Picks the fast speckle solver, which also gives the other methods their error bars."""

import torch

from ..geometry import local_mean
from ..heartbeat import beat
from ..noise.speckle import PictureLikelihood
from ..problem import SpeckleProblem
from ..state import State
from ..task.methods import BaggedDip, NonLocal
from .bagged_dip import BaggedDipSolver
from .base import Solver
from .despeckle import DespeckleSolver


def fast_speckle_solver(problem: SpeckleProblem, method: BaggedDip | NonLocal, seed: int) -> Solver:
    pictured = isinstance(problem.likelihood, PictureLikelihood)
    return (DespeckleSolver if pictured else BaggedDipSolver)(problem, method, seed)


def compared_error_bar(problem: SpeckleProblem, image: torch.Tensor, steps: int) -> torch.Tensor:
    """How far `image` is from what the fast solver has after `steps`, and that from the truth."""
    method = NonLocal(kind="nonlocal", preset="draft", steps=max(steps, 1))
    solver = fast_speckle_solver(problem, method, seed=0)
    tensors = solver.init()
    for step in range(steps):
        beat()
        solver.step(State(step, tensors, {}))
    other = solver.estimate(State(steps, tensors, {}))
    # Two smooth estimates share much of their error, which their difference hides.
    shared = 0.5 if steps else 0.2
    return (local_mean((image - other.image).square(), 5) + shared * other.std.square()).sqrt()
