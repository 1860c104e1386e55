"""The tasks of coherent imaging."""

import math
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ..arrays import ArrayRef, Arrays, Layout, with_rank, with_shape
from ..errors import TaskError
from .base import Arranged, InstrumentSpec, Side


class SpeckleSpec(InstrumentSpec):
    methods: ClassVar[tuple[str, ...]] = ("bagged_dip", "classical")


class SpeckleMatrix(SpeckleSpec):
    """Compressive coherent looks: a matrix times the speckled scene. The result is amplitude."""

    kind: Literal["speckle_matrix"]
    looks: Annotated[ArrayRef, Layout(2, complex=True)]
    """(L, m). Complex looks mean circular complex speckle, real looks real speckle."""
    matrix: Annotated[ArrayRef, Layout(2, complex=True)]
    """(m, H·W), real or complex, for pixels in C order."""
    shape: tuple[Side, Side]
    """The image's [H, W]."""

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
            self.shape,
            operator_flops=2.5 * parts**2 * rows * matrix.size,
            working_bytes=parts * (4 * matrix.size + 32 * rows**2),
        )


class SpeckleAperture(SpeckleSpec):
    """Holography and single-look complex SAR: speckle seen through a Fourier aperture."""

    kind: Literal["speckle_aperture"]
    looks: Annotated[ArrayRef, Layout(2, complex=True)]
    """(L, H, W) or (H, W), complex."""
    aperture: Annotated[ArrayRef | None, Layout(2, complex=True)] = None
    """(H, W), centred. Left out, it is estimated and scaled to mean square 1."""

    def arrange(self, arrays: Arrays) -> Arranged:
        looks = with_rank("looks", arrays["looks"], 3, "(L, H, W) or (H, W)")
        if looks.dtype.kind != "c":
            raise TaskError(
                "instrument.looks",
                f"found real values ({looks.dtype}), expected a complex field. A recorded fringe "
                "image must be demodulated first; for detected images, use speckle_image.",
            )
        arranged = {"looks": looks}
        if "aperture" in arrays:
            arranged["aperture"] = with_shape(
                "aperture", arrays["aperture"], looks.shape[1:], "like one look"
            )
        return Arranged(
            arranged,
            looks.shape[1:],
            operator_flops=60_000.0 * (looks.size + 4 * looks[0].size),
            working_bytes=80 * (looks.size + 4 * looks[0].size),
        )


class SpeckleImage(SpeckleSpec):
    """Detected speckled images with no phase, as from OCT or ground-range SAR."""

    kind: Literal["speckle_image"]
    images: Annotated[ArrayRef, Layout(2)]
    """(L, H, W) or (H, W)."""
    quantity: Literal["amplitude", "intensity", "db"]
    """What the values are. The result is in the same quantity."""
    looks: Annotated[float, Field(gt=0, le=1e6)] | None = None
    """The effective number of looks in each image. Left out, it is estimated."""

    def arrange(self, arrays: Arrays) -> Arranged:
        images = with_rank("images", arrays["images"], 3, "(L, H, W) or (H, W)")
        return Arranged(
            {"images": images},
            images.shape[1:],
            operator_flops=100.0 * images.size,
            working_bytes=60 * images.size,
        )
