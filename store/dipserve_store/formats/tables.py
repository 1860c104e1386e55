"""Tables of numbers in text: CSV in its regional forms, or columns set apart by tabs or spaces."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dipserve_models.task import Array

from .entries import ONLY_ARRAY, Entry, Unreadable, check_size, entry

Row = tuple[int, list[str]]
"""A line's number, and its cells."""

_COMMENT_MARKS = ("#", "%")
_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_MINUS_AND_SPACES = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " "})


def scan(path: Path, limit: float) -> Iterator[Entry]:
    check_size([path.stat().st_size], "u1", limit)
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    if "\0" in text:
        raise Unreadable("is binary, not a table of numbers in text")
    lines = [
        (number, line)
        for number, line in enumerate(text.translate(_MINUS_AND_SPACES).splitlines(), 1)
        if line.strip(' \t,;|"\x1a') and not _is_comment(line)
    ]
    if not lines:
        raise Unreadable("is empty: it has no numbers")
    values = _table(lines)
    yield entry(ONLY_ARRAY, values.shape, values.dtype, values.view)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(_COMMENT_MARKS) and not line.lstrip().startswith("#N/A")


def _table(lines: list[tuple[int, str]]) -> Array:
    delimiter = _delimiter(lines[-1][1].strip())
    if len(lines) > 2 and delimiter is None:
        delimiter = _delimiter(lines[len(lines) // 2][1].strip())
    rows = [(number, _cells(line, delimiter)) for number, line in lines]
    first = next((index for index, (_, cells) in enumerate(rows) if _is_data(cells)), None)
    if first is None:
        raise Unreadable(f"has no row of numbers. Line {lines[-1][0]} is {lines[-1][1][:40]!r}")
    heading, rows = rows[first - 1][1] if first else [], rows[first:]
    _check_not_split_decimals(rows, delimiter)
    rows = _rectangular(rows)
    if len(rows) > 1 and _is_numbered_heading(rows):
        heading, rows = rows[0][1], rows[1:]
    if heading[:1] == [""] and _counts([cells[0] for _, cells in rows]):
        rows = [(number, cells[1:]) for number, cells in rows]  # pandas and R number their rows.
    return _numbers(_with_decimal_points(rows))


def _delimiter(line: str) -> str | None:
    """None stands for runs of spaces."""
    for delimiter in ";\t|":
        if delimiter in line:
            return delimiter
    spaced_decimal_commas = re.search(r"\d,\d\S* +[-+]?\d", line)
    return "," if "," in line and not spaced_decimal_commas else None


def _cells(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return line.replace('"', " ").replace(";", " ").split()
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]


def _is_data(cells: list[str]) -> bool:
    """Titles and headings hold words. A row of numbers with one bad cell is still data."""
    filled = [cell for cell in cells if cell.lower() not in _MISSING]
    numeric = sum(_parse(cell.replace(",", ".")) is not None for cell in filled)
    if len(filled) == 1:
        return bool(numeric or re.fullmatch(r"[-+\d.,' ]+", filled[0]))
    return 2 * numeric > len(filled)


def _check_not_split_decimals(rows: list[Row], delimiter: str | None) -> None:
    """One column of 0,25 and 1,05 looks like two columns of integers."""
    if delimiter == "," and all(len(cells) <= 2 for _, cells in rows):
        for number, cells in rows:
            if re.fullmatch(r"-0,\d+|-?\d+,0\d+", line := ",".join(cells)):
                raise Unreadable(
                    f"has {line!r} on line {number}, which may be one number or two. "
                    "Write decimals with a point"
                )


def _rectangular(rows: list[Row]) -> list[Row]:
    """Drops the empty columns that spreadsheets leave at the edges."""
    filled = {index for _, cells in rows for index, cell in enumerate(cells) if cell}
    start, stop = min(filled), max(filled) + 1
    for number, cells in rows:
        if len(cells) < stop:
            longest = next(number for number, cells in rows if len(cells) >= stop)
            raise Unreadable(
                f"has {len(cells)} values on line {number} and {stop} on line {longest}. "
                "It is truncated, or holds more than one table"
            )
    return [(number, cells[start:stop]) for number, cells in rows]


def _counts(cells: list[str]) -> bool:
    """Whether the cells are 0, 1, 2... or 1, 2, 3..."""
    return any(
        all(cell == str(index) for index, cell in enumerate(cells, start)) for start in (0, 1)
    )


def _is_numbered_heading(rows: list[Row]) -> bool:
    """pandas heads unnamed columns 0, 1, 2..."""
    number, cells = rows[0]
    if cells[0] == "" and _counts(cells[1:]):
        return _counts([cells[0] for _, cells in rows[1:]])
    if cells[0] != "0" or len(cells) < 3 or not _counts(cells):
        return False
    if any(re.search("[.,]", cell) for cell in rows[1][1]):
        return True
    raise Unreadable(
        f"counts 0, 1, 2... on line {number}, which may be headings or values. "
        "Delete that line, or write its first value as 0.0"
    )


def _with_decimal_points(rows: list[Row]) -> list[Row]:
    commas = [(number, cell) for number, cells in rows for cell in cells if "," in cell]
    if not commas:
        return rows
    has_points = any("." in cell for _, cells in rows for cell in cells)
    if has_points or all(_GROUPED.fullmatch(cell) for _, cell in commas):
        number, cell = commas[0]
        raise Unreadable(
            f"has {cell[:40]!r} on line {number}, where the comma may mark decimals or thousands. "
            "Write decimals with a point, and no thousands separator"
        )
    return [(number, [cell.replace(",", ".") for cell in cells]) for number, cells in rows]


def _numbers(rows: list[Row]) -> Array:
    try:
        return np.array([cells for _, cells in rows], dtype=float)
    except ValueError:
        pass  # Some cells are missing, complex or wrong, which takes a slower look.
    values = np.empty((len(rows), len(rows[0][1])), complex)
    for row, (number, cells) in zip(values, rows, strict=True):
        for column, cell in enumerate(cells):
            if (value := _parse(cell)) is None:
                raise Unreadable(
                    f"has {cell[:40]!r} on line {number}, column {column + 1}, "
                    "which is not a number"
                )
            row[column] = value
    return values if values.imag.any() else values.real


def _parse(cell: str) -> complex | None:
    if cell.lower() in _MISSING:
        return np.nan
    try:
        # MATLAB writes 1+2i. A lone i or j is a heading.
        return None if cell in "ijIJ" else complex(re.sub(r"i$", "j", cell))
    except ValueError:
        return None
