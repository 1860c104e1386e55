"""What every operator provides, and their composition."""

from abc import ABC, abstractmethod

import torch

from .conjugate_gradient import conjugate_gradient

Shape = tuple[int, ...]


class Operator(ABC):
    """A map that is linear over the real numbers. Either side may be complex."""

    inversion_steps = 0
    """Conjugate-gradient steps that `invert` needs: none if each direction has gain 0 or 1."""

    def __init__(self, input_shape: Shape, output_shape: Shape) -> None:
        self.input_shape, self.output_shape = tuple(input_shape), tuple(output_shape)

    @abstractmethod
    def forward(self, image: torch.Tensor) -> torch.Tensor: ...

    @abstractmethod
    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor: ...

    def invert(self, residual: torch.Tensor, boost: float) -> torch.Tensor:
        """The adjoint, with weakly measured directions raised by up to `boost` towards gain 1."""
        back = self.adjoint(residual)
        if boost <= 1.2 or self.inversion_steps == 0:
            return back

        def apply(batch: torch.Tensor) -> torch.Tensor:
            return torch.lerp(self.adjoint(self.forward(batch[0])), batch, 1 / boost)

        return conjugate_gradient(apply, back[None], self.inversion_steps)[0]

    def squared_norm(self, probe: torch.Tensor, steps: int = 8) -> float:
        """The largest gain of `invert` after `forward`, by power iteration from a random image."""
        for _ in range(steps):
            probe = self.invert(self.forward(probe / probe.norm().clamp_min(1e-30)), 1.0)
        return float(probe.norm())

    def __matmul__(self, first: "Operator") -> "Operator":
        return _Composed(self, first)


class _Composed(Operator):
    def __init__(self, second: Operator, first: Operator) -> None:
        if second.input_shape != first.output_shape:
            raise ValueError(f"An output of {first.output_shape} cannot feed {second.input_shape}.")
        super().__init__(first.input_shape, second.output_shape)
        self._first, self._second = first, second
        self.inversion_steps = max(first.inversion_steps, second.inversion_steps)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self._second.forward(self._first.forward(image))

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        return self._first.adjoint(self._second.adjoint(measurements))
