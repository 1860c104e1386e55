"""Bagged-DIP by the published recipe (Chen, Hou, Metzler, Maleki and Jalali, ICML 2024).

One step here is one Adam step of a projection, so that a run can be stopped promptly.
"""

import torch
import torch.nn.functional as F

from ..priors.networks.adam import AdamFit
from ..priors.networks.decoders import GROWTH, WIDTH, decoders
from ..problem import SpeckleProblem
from ..randomness import Dice
from ..stages import stage
from ..state import State
from ..task.presets import paper_projections
from .base import Draw, Estimate, Solver, Start
from .speckle import compared_error_bar

_STEP, _RATE, _DARKEST = 0.01, 1e-3, 1e-3
_PEAK_OVER_RMS = 2.0  # The published images lie in [0, 1], with a root mean square near 0.5.


class PaperBaggedDipSolver(Solver):
    def __init__(self, problem: SpeckleProblem, seed: int) -> None:
        self._problem, self._likelihood, self._seed = problem, problem.likelihood, seed
        self.start = Start(image=problem.rough)
        self._peak = max(_PEAK_OVER_RMS, float(problem.rough.flatten().quantile(0.9)))
        self._start = (problem.rough / self._peak).clamp(_DARKEST, 1)
        self._projections = paper_projections(problem.rough.shape[1:])
        self._cycle = [
            (patch, n) for patch, steps in self._projections.items() for n in range(steps)
        ]
        self._adam: AdamFit | None = None

    def init(self) -> dict[str, torch.Tensor]:
        bag = self._start.repeat(len(self._projections), 1, 1)
        return {"bag": bag, "target": self._start.clone(), "misfit": bag.new_tensor(torch.nan)}

    def step(self, state: State) -> Draw:
        tensors = state.tensors
        patch, age = self._cycle[state.step % len(self._cycle)]
        if state.step % len(self._cycle) == 0:
            self._gradient_step(tensors)
        _, height, width = self._start.shape
        padded = F.pad(tensors["target"], (0, -width % patch, 0, -height % patch), mode="replicate")
        patches = F.unfold(padded, patch, stride=patch).T.reshape(1, -1, patch, patch)
        if age == 0 or self._adam is None:
            dice = Dice(patches.device, self._seed, state.step - age)
            count, side = patches.shape[1], patch // GROWTH
            self._input = 0.1 * dice.normal(1, count * WIDTH, side, side)
            self._adam = AdamFit(decoders(count), _RATE, tensors, dice, fresh=age == 0)
        with stage("networks"), torch.enable_grad():
            drawn = self._adam.module(self._input)
            self._adam.descend((drawn - patches).square().mean((2, 3)).sum())
        if age + 1 == self._projections[patch]:
            whole = F.fold(drawn.detach()[0].flatten(1).T, padded.shape[1:], patch, stride=patch)
            tensors["bag"][list(self._projections).index(patch)] = whole[0, :height, :width]
        return Draw(self.mean(state), tensors["misfit"])

    def _gradient_step(self, tensors: dict[str, torch.Tensor]) -> None:
        image = tensors["bag"].mean(0, keepdim=True).clamp(_DARKEST, 1)
        with stage("data"):
            d, q = self._likelihood.terms((self._peak * image).square(), tensors)
        gradient = 2 * image * (d - q) * self._peak**2
        tensors["target"] = (image - _STEP * self._likelihood.step_scale * gradient).clamp(
            _DARKEST, 1
        )
        tensors["misfit"] = self._likelihood.looks * (q / d - 1)[d > 0].square().mean()

    def mean(self, state: State) -> torch.Tensor:
        return self._peak * state.tensors["bag"].mean(0, keepdim=True)

    def estimate(self, state: State) -> Estimate:
        image = self.mean(state)
        std = compared_error_bar(self._problem, image, steps=9)
        return Estimate(image, std, state.tensors["misfit"])
