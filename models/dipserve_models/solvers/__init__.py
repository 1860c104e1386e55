"""Solvers know only how to take one step; `loop` drives them."""

from ..instruments.problem import GaussianProblem, Problem, SpeckleProblem
from ..task import Task
from ..task.methods import Asgld, BaggedDip
from ..task.presets import paper_recipe
from .asgld import AsgldSolver
from .bagged_dip import BaggedDipSolver
from .base import Solver
from .classical import ClassicalSolver
from .paper_asgld import PaperAsgldSolver
from .paper_bagged_dip import PaperBaggedDipSolver


def build_solver(task: Task, problem: Problem) -> Solver:
    """The task's method is filled in, as in `Plan.task`."""
    method = task.method
    if isinstance(method, Asgld):
        assert isinstance(problem, GaussianProblem)
        if method.preset == "paper":
            return PaperAsgldSolver(problem, method, task.seed, paper_recipe(task).rate)
        return AsgldSolver(problem, method, task.seed)
    if isinstance(method, BaggedDip):
        assert isinstance(problem, SpeckleProblem)
        if method.preset == "paper":
            return PaperBaggedDipSolver(problem, task.seed)
        return BaggedDipSolver(problem, method, task.seed)
    return ClassicalSolver(problem)
