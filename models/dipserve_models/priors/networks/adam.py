"""A module and its Adam optimiser, kept in a solver's state."""

import torch
from torch import nn

from ...randomness import Dice


class AdamFit:
    """Starts afresh and puts its parameters into `tensors`, or else carries on from those."""

    def __init__(
        self,
        module: nn.Module,
        rate: float,
        tensors: dict[str, torch.Tensor],
        dice: Dice,
        fresh: bool,
    ) -> None:
        self.module = module.to(dice.device)
        _initialise(module, dice)
        self._optimiser = torch.optim.Adam(module.parameters(), rate, fused=True)
        for name, parameter in module.named_parameters():
            start = {
                "value": parameter.data,
                "step": parameter.new_zeros(()),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
            for key, value in start.items():
                tensors[f"{name}.{key}"] = value if fresh else value.copy_(tensors[f"{name}.{key}"])
            del start["value"]
            self._optimiser.state[parameter] = start

    def descend(self, loss: torch.Tensor) -> None:
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()


def _initialise(module: nn.Module, dice: Dice) -> None:
    """PyTorch's default for convolutions, but from the task's seed."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            bound = layer.weight[0].numel() ** -0.5
            for parameter in layer.parameters():
                parameter.data.copy_(bound * (2 * dice.uniform(*parameter.shape) - 1))
