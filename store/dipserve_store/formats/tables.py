"""Tables of numbers in text: CSV in its regional forms, or columns set apart by tabs or spaces."""

import contextlib
import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dipserve_models.task import Array

from .entries import ONLY_ARRAY, Entry, Unreadable, entry

Row = tuple[int, list[str]]
"""A line's number, and its cells."""

MAX_BYTES, MAX_LINES = 2**28, 2**21

_SHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A|#+(?=[,;\t]))")
_NEARLY_NUMBER = re.compile(rf"[-+(]?[\d.,'．， ]+([eE][-+]?\d+)?[-)%]?|{_SHEET_ERROR.pattern}")
_WORD = re.compile(r"[^\W\d]")
_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_MINUS_AND_SPACES = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " "})


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with path.open("rb") as file:
        start = file.read(1024)
    encoding = json.detect_encoding(start)
    if "\0" in start.decode(encoding, errors="replace"):
        raise Unreadable("is binary, not a table of numbers in text")
    # Text is parsed whole, at many times its size.
    if path.stat().st_size > min(limit, MAX_BYTES):
        raise Unreadable(f"is a table of over {min(limit, MAX_BYTES):,} bytes. Save it as .npy")
    text = path.read_text(encoding, errors="replace")
    if text.count("\n") > MAX_LINES:
        raise Unreadable(f"is a table of over {MAX_LINES:,} lines. Save it as .npy")
    lines = [
        (number, line)
        for number, line in enumerate(text.translate(_MINUS_AND_SPACES).split("\n"), 1)
        if line.strip(' \t,;|"\x1a') and not _is_comment(line)
    ]
    if not lines:
        raise Unreadable("is empty: it has no numbers")
    values = _table(lines)
    yield entry(ONLY_ARRAY, values.shape, values.dtype, values.view)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "%")) and not _SHEET_ERROR.match(line.lstrip())


def _table(lines: list[tuple[int, str]]) -> Array:
    delimiter = _delimiter(lines[-1][1].strip())
    if len(lines) > 2 and delimiter is None:
        delimiter = _delimiter(lines[len(lines) // 2][1].strip())
    rows = ((number, _cells(line, delimiter)) for number, line in lines)
    heading: list[str] = []
    for first in rows:
        if _is_data(first[1]):
            break
        heading = first[1]
    else:
        raise Unreadable(f"has no row of numbers. Line {lines[-1][0]} is {lines[-1][1][:40]!r}")
    if delimiter != ";" and len(first[1]) > 2 and not _counts(first[1]) and heading[:1] != [""]:
        with contextlib.suppress(ValueError):  # A large matrix is plain, and NumPy is far quicker.
            body = [line for number, line in lines if number >= first[0]]
            return np.loadtxt(body, delimiter=delimiter, comments=None, ndmin=2)
    return _untidy_table([first, *rows], heading, delimiter)


def _untidy_table(rows: list[Row], heading: list[str], delimiter: str | None) -> Array:
    _check_not_split_decimals(rows, delimiter)
    start, stop = _number_columns(rows, heading)
    heading, rows = heading[start:], [(number, cells[start:stop]) for number, cells in rows]
    if len(rows) > 1 and _is_numbered_heading(rows):
        heading, rows = rows[0][1], rows[1:]
    if heading[:1] == [""] and _counts([cells[0] for _, cells in rows]):
        rows = [(number, cells[1:]) for number, cells in rows]  # pandas and R number their rows.
    return _numbers(_with_decimal_points(rows, delimiter))


def _delimiter(line: str) -> str | None:
    """None stands for runs of spaces."""
    for delimiter in ";\t|":
        if delimiter in line:
            return delimiter
    spaced = re.search(r"\d +(?!\d{3}\b)[-+]?\d", line)  # Then any comma marks decimals.
    return "," if "," in line and not spaced else None


def _cells(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return line.replace('"', " ").replace(";", " ").split()
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]


def _is_data(cells: list[str]) -> bool:
    """Titles and headings hold words. A row of numbers with one bad cell is still data."""
    filled = [cell for cell in cells if cell]
    numeric = [
        cell for cell in filled if _parse(cell) is not None or _NEARLY_NUMBER.fullmatch(cell)
    ]
    return bool(numeric) and (2 * len(numeric) > len(filled) or filled[0] == numeric[0])


def _check_not_split_decimals(rows: list[Row], delimiter: str | None) -> None:
    """One column of 0,25 and 1,05 looks like two columns of integers."""
    if delimiter == "," and all(len(cells) <= 2 for _, cells in rows):
        for number, cells in rows:
            if re.fullmatch(r"-0,\d+|-?\d+,0\d+", line := ",".join(cells)):
                raise Unreadable(
                    f"has {line!r} on line {number}, which may be one number or two. "
                    "Write decimals with a point"
                )


def _number_columns(rows: list[Row], heading: list[str]) -> tuple[int, int]:
    """Where the numbers start and stop, leaving out blank columns and notes at the edges."""
    filled = {
        index
        for _, cells in rows
        for index, cell in enumerate(cells)
        if cell and (not _WORD.match(cell) or _parse(cell) is not None)
    }
    if len(heading) == len(rows[0][1]):  # A blank column with a heading is missing values.
        used = {index for _, cells in rows for index, cell in enumerate(cells) if cell}
        filled |= {index for index, name in enumerate(heading) if name} - used
    start, stop = min(filled), max(filled) + 1
    for number, cells in rows:
        if len(cells) < stop:
            longest = next(number for number, cells in rows if len(cells) >= stop)
            raise Unreadable(
                f"has {len(cells)} value(s) on line {number} and {stop} on line {longest}. "
                "It is truncated, or holds more than one table"
            )
    return start, stop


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


def _with_decimal_points(rows: list[Row], delimiter: str | None) -> list[Row]:
    commas, points = (
        [(number, cell) for number, cells in rows for cell in cells if mark in cell]
        for mark in ",."
    )
    # Where semicolons part the cells, 1.234 may be a German thousand.
    doubtful = commas or (points if delimiter == ";" else [])
    if doubtful and ((commas and points) or all(_GROUPED.fullmatch(cell) for _, cell in doubtful)):
        number, cell = doubtful[0]
        raise Unreadable(
            f"has {cell[:40]!r} on line {number}, whose marks may be for decimals or thousands. "
            "Save it with commas between cells, decimal points and no thousands separator"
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
    # A lone j is a heading, and (1.5) is an accountant's negative; Python would take both.
    if cell in "ijIJ" or (cell.startswith("(") and not cell.endswith("j)")):
        return None
    try:
        return complex(re.sub(r"i$", "j", cell))  # MATLAB writes 1+2i.
    except ValueError:
        return None
