"""One matrix, applied to every block of an image."""

import math

import torch

from ..geometry import from_cells, into_cells
from .base import Operator, Shape
from .orthogonality import common_row_power
from .sampling import Crop


class Blocks(Operator):
    """Pads a one-channel image with zeros to whole blocks, and makes a row of each."""

    def __init__(self, sides: Shape, block: Shape, by_columns: bool) -> None:
        self._counts = [math.ceil(n / side) for n, side in zip(sides, block, strict=True)]
        super().__init__((1, *sides), (math.prod(self._counts), math.prod(block)))
        whole = (count * side for count, side in zip(self._counts, block, strict=True))
        self._crop, self._block = Crop((1, *whole), (0,) * len(sides), sides), block
        axes = range(1, len(block) + 1)
        self._order = (0, *(reversed(axes) if by_columns else axes))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        blocks = into_cells(self._crop.adjoint(image), self._block).reshape(-1, *self._block)
        return blocks.permute(self._order).flatten(1)

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        layout = [self._block[axis - 1] for axis in self._order[1:]]
        blocks = measurements.view(-1, *layout).permute(self._order).reshape(1, *self._counts, -1)
        return self._crop.forward(from_cells(blocks, self._block))


class Matrix(Operator):
    """Multiplies each row of its input by the matrix over `gain`, its typical singular value.
    `measured` is (blocks, m)."""

    def __init__(self, matrix: torch.Tensor, measured: torch.Tensor) -> None:
        super().__init__((len(measured), matrix.shape[1]), measured.shape)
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
        return image @ self._matrix.T * self._measured

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        return (measurements * self._measured) @ self._matrix

    def invert(self, residual: torch.Tensor, boost: float) -> torch.Tensor:
        if self._spectrum is None:
            return self.adjoint(residual)
        inverse_values, vectors = self._spectrum
        modes = residual.view(len(vectors), -1, residual.shape[1]) @ vectors
        evened = modes * inverse_values.clamp_max(max(boost, 1.0)) @ vectors.mT
        return self.adjoint(evened.view_as(residual))


class BlockMatrix(Operator):
    """`matrix @ blocks`, which can use the matrix's exact inverse."""

    def __init__(self, matrix: Matrix, blocks: Blocks) -> None:
        super().__init__(blocks.input_shape, matrix.output_shape)
        self._matrix, self._blocks = matrix, blocks

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self._matrix.forward(self._blocks.forward(image))

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        return self._blocks.adjoint(self._matrix.adjoint(measurements))

    def invert(self, residual: torch.Tensor, boost: float) -> torch.Tensor:
        return self._blocks.adjoint(self._matrix.invert(residual, boost))
