"""Solvers know only how to take one step; `loop` drives them."""

from ..problem import GaussianProblem, Problem, SpeckleProblem
from ..stages import stage
from ..task import Task
from ..task.methods import Asgld, BaggedDip, Classical
from ..task.presets import paper_recipe
from .asgld import AsgldSolver
from .base import Solver
from .classical import MultilookSolver, SparseSolver
from .paper_asgld import PaperAsgldSolver
from .paper_bagged_dip import PaperBaggedDipSolver
from .sparse_fit import sparse_fit
from .speckle import fast_speckle_solver


def build_solver(task: Task, problem: Problem) -> Solver:
    """The task's method is filled in, as in `Plan.task`."""
    method = task.method
    if isinstance(problem, SpeckleProblem):
        assert not isinstance(method, Asgld)
        if isinstance(method, Classical):
            return MultilookSolver(problem)
        if method.preset == "paper":
            return PaperBaggedDipSolver(problem, task.seed)
        return fast_speckle_solver(problem, method, task.seed)
    assert isinstance(problem, GaussianProblem) and not isinstance(method, BaggedDip)
    with stage("classical"):
        fit = sparse_fit(problem, task.noise)
    if isinstance(method, Classical):
        return SparseSolver(fit)
    if isinstance(method, Asgld) and method.preset == "paper":
        return PaperAsgldSolver(fit, method, task.seed, paper_recipe(task).rate)
    return AsgldSolver(fit, method, task.seed)
