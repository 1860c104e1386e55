"""What every raw format says of a scan: a row for each readout, and the grids that they fill."""

import enum
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from dipserve_models.task import Array

_ROUNDING = 1.1  # Scanners round the number of lines up, to suit their segments and acceleration.


class Purpose(enum.IntEnum):
    IMAGE = 0
    REFERENCE = 1
    """A separate scan for the coil maps, with another contrast."""
    NOISE = 2
    PHASE_CORRECTION = 3
    OTHER = 4


COUNTERS = ("repetition", "set", "phase", "contrast", "slice")
"""What tells the items of a series apart, the slowest first."""

ROW = np.dtype(
    [
        ("purpose", "u1"),
        *((name, "i8") for name in COUNTERS),
        ("line", "i8"),  # Counted from the centre of k-space.
        ("partition", "i8"),
        ("coils", "i8"),
        ("samples", "i8"),  # As stored, with those that are discarded.
        ("discard_pre", "i8"),
        ("discard_post", "i8"),
        ("centre", "i8"),  # The echo's sample, as the file states it.
        ("reversed", "?"),
        ("dwell", "f8"),  # 0 if unknown.
        ("position", "f8", 3),
        ("normal", "f8", 3),
    ]
)


@dataclass(frozen=True)
class Extent:
    """One axis of k-space."""

    size: int
    """Steps that give the image its stated pixel size, over the whole encoded field of view."""
    kept: int
    """Pixels that are left without the oversampling."""

    @classmethod
    def between(cls, encoded: int, encoded_mm: float, wanted: int, wanted_mm: float) -> "Extent":
        """From the encoded and the wanted matrix and field of view; 0 is unknown."""
        wanted = wanted or encoded
        oversampling = encoded_mm / wanted_mm if encoded_mm and wanted_mm else encoded / wanted
        size = round(wanted * oversampling)
        if encoded > _ROUNDING * size:  # Detail that was measured is not thrown away.
            size = encoded
        return cls(size, min(size, round(size / oversampling)))


@dataclass(frozen=True)
class Acquisitions:
    rows: Array
    """Of type `ROW`, in the order acquired."""
    read: Callable[[Array], Iterator[Array]]
    """Given a mask over `rows`, each of those readouts as it is stored: (coils, samples)."""
    lines: Extent
    readout: Extent
    multiband_factor: int = 1
    ramp_sampled: bool = False


def lengths(rows: Array) -> Array:
    """Samples that are not discarded."""
    kept: Array = rows["samples"] - rows["discard_pre"] - rows["discard_post"]
    return kept
