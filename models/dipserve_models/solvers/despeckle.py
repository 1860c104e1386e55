"""Fast Bagged-DIP for a picture: four rounds of Fisher scoring on its log intensity.

Each round is the mean of a bag of patch-group filters, one a step, which differ in their patches
and grids. A bag of untrained networks joins the last round; with none, this is `nonlocal`.
"""

import torch
import torch.nn.functional as F

from ..fitted.speckle import FirstRound, LastRound, Pictures, SecondRound, ThirdRound
from ..geometry import local_mean
from ..hardware import convolution_dtype
from ..noise.speckle import PictureLikelihood, Tensors
from ..priors.group_shrinkage import Noisy, shrink_groups
from ..priors.grouping import group_patches
from ..priors.networks.gated import initial_weights, predict_noise_in_tiles
from ..priors.networks.training import Trainer
from ..problem import SpeckleProblem
from ..randomness import Dice
from ..stages import stage
from ..state import State
from ..task.instrument import MIN_SIDE
from ..task.methods import BaggedDip, NonLocal
from ..task.presets import DESPECKLE_DESIGNS
from ..trust.speckle_error_bars import picture_error_bar, smoothed_error_bar
from .base import Draw, Estimate, Solver, Start
from .brightness import restore_brightness, softly_positive

_ROUNDS = (FirstRound, SecondRound, ThirdRound, LastRound)
_FIRST_GROUP = 16  # Larger groups of noisy patches match their noise.
_PATCHES = (9, 13, 6, 11, 7, 15, 5)
_GRAIN_IN_A_BIN = 1.25  # The least width of a grain, in bins.
_LEARNING_ROUND, _RATE = 2, 0.05
_LEAST_LESSONS = 24  # Networks that have had fewer are not trusted.


