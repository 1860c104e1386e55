"""The task of an ordinary camera or microscope."""

import math
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ...grid import Grid
from ...task.arrays import ArrayRef, Arrays, Layout, long_axes, with_rank, with_shape
from ...task.instrument import Arranged, InstrumentSpec


class Camera(InstrumentSpec):
    """Denoising, deblurring, super-resolution and inpainting of a grey or RGB picture."""

    kind: Literal["camera"]
    image: Annotated[ArrayRef, Layout(2)]
    """(h, w) or (h, w, 3)."""
    psf: Annotated[ArrayRef | None, Layout(2)] = None
    """The blur, on the result's grid, centred at index size // 2. It is scaled to sum 1."""
    downsample: Annotated[int, Field(ge=1, le=16)] = 1
    """Each pixel is the mean of this many squared; the result is this many times larger."""
    valid: Annotated[ArrayRef | None, Layout(2)] = None
    """(h, w), or like `image`: non-zero at usable pixels."""
    nonnegative: bool | None = None
    """No pixel is darker than no light at all. Left out, it is true for photon counts."""

    scenes: ClassVar = "colour"
    has_shot_noise: ClassVar[bool] = True

    def arrange(self, arrays: Arrays) -> Arranged:
        given = arrays["image"]
        colour = long_axes(given) == 3 and given.squeeze().shape[-1] == 3
        image = with_rank("image", given, 2 + colour, "(h, w) or (h, w, 3)")
        sides = (image.shape[0] * self.downsample, image.shape[1] * self.downsample)
        arranged, scene = {"image": image}, math.prod(sides + image.shape[2:])
        if "psf" in arrays:
            psf = arranged["psf"] = with_rank("psf", arrays["psf"], 2, "two axes")
            scene = math.prod([sides[0] + len(psf), sides[1] + psf.shape[1], *image.shape[2:]])
        if "valid" in arrays:
            expected = image.shape[: max(2, long_axes(arrays["valid"]))]
            valid = with_shape("valid", arrays["valid"], expected, "like image")
            arranged["valid"] = valid.reshape(expected + (1,) * (image.ndim - valid.ndim))
        return Arranged(
            arranged,
            picture_grid(sides + image.shape[2:]),
            operator_flops=(4000.0 if "psf" in arrays else 100.0) * scene,
            working_bytes=700 * scene - 600 * math.prod(sides + image.shape[2:]),
        )


def picture_grid(shape: tuple[int, ...]) -> Grid:
    return Grid(shape, "YXC"[: len(shape)])
