"""A table's column holds either numbers or categories, which decides how each of its cells is read."""

import logging
import re
from contextlib import suppress

from streamnb.errors import Refusal
from streamnb.messages.labels import plainly
from streamnb.messages.numbers import CODE, MISSING, read_number

log = logging.getLogger(__name__)

TYPED_ROWS = 1000
_PLAIN = re.compile(r"[+-]?\d+(\.\d{1,2}|\.\d{4,})?", re.ASCII)
_MEASURED = re.compile(r"([A-Z]{3} ?)?[+-]?\d[\d.,]{0,30}(\D{0,12})")
_CURRENCIES_WITH_POINTS = ("$", "£", "¥", "₹")
_MANY_VALUES = 10  # this many different numbers with the same unit are unlikely to be categories


def looks_like_number(cell: str) -> bool:
    """Return whether the cell is a plain number.

    One with a unit may as well be a category, such as a price band, so only the user can declare that a number.
    """
    if CODE.match(cell):
        return False
    return bool(_PLAIN.fullmatch(cell) or ((number := read_number(cell)) and not number.unit))


class Column:
    """A column converts its cells to numbers or categories, and warns when that choice looks wrong.

    Its `kind` is declared in the config, or else is that of most of its first cells. `points` holds the decimal marks
    that it has seen in the current file.
    """

    def __init__(self, name: str, kind: str | None = None) -> None:
        self.name, self.kind = name, kind
        self.points: set[str] = set()
        self._expected_points: set[str] = set()
        self._has_semicolons = False
        self._unit = ""
        self._may_warn_of_type = kind is None
        self._spellings: dict[str, str] | None = {}
        self._advice = f'[columns] "{name}" = "category" or "number" in the config settles it'

    def begin_file(self, first_cells: list[str]) -> None:
        """Look at a new file's first cells, to infer the kind if it is still open, and to find the decimal marks."""
        given = [cell for cell in first_cells if cell and cell.lower() not in MISSING]
        self._infer(given)
        self.points = set()
        if self.kind == "number":
            self.points = {number.point for number in map(read_number, set(given)) if number and number.point}
        elif self._may_warn_of_type and not any(map(read_number, given[:1])):
            self._warn_of_units(set(given))

    def expect(self, points: set[str], separator: str) -> None:
        """Take note of the decimal marks in the file's other columns, and of its separator, as hints for this one."""
        self._expected_points, self._has_semicolons = points, separator == ";"

    def value(self, cell: str) -> str | float | None:
        """Return the cell as a category or a number, or None if it is missing or ignored."""
        is_missing = cell.lower() in MISSING
        if self.kind is None and not is_missing:
            self._infer([cell])
        if self.kind == "category":
            return self._category(cell)
        return None if self.kind == "ignore" or is_missing else self._number(cell)

    def _infer(self, given: list[str]) -> None:
        if given and self.kind is None:
            self.kind = "number" if 2 * sum(map(looks_like_number, given)) > len(given) else "category"

    def _category(self, cell: str) -> str:
        if self._may_warn_of_type and looks_like_number(cell):
            self._warn_of_type("mixes numbers and words, and all are read as categories", self._advice)
        if self._may_warn_of_type and (number := read_number(cell)) and number.unit:
            self._warn_of_type(f"has values such as {cell!r}, which are read as categories", self._advice)
        if cell.lower() in ("true", "false"):
            return cell.lower()
        if self._spellings is not None and len(self._spellings) < TYPED_ROWS and len(cell) <= 200:
            first = self._spellings.setdefault(plainly(cell), cell)
            if first != cell:
                log.warning("column %r has %a and %a, which are read as two categories", self.name, first, cell)
                self._spellings = None
        return cell

    def _number(self, cell: str) -> float:
        if _PLAIN.fullmatch(cell):
            if "." in cell:
                self.points.add(".")
            return float(cell)
        if not (number := read_number(cell)):
            with suppress(ValueError):
                return float(cell)
            raise Refusal("invalid", f"column {self.name!r} holds numbers, but here {cell[:40]!r}; {self._advice}")
        self._unit = self._unit or number.unit
        if number.unit not in ("", self._unit):
            raise Refusal("invalid", f"column {self.name!r} is in {self._unit}, but here {cell[:40]!r}: use one unit")
        if number.point:
            self.points.add(number.point)
        values = set(number.readings.values())
        return values.pop() if len(values) == 1 else number.readings[self._point(cell, number.unit)]

    def _point(self, cell: str, unit: str) -> str:
        """Return the decimal mark by which to read an ambiguous cell, such as 1,234 or 1.234, or refuse the cell.

        The column's own cells settle it, and other columns only hint.
        """
        if len(self.points) == 1:
            return next(iter(self.points))
        mark = "." if "." in cell else ","
        if not self.points and mark == "," and not self._has_semicolons:
            if self._expected_points == {"."} or unit in _CURRENCIES_WITH_POINTS:
                return "."
        elif not self.points and unit in ("", "%"):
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

    def _warn_of_units(self, values: set[str]) -> None:
        units = {match and match.groups() for match in map(_MEASURED.fullmatch, values)}
        if len(values) >= _MANY_VALUES and len(units) == 1 and any(units.pop() or ()):
            fault = f"has numbers with a unit, such as {min(values)!r}, which are read as categories"
            self._warn_of_type(fault, f'take the unit out, or say [columns] "{self.name}" = "category" in the config')

    def _warn_of_type(self, fault: str, advice: str) -> None:
        self._may_warn_of_type = False
        log.warning("column %r %s; %s", self.name, fault, advice)
