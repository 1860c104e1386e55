"""The task of a detected speckle image."""

from typing import Annotated, Literal

from pydantic import Field

from ...grid import Grid
from ...task.arrays import ArrayRef, Arrays, Layout, with_rank
from ...task.instrument import Arranged, SpeckleSpec


class SpeckleImage(SpeckleSpec):
    """Detected speckled images with no phase, as from OCT or ground-range SAR."""

    kind: Literal["speckle_image"]
    images: Annotated[ArrayRef, Layout(2)]
    """(L, H, W) or (H, W)."""
    quantity: Literal["amplitude", "intensity", "db", "display"]
    """What the values are; `display` is grey values on an unknown logarithmic scale. The result is
    in the same quantity."""
    looks: Annotated[float, Field(gt=0, le=1e6)] | None = None
    """The effective number of looks in each image. Left out, it is estimated."""

    def arrange(self, arrays: Arrays) -> Arranged:
        images = with_rank("images", arrays["images"], 3, "(L, H, W) or (H, W)")
        return Arranged(
            {"images": images},
            Grid(images.shape[1:]),
            operator_flops=5_000.0 * images.size,
            working_bytes=60 * images.size,
        )
