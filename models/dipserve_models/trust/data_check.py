"""Fails a job whose data its model cannot explain. It needs no truth."""

from ..noise.residual import Nudged
from ..problem import GaussianProblem
from ..task import TaskError

_NO_BETTER_THAN_A_GUESS = 1.05
_BEYOND_NOISE = 3.0
_LEFT_OVER = 0.05


def check_fit(problem: GaussianProblem, fit: Nudged, known_sigma: float | None) -> None:
    """`known_sigma` is the noise level, if something other than this fit gives it."""
    likelihood, known = fit.likelihood, (known_sigma or 0.0) ** 2
    guess, power = likelihood.variation(), float(likelihood.power(fit.residual))
    # A flexible model fits any data, but predicts what it has not seen only if it is right.
    held_out = fit.held_out_power()
    if problem.coded and held_out > _NO_BETTER_THAN_A_GUESS * guess > 0 and power > 2 * known:
        fault = "it predicts a measurement no better than their mean does"
        if known_sigma is None:
            fault += ", as if they were nothing but noise"
        raise unexplained(fault, problem.causes)
    # A rigid one leaves a residual that is no noise.
    noise = known
    if not (problem.noise and problem.noise.estimated):
        noise = max(known, min(fit.noise_level() ** 2, fit.most_noise()))
    if power > _BEYOND_NOISE * noise and power - noise > _LEFT_OVER * guess > 0:
        raise unexplained(
            f"{min(1, power / guess):.0%} of their power is left over", problem.causes
        )


def unexplained(fault: str, causes: str) -> TaskError:
    message = f"the model cannot explain these measurements: {fault}. {causes}"
    return TaskError("instrument", message)
