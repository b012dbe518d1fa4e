"""The cells of a column of numbers are read together, since they show one another's decimal mark and unit."""

import logging
import re
from collections import Counter
from contextlib import suppress

from streamnb.errors import Refusal
from streamnb.messages.values.numbers import CURRENCIES_WITH_POINTS, Number, read_number

log = logging.getLogger(__name__)

MANY_VALUES = 10  # this many different numbers with the same word after them are unlikely to be categories
_PLAIN = re.compile(r"[+-]?\d+(\.\d{1,2}|\.\d{4,})?", re.ASCII)


def share_a_unit(cells: list[str]) -> bool:
    """Say whether these cells are many numbers with one unit, which needn't be a common one."""
    units = {number and number.unit_key for number in map(read_number, set(cells))}
    return (
        len(set(cells)) >= MANY_VALUES and len(units) == 1 and bool(units.pop()) and all(" " in cell for cell in cells)
    )


class NumberCells:
    """This reads one column's numbers. `points` holds the decimal marks that it has seen in the current file."""

    def __init__(self, name: str) -> None:
        self.name, self.unit = name, ""
        self.points: set[str] = set()
        self.advice = f'[columns] "{name}" = "category" or "number" in the config settles it'
        self._expected_points: set[str] = set()
        self._has_semicolons = False

    def begin_file(self, first_cells: list[str]) -> None:
        numbers = list(filter(None, map(read_number, first_cells)))
        units = Counter(number.unit_key for number in numbers if number.unit)
        self.points = {number.point for number in numbers if number.point}
        self.unit = self.unit or max(units, key=units.__getitem__, default="")

    def expect(self, points: set[str], separator: str) -> None:
        """Take note of the decimal marks in the file's other columns, and of its separator, as hints for this one."""
        self._expected_points, self._has_semicolons = points, separator == ";"

    def read(self, cell: str) -> tuple[float, str] | None:
        """Return a cell's value, and its unit if that isn't the column's. Return None if it holds no number."""
        if _PLAIN.fullmatch(cell):
            if "." in cell:
                self.points.add(".")
            return float(cell), ""
        if not (number := read_number(cell)):
            with suppress(ValueError):
                return float(cell), ""
            return None
        self.unit = self.unit or number.unit_key
        if number.point:
            self.points.add(number.point)
        value = number.readings[self._point(cell, number)] if number.is_ambiguous else number.value
        return value, "" if number.unit_key == self.unit else number.unit_key

    def _point(self, cell: str, number: Number) -> str:
        """Return the decimal mark by which to read an ambiguous cell, such as 1,234 or 1.234, or refuse the cell.

        The column's own cells settle it, and other columns only hint.
        """
        if len(self.points) == 1:
            return next(iter(self.points))
        mark = "." if "." in cell else ","
        if not self.points and mark == "," and not self._has_semicolons:
            if self._expected_points == {"."} or number.unit in CURRENCIES_WITH_POINTS:
                return "."
        elif not self.points and (not number.is_money or (mark == "." and number.unit in CURRENCIES_WITH_POINTS)):
            if self._expected_points - {mark}:
                log.warning(
                    "column %r has %r, whose %r is read as decimal, unlike in other columns", self.name, cell, mark
                )
                self._expected_points = set()
            return mark
        raise Refusal(
            "invalid",
            f"column {self.name!r} has {cell!r}, which may mark thousands or decimals: "
            "save the numbers without thousands separators, and with a decimal point",
        )
