"""Denoising of a picture that needs nothing else: a few passes of the patch groups, at each scale.

Each pass filters what is left of the noisy picture, under the guidance of the estimate so far.
Where a pass has removed much, little noise is left, and the next is gentler.
"""

import math
from dataclasses import replace

import torch

from ..fitted.error_bars import ErrorBars
from ..fitted.pictures import PASSES, Scales
from ..geometry import local_mean, side_for
from ..heartbeat import beat
from ..noise.uneven import Colour
from ..operators.sampling import Bin
from ..priors.group_filter import GroupFilter
from ..priors.grouping import group_patches
from ..problem import PictureProblem
from ..randomness import Dice
from ..stages import stage
from ..state import State
from ..task.methods import AnyMethod, Classical, NonLocal
from ..task.presets import ASGLD_DESIGNS, DENOISING_PASSES
from ..trust import error_bars
from .base import Draw, Estimate, Solver, Start
from .stabilised import Scale, halved

Tensors = dict[str, torch.Tensor]


class DenoisingSolver(Solver):
    """With more steps than `standard`'s, as `best` has, it averages several rounds of passes."""

    def __init__(self, problem: PictureProblem, method: AnyMethod, seed: int) -> None:
        self._problem, self._seed = problem, seed
        self._steps = getattr(method, "steps", 1)
        classical = method.kind == "classical"
        self._preset = "draft" if method.preset == "draft" else "standard"
        self._passes = () if classical else DENOISING_PASSES[self._preset]
        self._rounds = max(1, round(self._steps / ASGLD_DESIGNS[self._preset].steps))
        with stage("classical"):
            self._scales = [Scale(problem.rough, problem.noise)]
            while coarser := self._scales[-1].coarser():
                self._scales.append(coarser)
            self._pilots = [scale.pilot() for scale in self._scales]
            self.start = Start(image=self._finished(self._pilots))

    def init(self) -> Tensors:
        tensors = {"mean": self.start.image.clone()}
        self._begin_round(tensors)
        return tensors

    def step(self, state: State) -> Draw:
        tensors, total = state.tensors, self._rounds * len(self._passes)
        due = range(
            *(math.ceil(step * total / self._steps) for step in (state.step, state.step + 1))
        )
        for number in due:
            finished_rounds, index = divmod(number, len(self._passes))
            if index == 0:
                self._begin_round(tensors)
            dice = Dice(self._problem.rough.device, self._seed, number + 1)
            with stage("patch_groups"):
                for scale in self._scales:
                    self._take_pass(scale, index, tensors, dice)
            tensors["latest"] = self._finished(self._estimates(tensors)).clone()
            if not finished_rounds or index + 1 == len(self._passes):
                tensors["mean"] = tensors["mean"].lerp(tensors["latest"], 1 / (finished_rounds + 1))
        return Draw(tensors["latest"], self._misfit(tensors["latest"]))

    def mean(self, state: State) -> torch.Tensor:
        return state.tensors["mean"]

    def estimate(self, state: State) -> Estimate:
        image = self.mean(state)
        well_on = self._passes and state.step > self._steps / 3
        fitted = ErrorBars.denoising if well_on else ErrorBars.pilot
        if not self._problem.noise.is_white:
            fitted = ErrorBars.correlated
        std = error_bars.combined(self._error_signs(image), fitted)
        return Estimate(image, std, self._misfit(image))

    def _error_signs(self, image: torch.Tensor) -> torch.Tensor:
        scale, dice = self._scales[0], Dice(image.device, seed=1)
        view, noise = scale.around(image), dice.normal(*image.shape)
        if self._problem.noise.is_white:
            noise = view.back(noise)
        else:
            assert scale.noise.correlation
            noise = view.sigma * Colour(scale.noise.correlation, image).filtered(noise, 0.5)
        again = self._denoised_quickly(image + noise)
        residual = self._problem.observed(image) - image
        return error_bars.error_signs(
            image, self.start.image, again - image, residual, view.sigma.square()
        )

    def _denoised_quickly(self, picture: torch.Tensor) -> torch.Tensor:
        whole = replace(
            self._problem.likelihood,
            data=picture * self._problem.likelihood.measured,
            saturated=None,
        )
        problem = replace(self._problem, rough=picture, likelihood=whole)
        quick = NonLocal(kind="nonlocal", preset="draft", steps=1)
        solver = DenoisingSolver(problem, quick if self._passes else Classical(kind="classical"), 1)
        state = State(0, solver.init(), {})
        solver.step(state)
        return solver.mean(state)

    def _begin_round(self, tensors: Tensors) -> None:
        tensors["latest"] = self.start.image.clone()
        for scale, pilot in zip(self._scales, self._pilots, strict=True):
            tensors[f"estimate {scale.binning}"] = pilot.clone()
            tensors[f"noisy {scale.binning}"] = scale.picture.clone()

    def _estimates(self, tensors: Tensors) -> list[torch.Tensor]:
        return [tensors[f"estimate {scale.binning}"] for scale in self._scales]

    def _take_pass(self, scale: Scale, index: int, tensors: Tensors, dice: Dice) -> None:
        names = [f"{name} {scale.binning}" for name in ("estimate", "noisy", "groups")]
        image, noisy, design = tensors[names[0]], tensors[names[1]], self._passes[index]
        done, fitted = index / (len(self._passes) - 1), PASSES[self._preset]

        def now(knots: tuple[float, ...]) -> float:
            place = done * (len(knots) - 1)
            return sum(knot * max(0, 1 - abs(place - at)) for at, knot in enumerate(knots))

        picture = self._problem.observed(image) if scale.binning == 1 else scale.picture
        view, axes = scale.around(image), image.ndim - 1
        left, removed = view.of(noisy - image), view.of(picture - noisy)
        patch = (min(side_for(design.patch, axes), min(image.shape[1:]) - 6),) * axes
        if index == 0 or design != self._passes[index - 1]:
            matched = view.image + 0.25 * left
            tensors[names[2]] = group_patches(matched, patch, design.stride, design.group, dice)
        # Noise that is gone needs no filtering; what the estimate lacks is partly noise.
        level = (
            now(fitted.level)
            - now(fitted.relief) * (local_mean(removed.square(), 7) - 0.7 * done)
            + now(fitted.urge) * (local_mean((removed + left).square(), 7).clamp_max(2) - 0.8)
        )
        level = (level + scale.strength).clamp_min(-6).exp()
        guide, noise = view.image + now(fitted.trust) * left, []
        for at, values in enumerate(view.image + left):
            if scale is not self._scales[-1] and scale.is_mostly_coarser(at):
                noise.append(left[at, None])
                continue
            beat()
            whitening = scale.whitening(patch, at)
            groups = GroupFilter(guide[at, None], tensors[names[2]], patch, level[at], whitening)
            noise.append(groups.noise(values[None]))
        better = (noisy - view.back(torch.cat(noise))).lerp(image, now(fitted.memory))
        renewed = now(fitted.renewed) * (picture - better)
        tensors[names[0]] = better
        tensors[names[1]] = better.lerp(noisy, now(fitted.kept)) + renewed

    def _finished(self, estimates: list[torch.Tensor]) -> torch.Tensor:
        """Each scale takes its lowest frequencies from the next."""
        image = estimates[-1]
        for fine in reversed(estimates[:-1]):
            sides = fine.shape[1:]
            bins = Bin((len(fine), *(2 * side for side in image.shape[1:])), (2,) * len(sides))
            change = bins.adjoint(image - halved(fine))[:, *map(slice, sides)] * bins.gain
            image = fine + Scales.share * local_mean(local_mean(change, 3), 3)
        return self._problem.with_all_its_light(image)

    def _misfit(self, image: torch.Tensor) -> torch.Tensor | None:
        if not any(each.variances.any() or each.slope for each in self._problem.noise.curves):
            return None
        residual = self._scales[0].around(image).of(self._problem.observed(image) - image)
        return residual.square().mean()
