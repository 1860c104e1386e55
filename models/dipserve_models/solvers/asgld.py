"""Fast ASGLD: the network's input follows the chain, and it learns from the chain's samples."""

import math

import torch

from ..classical.sparse_fit import data_gain, excess
from ..instruments.problem import GaussianProblem
from ..networks.self_denoiser import SelfDenoiser
from ..randomness import Dice
from ..state import State
from ..task.methods import Asgld
from ..task.presets import ASGLD_DESIGNS
from .base import Draw
from .chain import Chain
from .injection import injected_noise

K = dict(
    t0=0.08,
    floor=0.014,
    tau=1.0,
    c0=0.12,
    c1=1.45,
    g=1.0,
    mom=0.6,
    mom0=0.88,
    ceil=0.1,
    tgt=0.7,
    raw=0.5,
    gl=0.4,
    ex=1.0,
    ff=0.35,
)


class AsgldSolver(Chain):
    def __init__(self, problem: GaussianProblem, method: Asgld, seed: int) -> None:
        super().__init__(problem, method, seed)
        fit = problem.fit
        self.misfit_target = K["tgt"]
        self._design = ASGLD_DESIGNS[method.preset]
        self._network: SelfDenoiser | None = None
        # The more of the image is measured, the more noise reaches it and the less is guessed.
        self._prior_weight = K["c0"] + K["c1"] * fit.coverage
        noise = fit.sigma * min(K["g"] * self._prior_weight**0.5, K["tau"])
        unseen = fit.contrast * (1.05 - fit.coverage)
        self._first_level = math.hypot(noise, K["t0"] * unseen)
        self._last_level = math.hypot(noise, K["floor"] * unseen)

    def init(self) -> dict[str, torch.Tensor]:
        image = self.fit.image
        pulled = image + self._correction(image, self._first_level)[0]
        network = SelfDenoiser.initial_tensors(
            self._design, 1, image, Dice(image.device, self.seed)
        )
        own = {"input": pulled, "pulled": pulled.clone(), "guide": image.clone()}
        return super().init() | network | own

    def step(self, state: State) -> Draw:
        tensors, step, dice = state.tensors, state.step, self.dice(state)
        network = self._network = self._network or SelfDenoiser(self._design, self.steps, tensors)
        cooled = min(1.0, step / (K["ff"] * self.steps))
        level = self._first_level * (self._last_level / self._first_level) ** cooled

        rate = network.learn(tensors["guide"].lerp(tensors["pulled"], K["raw"]), level, step, dice)
        image = network.denoise(tensors["input"], tensors["guide"], level, step, dice)[0]
        correction, power = self._correction(image, level)
        misfit = self.fit.misfit(power)
        noise = rate * injected_noise(self.injection, misfit, K["tgt"], K["ceil"], steepness=20)
        tensors["weights"] += noise * dice.normal(*tensors["weights"].shape)

        pulled = image + correction
        noisy = min(1.0, self.fit.sigma / level)
        momentum = K["mom0"] + noisy * (K["mom"] - K["mom0"])
        tensors["input"] = torch.lerp(tensors["pulled"], pulled, 1 + momentum)
        tensors["pulled"] = pulled
        sample = image + K["ex"] * excess(power, self.fit.sigma) * correction
        tensors["guide"].lerp_(sample, K["gl"])
        self.add_sample(state, sample)
        return Draw(sample, misfit, noise)

    def _correction(self, image: torch.Tensor, level: float) -> tuple[torch.Tensor, torch.Tensor]:
        gain = data_gain(level / self._prior_weight**0.5, self.fit.sigma)
        return self.likelihood.correction(image, gain)
