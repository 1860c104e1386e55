"""What the loop needs of a solver."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch

from ..state import State


@dataclass(frozen=True)
class Draw:
    """What one step shows. The numbers stay on the device until someone looks."""

    image: torch.Tensor
    misfit: torch.Tensor | None
    injected_noise: torch.Tensor | float = 0.0


@dataclass(frozen=True)
class Estimate:
    image: torch.Tensor
    std: torch.Tensor
    """Shaped like `image`."""
    misfit: torch.Tensor | None


class Solver(ABC):
    """All that changes lies in the state's tensors; randomness follows from seed and step."""

    misfit_target: float | None = 1.0

    @abstractmethod
    def init(self) -> dict[str, torch.Tensor]: ...

    @abstractmethod
    def step(self, state: State) -> Draw:
        """Takes step number `state.step`, counted from 0, and updates `state.tensors`."""

    @abstractmethod
    def mean(self, state: State) -> torch.Tensor:
        """The image so far."""

    @abstractmethod
    def estimate(self, state: State) -> Estimate: ...
