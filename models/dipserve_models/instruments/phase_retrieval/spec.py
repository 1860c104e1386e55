"""The task of coded diffraction."""

from typing import Annotated, ClassVar, Literal

import numpy as np

from ...grid import Grid
from ...task.arrays import ArrayRef, Arrays, Layout, long_axes, with_rank, with_shape
from ...task.instrument import Arranged, InstrumentSpec


class PhaseRetrieval(InstrumentSpec):
    """Coded diffraction patterns: the magnitude of the Fourier transform of mask times object."""

    kind: Literal["phase_retrieval"]
    measurements: Annotated[ArrayRef, Layout(3)]
    """(K, H, W): one pattern for each mask."""
    masks: Annotated[ArrayRef, Layout(3, complex=True)]
    """(K, H, W), real or complex."""
    quantity: Literal["amplitude", "intensity"]
    """What the detector recorded."""
    centered: bool | None = None
    """Zero frequency lies in the middle of each pattern, not in the corner. Left out, it is found
    from the data."""
    real: bool | None = None
    """The object is real; a complex one has a free global phase. Left out, it is found from the
    data."""
    valid: Annotated[ArrayRef | None, Layout(2)] = None
    """(H, W) or (K, H, W): non-zero at usable detector pixels."""

    scenes: ClassVar = "complex"
    has_shot_noise: ClassVar[bool] = True

    def arrange(self, arrays: Arrays) -> Arranged:
        patterns = with_rank("measurements", arrays["measurements"], 3, "(K, H, W)")
        arranged = {
            "measurements": patterns,
            "masks": with_shape("masks", arrays["masks"], patterns.shape, "like measurements"),
        }
        if "valid" in arrays:
            shape = patterns.shape[long_axes(arrays["valid"]) < 3 :]
            valid = with_shape("valid", arrays["valid"], shape, "like measurements")
            arranged["valid"] = np.broadcast_to(valid, patterns.shape)
        return Arranged(
            arranged,
            Grid(patterns.shape[1:]),
            operator_flops=4000.0 * patterns.size,
            working_bytes=100 * patterns.size,
        )
