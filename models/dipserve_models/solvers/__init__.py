"""Solvers know only how to take one step; `loop` drives them."""

from ..problem import GaussianProblem, PictureProblem, Problem, SpeckleProblem
from ..stages import stage
from ..task import Task
from ..task.methods import AnyMethod, Asgld, BaggedDip, Classical
from ..task.presets import fast_burn_in, paper_recipe
from .asgld import AsgldSolver
from .base import Solver
from .classical import MultilookSolver, SparseSolver
from .denoising import DenoisingSolver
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
    if isinstance(problem, PictureProblem) and not _asks_for_a_chain(method):
        return DenoisingSolver(problem, method, task.seed)
    with stage("classical"):
        fit = sparse_fit(problem, task.noise)
    if isinstance(method, Classical):
        return SparseSolver(fit)
    if isinstance(method, Asgld) and method.preset == "paper":
        return PaperAsgldSolver(problem, fit, method, task.seed, paper_recipe(task).rate)
    return AsgldSolver(problem, fit, method, task.seed)


def _asks_for_a_chain(method: AnyMethod) -> bool:
    """Plain denoising gains nothing from a network, and runs one only for settings that need it."""
    return isinstance(method, Asgld) and (
        method.preset == "paper"
        or method.injection != "adaptive"
        or method.burn_in != fast_burn_in(method.steps or 0)
    )
