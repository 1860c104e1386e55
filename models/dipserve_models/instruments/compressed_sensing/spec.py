"""The task of a block or whole-frame compressive camera."""

import math
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ...grid import Grid
from ...task.arrays import ArrayRef, Arrays, Layout, with_rank, with_shape
from ...task.errors import TaskError
from ...task.instrument import Arranged, InstrumentSpec, Side


class CompressedSensing(InstrumentSpec):
    """A block compressive camera or a single-pixel camera: a matrix times the pixels."""

    kind: Literal["compressed_sensing"]
    measurements: Annotated[ArrayRef, Layout(2)]
    """(blocks, m), with blocks left to right, then down; (m,) without `block`."""
    matrix: Annotated[ArrayRef, Layout(2)]
    """(m, block²), or (m, H·W) without `block`. Rows need not be orthonormal."""
    shape: tuple[Side, Side]
    """The image's [H, W]. It is zero-padded right and below to whole blocks."""
    block: Annotated[int, Field(ge=1, le=4096)] | None = None
    """The side of a block. Left out, the matrix sees the whole frame."""
    order: Literal["C", "F"] | None = None
    """How a block is flattened: by rows (C) or, as MATLAB does, by columns (F). Left out, it is
    found from the data."""

    has_shot_noise: ClassVar[bool] = True

    def block_shape(self) -> tuple[int, int]:
        return self.shape if self.block is None else (self.block, self.block)

    def block_counts(self) -> tuple[int, int]:
        """Blocks down and across."""
        height, width = self.block_shape()
        return math.ceil(self.shape[0] / height), math.ceil(self.shape[1] / width)

    def arrange(self, arrays: Arrays) -> Arranged:
        height, width = self.block_shape()
        matrix = with_rank("matrix", arrays["matrix"], 2, f"(m, {height * width})")
        rows, columns = matrix.shape
        if columns != height * width:
            seen = "block" if self.block else "frame (no block is set)"
            hint = " It looks transposed." if rows == height * width else ""
            raise TaskError(
                "instrument.matrix",
                f"found shape {matrix.shape}, expected (m, {height * width}): "
                f"one column for each pixel of a {height}×{width} {seen}.{hint}",
            )
        blocks = math.prod(self.block_counts())
        measurements = with_shape(
            "measurements",
            arrays["measurements"],
            (blocks, rows),
            f"for {blocks} block(s) of {height}×{width} and a matrix of {rows} rows",
        )
        return Arranged(
            {"measurements": measurements, "matrix": matrix},
            Grid(self.shape),
            operator_flops=4.0 * max(blocks, 16) * matrix.size,  # One block is bound by memory.
            working_bytes=8 * matrix.size + 40 * min(rows, columns) ** 2,
        )
