"""The prior of the fast presets: patch groups, and networks that learn from the image itself."""

import torch

from ..fitted.chain import Branches
from ..geometry import side_for, turn, turn_count, unturn
from ..hardware import convolution_dtype
from ..randomness import Dice
from ..stages import stage
from ..task.presets import Design
from .group_filter import GroupFilter
from .grouping import group_patches
from .networks.gated import initial_weights, predict_noise_in_tiles
from .networks.training import Trainer

Level = float | torch.Tensor

_LEARNING_STARTS, _NETWORKS_JOIN = 0.2, 0.5  # As shares of the run.
_STEPS_PER_GROUPING = 3


class Denoiser:
    """Two branches, averaged: the patch-group filter, and a bag of independent gated networks,
    which may be empty.

    The networks learn to denoise the run's own estimate. That teacher is frozen once they join
    in, since learning from their own output would smooth the image more with every step.
    """

    def __init__(self, design: Design, steps: int, tensors: dict[str, torch.Tensor]) -> None:
        """`tensors` is the solver's state, which includes `initial_tensors`."""
        self._design, self._steps, self._tensors = design, steps, tensors
        self._filter: GroupFilter | None = None
        self._trainer: Trainer | None = None
        if "weights" in tensors:
            self._trainer = Trainer(tensors["weights"], tensors["momentum"], design.crops)

    @staticmethod
    def initial_tensors(
        design: Design, members: int, image: torch.Tensor, dice: Dice
    ) -> dict[str, torch.Tensor]:
        if not members:
            return {}
        weights = initial_weights(members, image, design.width, dice)
        return {"weights": weights, "momentum": torch.zeros_like(weights), "teacher": image.clone()}

    def learn(self, estimate: torch.Tensor, level: Level, step: int, dice: Dice) -> float:
        """Trains for one step of the solver. Returns the learning rate that it used."""
        done = step / self._steps
        if done < _LEARNING_STARTS or self._trainer is None:
            return 0.0
        if done < _NETWORKS_JOIN:
            self._tensors["teacher"] = estimate - estimate.mean()
        rate = Branches.rate * max(
            0.05, (_NETWORKS_JOIN - done) / (_NETWORKS_JOIN - _LEARNING_STARTS)
        )
        updates = self._design.updates if done < _NETWORKS_JOIN else 1
        with stage("networks"):
            teacher = self._tensors["teacher"] / (Branches.learned_level * level)
            self._trainer.train(teacher, rate, updates, dice)
        return rate

    def denoise(
        self, image: torch.Tensor, guide: torch.Tensor, level: Level, step: int, dice: Dice
    ) -> torch.Tensor:
        """(members, channels, *sides), or one member while no network has a say. Patches are
        matched in `guide`, a steadier estimate."""
        axes = image.ndim - 1
        which = dice.pick(turn_count(axes))
        with stage("patch_groups"):
            groups = self._group_filter(image, guide, Branches.grouped_level * level, step, dice)
            noise = groups.noise(image)
        # In a very short run the networks have learnt too little to be trusted.
        lessons = self._steps * (_NETWORKS_JOIN - _LEARNING_STARTS) * self._design.updates
        if self._trainer is None or step / self._steps < _NETWORKS_JOIN or lessons < 30:
            return (image - noise)[None]
        weights, scale = self._tensors["weights"], Branches.learned_level * level
        members, dtype = weights.shape[1], convolution_dtype(weights.device)
        with stage("networks"):
            shown = turn((image - image.mean()) / scale, which, axes).repeat(
                1, members, *[1] * axes
            )
            learned = unturn(predict_noise_in_tiles(weights, shown, dtype), which, axes)
        return image - torch.lerp(
            noise, scale * learned.reshape(members, *image.shape), Branches.learned_share
        )

    def _group_filter(
        self, image: torch.Tensor, guide: torch.Tensor, level: Level, step: int, dice: Dice
    ) -> GroupFilter:
        design, tensors = self._design, self._tensors
        round_number, age = divmod(step, _STEPS_PER_GROUPING)
        side = side_for(design.patches[round_number % len(design.patches)], image.ndim - 1)
        side = min(side, min(image.shape[1:]) - 6)  # Leaves enough patches to fill a group.
        patch = (side,) * (image.ndim - 1)
        if age == 0:
            self._filter = None
            tensors["groups"] = group_patches(guide, patch, design.stride, design.group, dice)
            tensors["grouped_image"] = image / level
        if self._filter is None:
            self._filter = GroupFilter(tensors["grouped_image"], tensors["groups"], patch)
        return self._filter
