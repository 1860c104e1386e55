"""The task of compressive coherent imaging."""

import math
from typing import Annotated, ClassVar, Literal

from ...grid import Grid
from ...task.arrays import ArrayRef, Arrays, Layout, with_rank, with_shape
from ...task.errors import TaskError
from ...task.instrument import Arranged, Side, SpeckleSpec


class SpeckleMatrix(SpeckleSpec):
    """Compressive coherent looks: a matrix times the speckled scene. The result is amplitude."""

    kind: Literal["speckle_matrix"]
    looks: Annotated[ArrayRef, Layout(2, complex=True)]
    """(L, m). Complex looks mean circular complex speckle, real looks real speckle."""
    matrix: Annotated[ArrayRef, Layout(2, complex=True)]
    """(m, H·W), real or complex, for pixels in C order."""
    shape: tuple[Side, Side]
    """The image's [H, W]."""

    sample_side: ClassVar[int] = 64  # The matrix grows with the fourth power of the side.
    memory_advice: ClassVar[str] = (
        "If the matrix is a Fourier aperture, use speckle_aperture, which needs no matrix."
    )

    def arrange(self, arrays: Arrays) -> Arranged:
        pixels = math.prod(self.shape)
        matrix = with_rank("matrix", arrays["matrix"], 2, f"(m, {pixels})")
        rows = len(matrix)
        with_shape("matrix", matrix, (rows, pixels), f"for an image of shape {self.shape}")
        looks = with_rank("looks", arrays["looks"], 2, f"(L, {rows})")
        if looks.shape == (rows, 1):
            looks = looks.T
        if looks.shape[1] != rows:
            raise TaskError(
                "instrument.looks",
                f"found shape {looks.shape}, expected (L, {rows}) for a matrix of {rows} rows.",
            )
        parts = 2 if matrix.dtype.kind == "c" else 1
        return Arranged(
            {"looks": looks, "matrix": matrix},
            Grid(self.shape),
            operator_flops=2.5 * parts**2 * rows * matrix.size,
            working_bytes=parts * (4 * matrix.size + 32 * rows**2),
        )
