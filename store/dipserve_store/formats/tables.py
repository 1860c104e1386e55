"""Reads a table of numbers in text by the manual's rules, or names what is doubtful about it."""

import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dipserve_models.task import Array

from .entries import ONLY_ARRAY, Entry, Unreadable, entry
from .table_rows import Row, Rows

MAX_BYTES = 2**28

_TOP_CELLS, _NO_CHANCE = 10_000, 5
_SUMMARIES = {"total", "sum", "mean", "average"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPLIT_DECIMAL = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_LEADING_ZERO = re.compile(r"-0,\d+|-?\d+,0\d+")


def scan(path: Path, limit: float) -> Iterator[Entry]:
    if path.stat().st_size > min(limit, MAX_BYTES):
        raise Unreadable(f"is a table of over {min(limit, MAX_BYTES):,} bytes. Save it as .npy")
    rows = Rows(path)
    top = _top(rows)
    skipped, start = _labels(rows.heading, top)
    height, stop, gaps, dtype = _measure(rows, skipped, start)
    _check_decimal_commas(rows, top)
    is_headed = bool(skipped) or sum(map(bool, rows.heading)) >= stop - start
    _check_no_numbering([row.cells[start:stop] for row in top[skipped:]], is_headed)

    def load() -> Array:
        values: Array = np.full((height, stop - start), math.nan, dtype)
        kept = itertools.islice((row for row in rows if row.cells or gaps), skipped, None)
        for index, row in enumerate(kept):
            if any(row.cells):
                values[index] = row.values[start:stop]
        return values

    yield entry(ONLY_ARRAY, (height, stop - start), dtype, load)


def _top(rows: Rows) -> list[Row]:
    filled = (row for row in rows if any(row.cells))
    if (first := next(filled, None)) is None:
        raise Unreadable("is empty, or has no row of numbers")
    return [first, *itertools.islice(filled, max(_NO_CHANCE, _TOP_CELLS // len(first.cells)))]


def _labels(heading: list[str], top: list[Row]) -> tuple[int, int]:
    """How many rows at the top, and columns at the left, are plainly no values."""
    first, side = top[0].cells, [row.cells[0] for row in top]
    if len(top) > 1 and len(first) > 1:
        # pandas and R put an empty heading, or none, over their row numbers.
        unnamed = heading[:1] == [""] and len(heading) == len(first) and all(heading[1:])
        numbered = all(map(str.isdecimal, side)) and _is_sorted(side)
        if unnamed or (
            len(heading) == len(first) - 1 and numbered and (heading[1:] or side[0] == "1")
        ):
            return 0, 1
        cornered = not _starts_a_number(first[0]) and all(side[1:]) and _step(first[1:]) == 1
        if cornered and (first[1] == "0" or _step(side[1:]) == 1):
            return 1, 1
        has_decimals = re.search("[.,]", "".join(top[1].cells))
        if first[:3] == ["0", "1", "2"] and _step(first) and has_decimals and not heading:
            return 1, 0
    start = 0
    for at, column in enumerate(zip(*(row.cells for row in top), strict=False)):
        if any(map(_starts_a_number, column)):
            break
        is_margin = len(heading) == len(first) and not heading[at] and not any(column)
        start = at + 1 if is_margin or any(row.values[at] is None for row in top) else start
    return 0, start


def _measure(rows: Rows, skipped: int, start: int) -> tuple[int, int, bool, type]:
    """The height, where the columns stop, whether blank lines are rows, and the type."""
    height, blank, is_complex, marks = 0, 0, False, _Marks(rows.delimiter)
    widest, narrowest = (start + 1, 0), (math.inf, Row(0, [], []))
    for row in itertools.islice(rows, skipped, None):
        height, blank = height + bool(row.cells), blank + (not row.cells)
        if not any(row.cells):
            continue
        if start and row.cells[0].lower() in _SUMMARIES:
            raise Unreadable(f"has a row of {row.cells[0]!r} on line {row.line}. Delete that row")
        end = len(row.cells)  # Notes and empty cells may follow the values.
        while end > start and (not row.cells[end - 1] or _is_word(row, end - 1)):
            end -= 1
        room = row.values.index(None, start) if None in row.values[start:] else len(row.cells)
        widest = max(widest, (end, row.line), key=lambda each: each[0])
        narrowest = min(narrowest, (room, row), key=lambda each: each[0])
        is_complex = is_complex or complex in map(type, row.values)
        marks.add(row.line, row.cells[start:end])
    marks.check()
    (stop, line), (room, row) = widest, (int(narrowest[0]), narrowest[1])
    if room < min(stop, len(row.cells)):
        found = f"{row.cells[room][:40]!r} on line {row.line}, column {room + 1}"
        raise Unreadable(f"has {found}, which is not a number")
    if room < stop:
        raise Unreadable(
            f"has {room} value(s) on line {row.line} and {stop} on line {line}. "
            "It is truncated, or holds more than one table"
        )
    # An empty last column looks like a delimiter that ends each line, unless it is called for.
    named = max((at + 1 for at, name in enumerate(rows.heading[:room]) if name), default=0)
    stop = room if named < stop and room - start == height > 2 else max(stop, named)
    gaps = stop == 1 and not 1 < blank == height - 1  # That would be double spacing.
    return height + gaps * blank, stop, gaps, complex if is_complex else float


class _Marks:
    """Finds commas and points that may be for thousands, as in 1,234 or the German 1.234."""

    def __init__(self, delimiter: str) -> None:
        self._suspects = ",." if delimiter == ";" else ","
        self._first: dict[str, str] = {}
        self._all_grouped = True

    def add(self, line: int, cells: list[str]) -> None:
        for mark in ",.":
            if (self._all_grouped or mark not in self._first) and mark in "".join(cells):
                marked = [cell for cell in cells if mark in cell]
                self._first.setdefault(mark, f"{marked[0][:40]!r} on line {line}")
                self._all_grouped &= all(map(_GROUPED.fullmatch, marked))

    def check(self) -> None:
        found = [self._first[mark] for mark in self._suspects if mark in self._first]
        if found and (self._all_grouped or len(self._first) == 2):
            raise Unreadable(
                f"has {found[0]}, whose marks may be for decimals or thousands. "
                "Save it with commas between cells, decimal points and no thousands separator"
            )


def _check_decimal_commas(rows: Rows, top: list[Row]) -> None:
    """One column of 0,25 and 1,75 looks like two columns of whole numbers."""
    lines = {",".join(row.cells): row.line for row in top if len(row.cells) == 2}
    found = list(filter(_LEADING_ZERO.fullmatch, lines))
    if len(rows.heading) != 2 and all(map(_SPLIT_DECIMAL.fullmatch, lines)):
        found += lines
    if found and rows.delimiter == ",":
        raise Unreadable(
            f"has {found[0][:40]!r} on line {lines[found[0]]}, which may be one number or two. "
            "Write decimals with a point, or give two columns a heading such as a,b"
        )


def _check_no_numbering(cells: list[list[str]], is_headed: bool) -> None:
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


def _is_word(row: Row, column: int) -> bool:
    return row.values[column] is None and row.cells[column][0].isalpha()
