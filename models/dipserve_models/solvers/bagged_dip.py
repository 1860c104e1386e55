"""Fast Bagged-DIP: Fisher-scaled likelihood steps, alternating with a bag of untrained networks.

The networks see log(power + base), in which speckle has about the same strength everywhere.
With an empty bag, this is `nonlocal`.
"""

import dataclasses

import torch
from scipy import special

from ..geometry import local_mean
from ..noise.speckle import Evidence
from ..priors.denoiser import Denoiser
from ..problem import SpeckleProblem
from ..randomness import Dice
from ..stages import stage
from ..state import State
from ..task.methods import BaggedDip, NonLocal
from ..task.presets import BAGGED_DIP_DESIGNS, fast_burn_in
from .averaging import add_sample, start_average
from .base import Draw, Estimate, Solver, Start
from .brightness import restore_brightness

_GAIN = 0.29
_LEAST_MISFIT = 0.92


@dataclasses.dataclass(frozen=True)
class _Schedule:
    level: float
    """Of the denoiser, over the speckle's standard deviation."""
    first_level: float
    """Over `level`."""
    momentum: float
    patches: tuple[int, ...]


_FOR_MATRICES = _Schedule(0.7, 1.3, 0.6, (10, 5, 8, 6))
_FOR_PICTURES = _Schedule(0.62, 1.8, 0.3, (14, 6, 11, 8))  # Their few looks need wider patches.


class BaggedDipSolver(Solver):
    def __init__(self, problem: SpeckleProblem, method: BaggedDip | NonLocal, seed: int) -> None:
        assert method.steps is not None
        self.start = Start(image=problem.rough)
        self._problem, self._likelihood, self._seed = problem, problem.likelihood, seed
        self._steps, self._members = method.steps, getattr(method, "networks", 0)
        self._schedule = _FOR_PICTURES if problem.imaged else _FOR_MATRICES
        design = BAGGED_DIP_DESIGNS[method.preset]
        self._design = dataclasses.replace(design, patches=self._schedule.patches)
        self._network: Denoiser | None = None
        self._burn_in = fast_burn_in(self._steps)
        # An aperture's evaluations are cheaper than a matrix's, and gain more.
        later = self._design.evaluations - (not problem.imaged)
        self._evaluated = {round(0.6 * self._steps * (n + 1) / (later + 0.5)) for n in range(later)}
        # Shared speckle is stronger than white at the coarse scales that are hard to remove.
        log_variance = float(special.polygamma(1, self._likelihood.looks))
        self._noise: float = (log_variance / self._likelihood.independence**0.7) ** 0.5

    def init(self) -> dict[str, torch.Tensor]:
        tensors: dict[str, torch.Tensor] = {}
        self._evaluate(torch.ones_like(self._problem.rough), tensors)
        observed, floor = tensors["observed"], tensors["floor"].median()
        darkest = 1e-3 * observed.median() + 1e-9
        tensors["base"] = 0.7 * floor + darkest
        tensors["blur"] = 0.22 * self._noise * floor + 0.1 * darkest
        smoothed = local_mean(observed, 3) if self._noise > 0.03 else observed
        image = (self._positive(smoothed - tensors["floor"], tensors) + tensors["base"]).log()
        dice = Dice(image.device, self._seed)
        pulled = self._pull(image, tensors)
        return {
            **tensors,
            **start_average(image),
            **Denoiser.initial_tensors(self._design, self._members, image, dice),
            "guide": image.clone(),
            "input": pulled,
            "pulled": pulled.clone(),
            "level": image.new_tensor(self._schedule.level * self._noise),
            "disagreement": torch.zeros_like(image),
        }

    def step(self, state: State) -> Draw:
        tensors, step = state.tensors, state.step
        network = self._network = self._network or Denoiser(self._design, self._steps, tensors)
        dice = Dice(tensors["input"].device, self._seed, step + 1)
        level = tensors["level"] * self._schedule.first_level ** max(
            0.0, 1 - 3 * step / self._steps
        )

        network.learn(tensors["guide"].lerp(tensors["pulled"], 0.5), level, step, dice)
        bag = network.denoise(tensors["input"], tensors["guide"], level, step, dice)
        image = bag.mean(0)
        tensors["disagreement"].lerp_((bag - image).square().mean(0), 0.3)
        tensors["guide"].lerp_(image, 0.5)
        add_sample(tensors, image, step + 1 - self._burn_in)

        if step in self._evaluated:
            self._evaluate(self._power(tensors["guide"], tensors), tensors)
        pulled = self._pull(image, tensors)
        tensors["input"] = torch.lerp(tensors["pulled"], pulled, 1 + self._schedule.momentum)
        tensors["pulled"] = pulled
        power = self._power(image, tensors)
        misfit = self._misfit(power, tensors)
        if step < self._burn_in:
            # A misfit well under 1 means that speckle is passing for detail.
            raised = tensors["level"] * (_LEAST_MISFIT / misfit).clamp(1, 1.2) ** (12 / self._steps)
            tensors["level"] = raised.clamp_max(2 * self._schedule.level * self._noise)
        return Draw(power.sqrt(), misfit)

    def mean(self, state: State) -> torch.Tensor:
        tensors = state.tensors
        power = self._power(tensors["mean"], tensors)
        if self._problem.imaged:
            evidence = Evidence(tensors["observed"], tensors["floor"])
            power = restore_brightness(
                power, evidence, self._likelihood, self._problem.rough.square()
            )
        return power.sqrt()

    def estimate(self, state: State) -> Estimate:
        tensors, image = state.tensors, self.mean(state)
        variance = local_mean(tensors["variance"] + tensors["disagreement"], 3)
        spread = (25 * variance + (0.35 * self._noise) ** 2).sqrt()
        power = image.square()
        std = (power + spread * (power + tensors["base"])).sqrt() - image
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
        gain = (_GAIN * share * self._likelihood.weight).clamp_max(0.6)
        # A lone null in the speckle would otherwise drag its pixel down without end.
        observed = torch.maximum(tensors["observed"], 0.15 * local_mean(image, 5).exp())
        change = gain * (observed / total - 1)
        return image + change.log1p()

    def _power(self, image: torch.Tensor, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
        return self._positive(image.exp() - tensors["base"], tensors)

    def _positive(self, power: torch.Tensor, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
        """An uncertain estimate near or below zero stands for a small positive power."""
        root = torch.hypot(power, 2 * tensors["blur"]) + power.abs()
        return torch.where(power > 0, root / 2, 2 * tensors["blur"] ** 2 / root)

    def _misfit(self, power: torch.Tensor, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
        """Evidence over estimate should be pure speckle. Point targets are not counted in full."""
        ratio = (tensors["observed"] / (power + tensors["floor"])).clamp_max(1 + 12 * self._noise)
        weight = torch.as_tensor(self._likelihood.weight, device=power.device)
        return (
            self._likelihood.looks
            * (weight * (ratio - 1).square()).mean()
            / (weight > 0).float().mean()
        )
