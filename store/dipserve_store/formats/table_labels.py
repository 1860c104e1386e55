"""Tells the labels of a table's rows and columns from its values."""

import itertools
import re

import numpy as np

from .entries import Unreadable
from .table_rows import Row, Rows

_TOP_CELLS = 10_000
_NO_CHANCE = 5
"""So many evenly spaced numbers are no accident."""


def top_rows(rows: Rows) -> list[Row]:
    """Enough of the first rows to show the labels."""
    filled = (row for row in rows if any(row.cells))
    if (first := next(filled, None)) is None:
        raise Unreadable("is empty, or has no row of numbers")
    return [first, *itertools.islice(filled, max(_NO_CHANCE, _TOP_CELLS // len(first.cells)))]


def find_labels(heading: list[str], top: list[Row]) -> tuple[int, int]:
    """How many rows at the top, and columns at the left, are plainly no values."""
    first, side = top[0].cells, [row.cells[0] for row in top]
    if len(top) > 1 and len(first) > 1:
        # pandas and R put an empty heading, or none, over their row numbers.
        unnamed = heading[:1] == [""] and len(heading) == len(first) and all(heading[1:])
        one_short = len(heading) == len(first) - 1 and (len(heading) > 1 or side[0] == "1")
        if unnamed or (one_short and all(map(str.isdecimal, side)) and _is_sorted(side)):
            return 0, 1
        # pandas numbers columns that have no names.
        cornered = not _starts_a_number(first[0]) and all(side[1:]) and _step(first[1:]) == 1
        if cornered and (first[1] == "0" or _step(side[1:]) == 1):
            return 1, 1
        has_decimals = re.search("[.,]", "".join(top[1].cells))
        if first[:3] == ["0", "1", "2"] and _step(first) and has_decimals and not heading:
            return 1, 0
    start = 0  # Past columns of words, and empty ones that the heading leaves unnamed.
    for at, column in enumerate(zip(*(row.cells for row in top), strict=False)):
        if any(map(_starts_a_number, column)):
            break
        is_margin = len(heading) == len(first) and not heading[at] and not any(column)
        start = at + 1 if is_margin or any(row.values[at] is None for row in top) else start
    return 0, start


def check_no_numbering(cells: list[list[str]], is_headed: bool) -> None:
    columns = [list(column) for column in zip(*cells, strict=True)]
    if not is_headed and _may_be_numbering(cells):
        which, what, first = "row", "headings", cells[0]
    elif len(cells) >= _NO_CHANCE and _may_be_numbering(columns):
        which, what, first = "column", "row numbers", columns[0]
    else:
        return
    raise Unreadable(
        f"has {', '.join(first[:3])[:60]}... in its first {which}, which may be {what} or values. "
        f"Delete that {which}, or write its first cell as a decimal, such as 0.0, or as NaN"
    )


def _may_be_numbering(lines: list[list[str]]) -> bool:
    """Whether the first of some rows or columns counts, and not as the edge of a ramp does."""
    first, rest = lines[0], [cell for line in lines[1:_NO_CHANCE] for cell in line]
    if len(first) >= _NO_CHANCE and rest:
        is_axis = not first[0] and _is_sorted(first[1:]) and not _is_sorted(lines[1][1:])
        return is_axis or (_step(first) > 0 and not _step(lines[1]))
    if first in (["0"], ["0", "1"]):  # How pandas heads one or two columns.
        return len(lines) > _NO_CHANCE and all("." in cell for cell in rest)
    counts = first[:3] in (["0", "1", "2"], ["1", "2", "3"])
    return counts and bool(rest) and not _step(first + lines[1])


def _is_sorted(cells: list[str]) -> bool:
    steps = np.diff(np.genfromtxt([cell.replace(",", ".") or "nan" for cell in cells]))
    return bool((steps > 0).all() or (steps < 0).all())


def _step(cells: list[str]) -> int:
    """By how much whole numbers count up, or 0 if they do not."""
    if not all(cell.removeprefix("-").isdecimal() for cell in cells):
        return 0
    steps = {int(after) - int(before) for before, after in itertools.pairwise(cells)} or {1}
    return max(steps.pop(), 0) if len(steps) == 1 else 0


def _starts_a_number(cell: str) -> bool:
    return bool(cell) and not cell[0].isalpha()
