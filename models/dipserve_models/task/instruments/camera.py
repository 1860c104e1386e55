"""The task of an ordinary camera or microscope."""

from typing import Annotated, Literal

from pydantic import Field

from ..arrays import ArrayRef, Arrays, Layout, long_axes, with_rank, with_shape
from ..errors import TaskError
from .base import Arranged, InstrumentSpec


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

    def arrange(self, arrays: Arrays) -> Arranged:
        given = arrays["image"]
        colour = long_axes(given) == 3 and given.squeeze().shape[-1] == 3
        image = with_rank("image", given, 2 + colour, "(h, w) or (h, w, 3)")
        shape = (image.shape[0] * self.downsample, image.shape[1] * self.downsample)
        arranged = {"image": image}
        if "psf" in arrays:
            psf = arranged["psf"] = with_rank("psf", arrays["psf"], 2, "two axes")
            if psf.shape[0] > shape[0] or psf.shape[1] > shape[1]:
                raise TaskError(
                    "instrument.psf", f"found shape {psf.shape}, larger than the result {shape}."
                )
        if "valid" in arrays:
            expected = image.shape[: max(2, long_axes(arrays["valid"]))]
            arranged["valid"] = with_shape("valid", arrays["valid"], expected, "like image")
        values = image.size * self.downsample**2
        return Arranged(
            arranged,
            shape + image.shape[2:],
            operator_flops=(4000.0 if "psf" in arrays else 100.0) * values,
            working_bytes=100 * values,
        )
