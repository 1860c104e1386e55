"""Reads a table of numbers in text by the manual's rules, or names what is doubtful about it."""

import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dipserve_models.task import Array

from .entries import ONLY_ARRAY, Entry, Unreadable, entry
from .table_labels import check_no_numbering, find_labels, top_rows
from .table_rows import Row, Rows

MAX_BYTES = 2**28

_SUMMARIES = {"total", "sum", "mean", "average"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPLIT_DECIMAL = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_LEADING_ZERO = re.compile(r"-0,\d+|-?\d+,0\d+")


def scan(path: Path, limit: float) -> Iterator[Entry]:
    if path.stat().st_size > min(limit, MAX_BYTES):
        raise Unreadable(f"is a table of over {min(limit, MAX_BYTES):,} bytes. Save it as .npy")
    rows = Rows(path)
    top = top_rows(rows)
    skipped, start = find_labels(rows.heading, top)
    height, stop, gaps, dtype = _measure(rows, skipped, start)
    _check_decimal_commas(rows, top)
    is_headed = bool(skipped) or sum(map(bool, rows.heading)) >= stop - start
    check_no_numbering([row.cells[start:stop] for row in top[skipped:]], is_headed)

    def load() -> Array:
        values: Array = np.full((height, stop - start), math.nan, dtype)
        kept = itertools.islice((row for row in rows if row.cells or gaps), skipped, None)
        for index, row in enumerate(kept):
            if any(row.cells):
                values[index] = row.values[start:stop]
        return values

    yield entry(ONLY_ARRAY, (height, stop - start), dtype, load)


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


def _is_word(row: Row, column: int) -> bool:
    return row.values[column] is None and row.cells[column][0].isalpha()
