from typing import Annotated, Literal

from pydantic import Field

from dipserve_models.grid import Grid
from dipserve_models.task.arrays import ArrayRef, Arrays, Layout, with_rank
from dipserve_models.task.instrument import Arranged, InstrumentSpec


class LineScanner(InstrumentSpec):
    """A scanner whose every line is the mean of several rows of the scene."""

    kind: Literal["line_scanner"]
    lines: Annotated[ArrayRef, Layout(2)]
    """(lines, columns)."""
    rows_per_line: Annotated[int, Field(ge=1, le=8)] = 2
    """How many rows of the scene a line covers."""

    def arrange(self, arrays: Arrays) -> Arranged:
        lines = with_rank("lines", arrays["lines"], 2, "(lines, columns)")
        grid = Grid((len(lines) * self.rows_per_line, lines.shape[1]))
        return Arranged({"lines": lines}, grid, operator_flops=100.0 * grid.pixels)
