"""Random numbers that depend on the seed and the step alone, so those two are their whole state."""

import numpy as np
import torch


class Dice:
    def __init__(self, device: torch.device, seed: int, step: int = 0) -> None:
        self.device = device
        self._host = np.random.default_rng([seed, step])
        self._generator = torch.Generator(device).manual_seed(self.pick(2**62))

    def pick(self, count: int) -> int:
        """One of 0 to count − 1, drawn on the host, so that using it waits for no device."""
        return int(self._host.integers(count))

    def integers(self, count: int, *shape: int) -> torch.Tensor:
        return torch.randint(count, shape, generator=self._generator, device=self.device)

    def uniform(self, *shape: int) -> torch.Tensor:
        return torch.rand(shape, generator=self._generator, device=self.device)

    def normal(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device, dtype=dtype)
