"""The task of coherent imaging through a Fourier aperture."""

from typing import Annotated, Literal

from ...grid import Grid
from ...task.arrays import ArrayRef, Arrays, Layout, with_rank, with_shape
from ...task.errors import TaskError
from ...task.instrument import Arranged, SpeckleSpec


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
            Grid(looks.shape[1:]),
            operator_flops=20_000.0 * looks.size,
            working_bytes=100 * looks.size,
        )
