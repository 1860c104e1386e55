"""What the loop needs of a solver."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import torch

from ..state import State


@dataclass(frozen=True, kw_only=True)
class Start:
    """The classical estimate that a method starts from, and what was found on the way to it."""

    image: torch.Tensor
    notes: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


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

    start: Start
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
