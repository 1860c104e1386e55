"""Fast Bagged-DIP for a matrix: Fisher-scaled steps, alternating with a bag of untrained networks.

The networks see log(power + base), in which speckle has about the same strength everywhere.
With an empty bag, this is `nonlocal`.
"""

import dataclasses

import torch
from scipy import special

from ..fitted.speckle import Matrices
from ..geometry import local_mean
from ..noise.speckle_matrix import Evidence, MatrixLikelihood
from ..priors.denoiser import Denoiser
from ..problem import SpeckleProblem
from ..randomness import Dice
from ..stages import stage
from ..state import State
from ..task.methods import BaggedDip, NonLocal
from ..task.presets import BAGGED_DIP_DESIGNS, fast_burn_in
from ..trust.speckle_error_bars import matrix_error_bar, smoothed_error_bar
from .averaging import add_sample, start_average
from .base import Draw, Estimate, Solver, Start
from .brightness import softly_positive

_PATCHES = (10, 5, 8, 6)
_STEPS_TO_FORGET = 6  # The start, which is a local mean of the evidence.


class BaggedDipSolver(Solver):
    def __init__(self, problem: SpeckleProblem, method: BaggedDip | NonLocal, seed: int) -> None:
        assert method.steps is not None and isinstance(problem.likelihood, MatrixLikelihood)
        self.start = Start(image=problem.rough)
        self._problem, self._likelihood, self._seed = problem, problem.likelihood, seed
        self._steps, self._members = method.steps, getattr(method, "networks", 0)
        design = BAGGED_DIP_DESIGNS[method.preset]
        self._design = dataclasses.replace(design, patches=_PATCHES)
        self._network: Denoiser | None = None
        self._burn_in = fast_burn_in(self._steps)
        later = self._design.evaluations - 1
        self._evaluated = {round(0.6 * self._steps * (n + 1) / (later + 0.5)) for n in range(later)}
        self._noise: float = float(special.polygamma(1, self._likelihood.looks)) ** 0.5

    def init(self) -> dict[str, torch.Tensor]:
        tensors: dict[str, torch.Tensor] = {}
        self._evaluate(torch.full_like(self._problem.rough, self._likelihood.flat_power), tensors)
        observed, floor = tensors["observed"], tensors["floor"].median()
        darkest = 1e-3 * observed.median() + 1e-9
        tensors["base"] = 0.7 * floor + darkest
        tensors["blur"] = 0.22 * self._noise * floor + 0.1 * darkest
        smoothed = local_mean(observed, 3) if self._noise > 0.03 else observed
        image = (
            softly_positive(smoothed - tensors["floor"], tensors["blur"]) + tensors["base"]
        ).log()
        dice = Dice(image.device, self._seed)
        pulled = self._pull(image, tensors)
        return {
            **tensors,
            **start_average(image),
            **Denoiser.initial_tensors(self._design, self._members, image, dice),
            "guide": image.clone(),
            "input": pulled,
            "pulled": pulled.clone(),
            "level": image.new_tensor(Matrices.level * self._noise),
        }

    def step(self, state: State) -> Draw:
        tensors, step = state.tensors, state.step
        network = self._network = self._network or Denoiser(self._design, self._steps, tensors)
        dice = Dice(tensors["input"].device, self._seed, step + 1)
        level = tensors["level"] * Matrices.first_level ** max(0.0, 1 - 3 * step / self._steps)

        network.learn(tensors["guide"].lerp(tensors["pulled"], 0.5), level, step, dice)
        bag = network.denoise(tensors["input"], tensors["guide"], level, step, dice)
        image = bag.mean(0)
        tensors["guide"].lerp_(image, 0.5)
        add_sample(tensors, image, step + 1 - self._burn_in)

        if step in self._evaluated:
            self._evaluate(self._power(tensors["guide"], tensors), tensors)
        pulled = self._pull(image, tensors)
        tensors["input"] = torch.lerp(tensors["pulled"], pulled, 1 + Matrices.momentum)
        tensors["pulled"] = pulled
        power = self._power(image, tensors)
        misfit = self._misfit(power, tensors)
        if step < self._burn_in:
            # A misfit well under 1 means that speckle is passing for detail.
            raised = tensors["level"] * (Matrices.least_misfit / misfit).clamp(1, 1.2) ** (
                12 / self._steps
            )
            tensors["level"] = raised.clamp_max(2 * Matrices.level * self._noise)
        return Draw(power.sqrt(), misfit)

    def mean(self, state: State) -> torch.Tensor:
        return self._power(state.tensors["mean"], state.tensors).sqrt()

    def estimate(self, state: State) -> Estimate:
        tensors, image = state.tensors, self.mean(state)
        power, evidence = image.square(), Evidence(tensors["observed"], tensors["floor"])
        doubt = self._noise / 3 * (power + evidence.floor)
        std = smoothed_error_bar(image, local_mean(image, 7), doubt)
        slope = tensors["mean"].exp() / (2 * (power + tensors["blur"]).sqrt())
        fitted = matrix_error_bar(power, evidence, self._noise, tensors["variance"] * slope**2)
        std = std.lerp(fitted, min(1.0, state.step / _STEPS_TO_FORGET))
        return Estimate(image, std, self._misfit(power, tensors))

    def _evaluate(self, power: torch.Tensor, tensors: dict[str, torch.Tensor]) -> None:
        with stage("data"):
            evidence = self._likelihood.evidence(power, tensors)
        tensors["observed"], tensors["floor"] = evidence.observed, evidence.floor

    def _pull(self, image: torch.Tensor, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
        """Moves each pixel towards its evidence, the less the more of that is floor."""
        shown = image.exp()
        total = (shown - tensors["base"] + tensors["floor"]).clamp_min(0.5 * shown)
        share = (shown / total).clamp_max(1.5)
        gain = (Matrices.gain * share).clamp_max(0.6)
        # A lone null in the speckle would otherwise drag its pixel down without end.
        observed = torch.maximum(tensors["observed"], 0.15 * local_mean(image, 5).exp())
        change = gain * (observed / total - 1)
        return image + change.log1p()

    def _power(self, image: torch.Tensor, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
        return softly_positive(image.exp() - tensors["base"], tensors["blur"])

    def _misfit(self, power: torch.Tensor, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
        """Evidence over estimate should be pure speckle. Point targets are not counted in full."""
        ratio = (tensors["observed"] / (power + tensors["floor"])).clamp_max(1 + 12 * self._noise)
        return self._likelihood.looks * (ratio - 1).square().mean()
