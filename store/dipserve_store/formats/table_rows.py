"""Reads a text file's rows with Python's `csv` parser, holding one line at a time."""

import csv
import functools
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from .entries import Unreadable

MAX_LINES = MAX_COLUMNS = 2**21

_MAX_LINE_LENGTH, _SAMPLE = 2**25, 2**18
_SHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A|#+(?=[,;\t]))")
_NEARLY_NUMBER = re.compile(rf"[-+(]?[\d.,'．， ]+([eE][-+]?\d+)?[-)%]?|{_SHEET_ERROR.pattern}")
_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}
_SPACED = re.compile(r"\d +(?!\d{3}\b)[-+]?\d|^-?\d+,\d+( +-?\d+,\d+)+$")
"""Numbers that are parted by spaces, so that any comma marks decimals."""


class Row(NamedTuple):
    line: int
    cells: list[str]
    values: Sequence[complex | None]
    """NaN for a cell that is not measured, and None for one that is no number."""

    def is_numbers(self) -> bool:
        """Titles and headings hold words. A row of numbers with one bad cell is still one."""
        if None not in self.values:
            return any(self.cells)
        pairs = [pair for pair in zip(self.cells, self.values, strict=True) if pair[0]]
        numeric = [each is not None or bool(_NEARLY_NUMBER.fullmatch(cell)) for cell, each in pairs]
        return numeric[0] or 2 * sum(numeric) > len(numeric)


_BLANK, _EMPTY = Row(0, [], []), Row(0, [""], [math.nan])


class Rows:
    """From the first row of numbers to the last. Each walk reads the file anew."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            start = file.read(_SAMPLE)
        self._path, self._encoding = path, json.detect_encoding(start)
        sample = start.decode(self._encoding, errors="replace")
        if "\0" in sample[:1024]:
            raise Unreadable("is binary, not a table of numbers in text")
        digits = Counter({" ": 0})
        for line in itertools.filterfalse(_is_comment, sample.splitlines()):
            digits[_delimiter(line.strip())] += sum(map(line.count, "0123456789"))
        self.delimiter = digits.most_common(1)[0][0]
        self.heading: list[str] = []
        """The last line of words above the rows, once a walk has begun."""

    def __iter__(self) -> Iterator[Row]:
        width, words, blank, empty = 0, None, 0, 0
        for row in self._every():
            if not row.is_numbers():  # It is held back, since it may lie below the table.
                blank, empty = blank + (not row.cells), empty + bool(row.cells)
                words, empty = (row, 0) if any(row.cells) else (words, empty)
                continue
            if not width:
                width, self.heading = len(row.cells), words.cells if words else []
                # In a single column, "" is a cell wherever it lies.
                yield from [_EMPTY] * empty * (width == 1)
            elif words:
                raise Unreadable(
                    f"has {' '.join(words.cells)[:40]!r} on line {words.line}, between rows of "
                    "numbers. Keep one table in a file, and write NaN for a missing value"
                )
            elif blank or empty:
                yield from [_BLANK] * blank + [_EMPTY] * empty
            words, blank, empty = None, 0, 0
            yield row
        yield from [_EMPTY] * empty * (width == 1 and not words)

    def _every(self) -> Iterator[Row]:
        with self._path.open(encoding=self._encoding, errors="replace") as file:
            reader = csv.reader(self._lines(file), delimiter=self.delimiter, skipinitialspace=True)
            yield from (_row(reader.line_num, cells) for cells in reader if cells != ["#"])

    def _lines(self, file: IO[str]) -> Iterator[str]:
        for number, line in enumerate(iter(functools.partial(file.readline, _MAX_LINE_LENGTH), "")):
            if number == MAX_LINES:
                raise Unreadable(f"is a table of over {MAX_LINES:,} lines. Save it as .npy")
            if len(line) == _MAX_LINE_LENGTH or line.count(self.delimiter) > MAX_COLUMNS:
                raise Unreadable(f"has too much on line {number + 1}. Save it as .npy")
            line = line.replace("−", "-").replace("\xa0", " ").replace("\u202f", " ")
            line = line.replace('"', "") if line.count('"') % 2 else line  # No cell spans lines.
            line = line.replace("\t", " ") if self.delimiter == " " else line
            yield "#" if _is_comment(line) else line.strip(" \n\x1a")


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "%")) and not _SHEET_ERROR.match(line.lstrip())


def _delimiter(line: str) -> str:
    commas = "," in line and not _SPACED.search(line)
    return next((each for each in ";\t|" if each in line), "," if commas else " ")


def _row(line: int, cells: list[str]) -> Row:
    try:
        return Row(line, cells, list(map(float, cells)))
    except ValueError:  # Some cells are missing, complex or words, which takes a slower look.
        cells = [cell.strip() for cell in cells]
        return Row(line, cells, list(map(_value, cells)))


def _value(cell: str) -> complex | None:
    if cell.lower() in _MISSING:
        return math.nan
    # A lone j is a heading, and (1.5) is an accountant's negative; Python would take both.
    if cell in "ijIJ" or (cell.startswith("(") and not cell.endswith("j)")):
        return None
    try:
        value = complex(re.sub("i$", "j", cell.replace(",", ".")))  # MATLAB writes 1+2i.
    except ValueError:
        return None
    return value if value.imag else value.real