class DespeckleSolver(Solver):
    """Images in the state are log(power + floor)."""

    def __init__(self, problem: SpeckleProblem, method: BaggedDip | NonLocal, seed: int) -> None:
        assert method.steps is not None and isinstance(problem.likelihood, PictureLikelihood)
        self.start = Start(image=problem.rough)
        self._problem, self._likelihood, self._seed = problem, problem.likelihood, seed
        self._steps, self._design = method.steps, DESPECKLE_DESIGNS[method.preset]
        lessons = method.steps // len(_ROUNDS) * self._design.updates
        self._members = getattr(method, "networks", 0) * (lessons >= _LEAST_LESSONS)
        self._trainer: Trainer | None = None
        self._seen = self._likelihood.weight > 0
        self._looks = self._likelihood.looks * self._likelihood.weight.where(self._seen, 1)
        self._noise: float = self._likelihood.looks**-0.5
        correlation = self._likelihood.correlation
        middle = len(correlation) // 2
        # Many looks resolve detail that binning would lose.
        width = _GRAIN_IN_A_BIN * max(1.0, self._likelihood.looks / 2) ** 0.5
        down, across = (
            max(1, min(int(line.sum() / width), side // MIN_SIDE))
            for line, side in zip(
                (correlation[:, middle], correlation[middle]), problem.rough.shape[1:], strict=True
            )
        )
        self._bins = down, across

    def init(self) -> Tensors:
        root = local_mean(local_mean(self._likelihood.intensity**0.25, 5), 3)
        image = 4 * (root.log() - self._log_moment(0.25).float())
        tensors = {"image": image, "pilot": image.clone(), "sums": image.repeat(4, 1, 1, 1) * 0}
        if self._members:
            dice = Dice(image.device, self._seed)
            weights = initial_weights(self._members, image, self._design.width, dice)
            tensors |= {"weights": weights, "momentum": torch.zeros_like(weights)}
        return tensors

    def step(self, state: State) -> Draw:
        tensors, step = state.tensors, state.step
        number = self._round(step)
        if step and number != self._round(step - 1):
            tensors["pilot"], tensors["sums"] = tensors["image"], torch.zeros_like(tensors["sums"])
        pilot = tensors["pilot"]
        dice = Dice(pilot.device, self._seed, step + 1)
        with stage("data"):
            noisy = self._scored(pilot, _ROUNDS[number])
        with stage("patch_groups"):
            sums = self._filtered(noisy, pilot, step, dice)
        drawn = sums[1] / sums[0]
        sums = tensors["sums"] + torch.cat([sums, sums[:1] * (drawn - pilot).square()])
        image = sums[1] / sums[0]
        if self._members and number >= _LEARNING_ROUND:
            with stage("networks"):
                image = self._with_networks(image, noisy, tensors, step, dice)
        if number:
            # Scoring overshoots where the pilot is far too dark.
            highest = F.max_pool2d(self._likelihood.intensity, 3, 1, 1).log()
            image = torch.minimum(image, torch.maximum(pilot, highest) + 0.5 * noisy.level)
        tensors["sums"], tensors["image"] = sums, image
        return Draw(self._amplitude(drawn.exp()), self._misfit(image.exp()))

    def mean(self, state: State) -> torch.Tensor:
        return self._amplitude(self._total(state))

    def estimate(self, state: State) -> Estimate:
        total = self._total(state)
        image = self._amplitude(total)
        grain, floor = self._likelihood.grain, self._likelihood.floor
        level = (grain / self._looks).sqrt()
        if state.step:
            kept, variance = self._kept_and_variance(state, level)
            share = picture_error_bar(total, level, grain, kept, variance, self._residual(total))
            std = share * total / (2 * (image.square() + 0.25 * share * floor).sqrt())
        else:
            finer = self._amplitude(local_mean(self._likelihood.intensity, 3))
            std = smoothed_error_bar(image, finer, level / 5 * total)
        # Of what the blur brings to a pixel, some is never taken back.
        leak = (self._likelihood.blurred(image.square()).sqrt() - image).clamp_min(0)
        return Estimate(image, std.hypot(leak * (0.5 if state.step else 1.5)), self._misfit(total))

    def _kept_and_variance(self, state: State, level: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Of the last round's filters. One filter has no variance, and gets a typical one."""
        weight, values, kept, squares = state.tensors["sums"]
        number = self._round(state.step - 1)
        count = sum(self._round(step) == number for step in range(state.step))
        if count == 1 or number < len(_ROUNDS) - 1:
            return kept / weight, Pictures.typical_variance * kept / weight * level.square()
        variance = squares / weight - (values / weight - state.tensors["pilot"]).square()
        return kept / weight, variance.clamp_min(0) * count / (count - 1)

    def _round(self, step: int) -> int:
        return min(step, len(_ROUNDS) * step // self._steps)

    def _log_moment(self, exponent: float) -> torch.Tensor:
        """Of speckle of mean 1."""
        looks = self._looks.double()
        return (looks + exponent).lgamma() - looks.lgamma() - exponent * looks.log()

    def _scored(self, pilot: torch.Tensor, rule: type[SecondRound]) -> Noisy:
        """The pilot plus a power of the data's ratio to it, which is nearly the truth under
        additive noise. An exponent of 1 is the most precise, and one of 0 needs no good pilot."""
        exponent = rule.exponent
        first, second = self._log_moment(exponent), self._log_moment(2 * exponent)
        level = (second - 2 * first).expm1().sqrt().float() / exponent
        ratio = self._likelihood.intensity.log() - self._likelihood.blurred(pilot.exp()).log()
        score = (exponent * ratio - first.float()).expm1() / exponent
        # What no speckle explains goes in as it is.
        score = torch.minimum(score, torch.maximum(ratio, 6 * level))
        level = level * self._likelihood.grain**rule.grain
        return Noisy(pilot + score * self._seen, level, self._likelihood.correlation)

    def _filtered(self, noisy: Noisy, pilot: torch.Tensor, step: int, dice: Dice) -> torch.Tensor:
        """The sums of `shrink_groups`. Wide grains are binned, to fit many in a patch."""
        number, sides = self._round(step), pilot.shape[1:]
        noisy = noisy.binned(self._bins)
        if self._bins != (1, 1):
            pilot = F.interpolate(pilot[None], noisy.image.shape[1:], mode="area")[0]
        if number:
            guide = pilot + Pictures.dither * noisy.level * dice.normal(*pilot.shape)
        else:
            guide = noisy.image.lerp(local_mean(noisy.image, 3), Pictures.smoothing)
        side = min(_PATCHES[step % len(_PATCHES)], min(pilot.shape[1:]) - 6)
        stride = side * self._design.stride // 6
        size = self._design.group if number else _FIRST_GROUP
        groups = group_patches(guide, (side, side), stride, size, dice)
        sums = shrink_groups(noisy, pilot if number else None, guide, groups, side, _ROUNDS[number])
        return sums if self._bins == (1, 1) else F.interpolate(sums, sides, mode="bilinear")

    def _with_networks(
        self, image: torch.Tensor, noisy: Noisy, tensors: Tensors, step: int, dice: Dice
    ) -> torch.Tensor:
        """They learn to denoise the third round's estimate, and then see a part of the data."""
        level = Pictures.learned_level * self._noise * self._likelihood.grain**0.35
        weights, pilot = tensors["weights"], tensors["pilot"]
        if self._round(step) == _LEARNING_ROUND:
            self._trainer = self._trainer or Trainer(
                weights, tensors["momentum"], self._design.crops
            )
            rate = _RATE * (_LEARNING_ROUND + 1 - len(_ROUNDS) * step / self._steps)
            self._trainer.train((image - image.mean()) / level, rate, self._design.updates, dice)
            return image
        if self._round(step - 1) == _LEARNING_ROUND:
            shown = pilot.lerp(noisy.image, Pictures.learned_level)
            scaled = ((shown - shown.mean()) / level).repeat(1, self._members, 1, 1)
            noise = predict_noise_in_tiles(weights, scaled, convolution_dtype(weights.device))
            tensors["learned"] = shown - level * noise.mean(1)
        return image.lerp(tensors["learned"], Pictures.learned_share)

    def _total(self, state: State) -> torch.Tensor:
        total, measured = state.tensors["image"].exp(), self._problem.rough.square()
        total = restore_brightness(total, self._likelihood, measured)
        return total.clamp_max(measured.max()) if self._likelihood.blur is None else total

    def _amplitude(self, total: torch.Tensor) -> torch.Tensor:
        floor, targets = self._likelihood.floor, self._problem.targets
        power = softly_positive(total - floor, 0.05 * self._noise * floor) if floor else total
        return power.sqrt() if targets is None else self._problem.rough.where(targets, power.sqrt())

    def _residual(self, total: torch.Tensor) -> torch.Tensor:
        """In units of the speckle. Strong scatterers are not counted in full."""
        ratio = self._likelihood.intensity / self._likelihood.blurred(total)
        return (self._looks.sqrt() * (ratio - 1)).clamp(-12, 12) * self._seen

    def _misfit(self, total: torch.Tensor) -> torch.Tensor:
        return self._residual(total).square().sum() / self._seen.sum()
