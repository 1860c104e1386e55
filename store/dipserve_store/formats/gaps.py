"""Values that a file marks as holding no data become NaN, which a task takes as not measured."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dipserve_models.task import Array


def gap_type(stored: DTypeLike) -> np.dtype[Any]:
    """The smallest type that holds both NaN and the stored values."""
    return np.result_type(stored, np.float32)


def with_gaps(values: Array, gaps: Array) -> Array:
    marked = values.astype(gap_type(values.dtype), copy=False)
    marked[gaps] = np.nan
    return marked
