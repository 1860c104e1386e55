"""Fast Bagged-DIP: Fisher-scaled likelihood steps, alternating with a bag of untrained networks.

The networks see log(power + base), in which speckle has about the same strength everywhere.
"""

import torch

from ..instruments.speckle import SpeckleProblem
from ..networks.geometry import local_mean
from ..networks.self_denoiser import SelfDenoiser
from ..randomness import Dice
from ..state import State
from ..task.methods import BaggedDip
from ..task.presets import BAGGED_DIP_DESIGNS
from .averaging import add_sample, start_average
from .base import Draw, Estimate, Solver

K = dict(
    tau=0.8,
    g=0.35,
    hot=1.3,
    eps=1.0,
    soft=0.1,
    mom=0.4,
    kp=1.0,
    raw=0.5,
    last=0.6,
    gl=0.5,
    win=15,
    a=1.0,
    b=0.3,
)
_POINT_TARGET = 100.0  # Power over its surroundings'.


class BaggedDipSolver(Solver):
    def __init__(self, problem: SpeckleProblem, method: BaggedDip, seed: int) -> None:
        assert method.steps is not None and method.networks is not None
        self._problem, self._likelihood, self._seed = problem, problem.likelihood, seed
        self._steps, self._members = method.steps, method.networks
        self._design = BAGGED_DIP_DESIGNS[method.preset]
        self._network: SelfDenoiser | None = None
        self._burn_in = self._steps * 7 // 12
        later = self._design.evaluations - 1
        self._evaluated = {
            round(K["last"] * self._steps * (n + 1) / (later + 0.5)) for n in range(later)
        }
        self._noise = (self._likelihood.looks * self._likelihood.independence ** K["kp"]) ** -0.5

    def init(self) -> dict[str, torch.Tensor]:
        tensors: dict[str, torch.Tensor] = {}
        self._evaluate(torch.ones_like(self._problem.baseline), tensors)
        observed, floor = tensors["observed"], tensors["floor"].median()
        darkest = 1e-3 * observed.median() + 1e-9
        tensors["base"] = K["eps"] * floor + darkest
        tensors["blur"] = K["soft"] * self._noise * floor + 0.1 * darkest
        smoothed = local_mean(observed, 3) if self._noise > 0.1 else observed
        image = (self._positive(smoothed - tensors["floor"], tensors) + tensors["base"]).log()
        dice = Dice(image.device, self._seed)
        pulled = self._pull(image, tensors)
        return {
            **tensors,
            **start_average(image),
            **SelfDenoiser.initial_tensors(self._design, self._members, image, dice),
            "guide": image.clone(),
            "input": pulled,
            "pulled": pulled.clone(),
            "disagreement": torch.zeros_like(image),
        }

    def step(self, state: State) -> Draw:
        tensors, step = state.tensors, state.step
        network = self._network = self._network or SelfDenoiser(self._design, self._steps, tensors)
        dice = Dice(tensors["input"].device, self._seed, step + 1)
        level = K["tau"] * self._noise * K["hot"] ** max(0.0, 1 - 3 * step / self._steps)

        network.learn(tensors["guide"].lerp(tensors["pulled"], K["raw"]), level, step, dice)
        bag = network.denoise(tensors["input"], tensors["guide"], level, step, dice)
        image = bag.mean(0)
        tensors["disagreement"].lerp_((bag - image).square().mean(0), 0.3)
        tensors["guide"].lerp_(image, K["gl"])
        add_sample(tensors, image, step + 1 - self._burn_in)

        if step in self._evaluated:
            self._evaluate(self._power(tensors["guide"], tensors), tensors)
        pulled = self._pull(image, tensors)
        tensors["input"] = torch.lerp(tensors["pulled"], pulled, 1 + K["mom"])
        tensors["pulled"] = pulled
        power = self._power(image, tensors)
        return Draw(power.sqrt(), self._misfit(power, tensors))

    def mean(self, state: State) -> torch.Tensor:
        tensors = state.tensors
        power = self._power(tensors["mean"], tensors)
        if self._problem.imaged:
            # Averaging logarithms dims an image, and more so where there is detail.
            power = power * local_mean(local_mean(self._ratio(power, tensors), K["win"]), K["win"])
            # A point target is not speckled, so what was measured there is right.
            measured = self._problem.baseline.square()
            surroundings = local_mean(power.log(), 15).exp()
            power = torch.where(
                measured > _POINT_TARGET * surroundings * max(1, self._noise**2), measured, power
            )
        return power.sqrt()

    def estimate(self, state: State) -> Estimate:
        tensors, image = state.tensors, self.mean(state)
        variance = local_mean(tensors["variance"] + tensors["disagreement"], 3)
        spread = (K["a"] ** 2 * variance + (K["b"] * self._noise) ** 2).sqrt()
        power = image.square()
        std = (power + spread * (power + tensors["base"])).sqrt() - image
        return Estimate(image, std, self._misfit(power, tensors))

    def _evaluate(self, power: torch.Tensor, tensors: dict[str, torch.Tensor]) -> None:
        evidence = self._likelihood.evidence(power, tensors)
        tensors["observed"], tensors["floor"] = evidence.observed, evidence.floor

    def _pull(self, image: torch.Tensor, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
        """Moves each pixel towards its evidence, the less the more of that is floor."""
        shown = image.exp()
        total = (shown - tensors["base"] + tensors["floor"]).clamp_min(
            0.5 * shown.minimum(tensors["floor"] + shown)
        )
        share = (shown / total).clamp_max(1.5)
        change = K["g"] * share * (tensors["observed"] / total - 1) * self._likelihood.measured
        return image + change.clamp_min(-0.9).log1p()

    def _power(self, image: torch.Tensor, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
        return self._positive(image.exp() - tensors["base"], tensors)

    def _positive(self, power: torch.Tensor, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
        """An uncertain estimate near or below zero stands for a small positive power."""
        root = torch.hypot(power, 2 * tensors["blur"]) + power.abs()
        return torch.where(power > 0, root / 2, 2 * tensors["blur"] ** 2 / root)

    def _ratio(self, power: torch.Tensor, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
        """Evidence over estimate, which should be pure speckle of mean 1."""
        ratio = (tensors["observed"] / (power + tensors["floor"])).clamp_max(1 + 12 * self._noise)
        return 1 + (ratio - 1) * self._likelihood.measured

    def _misfit(self, power: torch.Tensor, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
        measured = torch.as_tensor(self._likelihood.measured).mean()
        return self._likelihood.looks * (self._ratio(power, tensors) - 1).square().mean() / measured
