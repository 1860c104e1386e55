"""Block and whole-frame compressive cameras."""

import torch
import torch.nn.functional as F

from ..likelihoods.gaussian import GaussianLikelihood, Operator
from ..likelihoods.orthogonality import common_row_power
from ..task import Arrays, Task
from ..task.instruments.compressed_sensing import CompressedSensing
from .arrays import (
    measured_values,
    on_device,
    root_mean_square,
    unit_matrix,
)
from .problem import Problem, gaussian_problem


class BlockOperator(Operator):
    """`gain` is the matrix's typical singular value, by which it is divided."""

    def __init__(self, spec: CompressedSensing, matrix: torch.Tensor, measured: torch.Tensor):
        self._shape, self._block, self._grid = spec.shape, spec.block_shape(), spec.grid()
        self._axes = (0, 2, 1, 3) if spec.order == "C" else (0, 2, 3, 1)
        self._measured = measured
        self._spectrum: tuple[torch.Tensor, torch.Tensor] | None = None
        power = common_row_power(matrix)
        if power is None:
            # Blocks with missing measurements each see a matrix of their own.
            rows = (measured[:1] if bool((measured == measured[0]).all()) else measured).double()
            gram = (matrix @ matrix.T).double() * rows[:, None] * rows[..., None]
            values, vectors = torch.linalg.eigh(gram if len(matrix) < 2000 else gram.float())
            seen = values > 1e-6 * values.max()
            power = float(values[seen].median())
            self._spectrum = torch.where(seen, power / values, 0).float()[:, None], vectors.float()
        self.gain: float = power**0.5
        self._matrix: torch.Tensor = matrix / self.gain

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        (down, across), (height, width) = self._grid, self._block
        padded = F.pad(
            image, (0, across * width - self._shape[1], 0, down * height - self._shape[0])
        )
        blocks = padded.reshape(down, height, across, width).permute(self._axes)
        return blocks.reshape(down * across, -1) @ self._matrix.T * self._measured

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        (down, across), (height, width) = self._grid, self._block
        layout = [(down, height, across, width)[axis] for axis in self._axes]
        blocks = ((measurements * self._measured) @ self._matrix).view(layout)
        padded = blocks.movedim((0, 1, 2, 3), self._axes).reshape(1, down * height, -1)
        return padded[:, : self._shape[0], : self._shape[1]]

    def invert(self, residual: torch.Tensor, boost: float) -> torch.Tensor:
        if self._spectrum is None:
            return self.adjoint(residual)
        inverse_values, vectors = self._spectrum
        modes = residual.view(len(vectors), -1, residual.shape[1]) @ vectors
        evened = modes * inverse_values.clamp_max(max(boost, 1.0)) @ vectors.mT
        return self.adjoint(evened.view_as(residual))


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec, noise = task.instrument, task.noise
    assert isinstance(spec, CompressedSensing)
    values, measured = measured_values("measurements", arrays["measurements"])
    matrix, peak = unit_matrix(arrays["matrix"], device)
    operator = BlockOperator(spec, matrix, on_device(measured, device))
    size = root_mean_square(values[measured])
    data = on_device(values / size, device)
    rough = operator.invert(data, 1.0)
    brightness = float(rough.square().mean().sqrt()) or 1.0
    likelihood = GaussianLikelihood(operator, data / brightness, on_device(measured, device))
    unit = size * brightness / (peak * operator.gain)
    return gaussian_problem(
        likelihood,
        rough / brightness,
        lambda image: unit * image[0],
        noise.sigma,
        size * brightness,
    )
