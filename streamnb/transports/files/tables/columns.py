"""A table's column holds numbers, times, text or categories, which decides how each of its cells is read."""

import logging
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from streamnb.errors import Refusal
from streamnb.messages.parsing import parse_json
from streamnb.messages.paths import attributes
from streamnb.messages.values.declared import ColumnType, DeclaredType, as_category
from streamnb.messages.values.doubts import ambiguous_date
from streamnb.messages.values.names import kind_by_name
from streamnb.messages.values.numbers import NO_NUMBER, number_in
from streamnb.messages.values.times import DayOrder, WrittenTime, read_time, time_in_serial
from streamnb.messages.values.typed import Measurement, is_missing
from streamnb.transports.files.tables.number_cells import NumberCells, share_a_unit

log = logging.getLogger(__name__)

_QUOTED = re.compile(r"'([^']*+)'")
_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?")
_POSTCODE = re.compile(r"0\d{3,}")


class Column:
    """A column converts its cells to attributes, and warns when its type looks wrong.

    Its `kind` is declared in the config, or is as it was `learned` before, or else is that of most of its first cells.
    """

    def __init__(self, name: str, declared: DeclaredType | None, learned: ColumnType | None) -> None:
        self.name, self._declared = name, declared
        self.kind: str | None = "time" if declared in ("day-first", "month-first") else declared
        self.numbers = NumberCells(name)
        self._order: DayOrder | None = declared if declared == "day-first" or declared == "month-first" else None
        self._holds_codes = bool(learned)  # so its numbers are no surprise
        if learned and not declared:
            self.kind, self.numbers.unit, self._order = learned
        self._warned: set[str] = set()

    @property
    def type(self) -> ColumnType:
        return ColumnType(self.kind or "", self.numbers.unit, self._order)

    @property
    def shown_kind(self) -> str:
        return f"time, {self._order}" if self._order else self.kind or "empty"

    def begin_file(self, first_cells: list[str], all_cells: Callable[[], Iterable[str]], is_prose: bool) -> None:
        """Look at a new file's first cells, to infer the kind if it is still open, and to find how values are spelled.

        `all_cells` reads the column to its end, for when only a later date shows whether the day comes first.
        """
        given = [cell for cell in first_cells if not _is_no_number(cell)]
        if given and self.kind is None:
            self._holds_codes = kind_by_name(self.name) == "code" or any(map(_POSTCODE.fullmatch, given))
            self.kind = (not self._holds_codes and self._number_or_time(given)) or ("text" if is_prose else "category")
        if is_prose and self.kind == "category" and not self._declared:
            advice = f'to read it as text, say [columns] "{self.name}" = "text" in the config'
            self._warn("prose", f"column {self.name!r} reads like prose, but was learned as categories; {advice}")
        if self.kind == "number":
            self.numbers.begin_file(given)
        elif self.kind == "time" and not self._declared:
            is_open = not _order_in(given) and any(each and each.is_ambiguous for each in map(read_time, given))
            self._order = _order_in(all_cells() if is_open else given) or self._order

    def attributes(self, cell: str) -> dict[str, Any]:
        """Return the attributes that a cell gives, which are none if it is missing or ignored."""
        if self.kind is None and not _is_no_number(cell):
            self.begin_file([cell], list, is_prose=False)
        if self.kind == "category" and not is_missing(cell):
            return self._category(cell)
        if self.kind in (None, "ignore") or _is_no_number(cell):
            return {}
        return self._time(cell) if self.kind == "time" else self._number(cell)

    def _number_or_time(self, cells: list[str]) -> str | None:
        """A spreadsheet's counts of days are times only under a name that says so, and if all are in range."""
        is_dated = kind_by_name(self.name) == "time" and all(map(_time_in, cells))
        if is_dated or 2 * sum(map(bool, map(read_time, cells))) > len(cells):
            return "time"
        return "number" if 2 * sum(map(bool, map(number_in, cells))) > len(cells) or share_a_unit(cells) else None

    def _category(self, cell: str) -> dict[str, Any]:
        if cell[0] in "[{" and not self._declared and (nested := _nested(cell)) is not None:
            return attributes(self.name, nested)
        if cell[-1].isdigit() and not (self._declared or self._holds_codes or self._warned) and number_in(cell):
            self._warn(
                "mix", f"column {self.name!r} mixes numbers and words, and all are categories; {self.numbers.advice}"
            )
        return {self.name: cell.lower() if cell.lower() in ("true", "false") else as_category(self.name, cell)}

    def _number(self, cell: str) -> dict[str, Any]:
        if not (read := self.numbers.read(cell)):
            if self._declared or not self.numbers.unit:  # beside "2 years", a cell such as "10+ years" is no mistake
                raise Refusal(
                    "invalid", f"column {self.name!r} holds numbers, but here {cell[:40]!r}; {self.numbers.advice}"
                )
            self._warn("word", f"column {self.name!r} holds numbers, but {cell[:40]!r} is read as a category")
            return {self.name: as_category(self.name, cell)}
        value, other_unit = read
        if not other_unit:
            return {self.name: Measurement(value) if self._declared else value}
        name = f"{self.name} ({other_unit})"
        fault = f"column {self.name!r} mixes {self.numbers.unit} and {other_unit}"
        self._warn("unit", f"{fault}, so {cell[:40]!r} counts apart, as {name!r}: use one unit")
        return {name: value}

    def _time(self, cell: str) -> dict[str, Any]:
        if not (moment := _time_in(cell)):
            self._warn("word", f"column {self.name!r} holds times, but {cell[:40]!r} is read as a category")
            return {self.name: as_category(self.name, cell)}
        if moment.order and self._order not in (None, moment.order):
            self._warn("order", f"column {self.name!r} is {self._order}, but {cell!r} is {moment.order}: use one order")
        self._order = self._order or moment.order
        if (moment := moment.in_order(self._order)).is_ambiguous:
            self._warn("ambiguous", f"column {ambiguous_date(self.name, cell)}")
        return {self.name: moment.isoformat() or None}

    def _warn(self, about: str, warning: str) -> None:
        if about not in self._warned:
            self._warned.add(about)
            log.warning("%s", warning)


def _time_in(cell: str) -> WrittenTime | None:
    return read_time(cell) or (time_in_serial(float(cell.replace(",", "."))) if _SERIAL.fullmatch(cell) else None)


def _is_no_number(cell: str) -> bool:
    return is_missing(cell) or cell.lower() in NO_NUMBER


def _order_in(cells: Iterable[str]) -> DayOrder | None:
    return next((moment.order for moment in map(read_time, cells) if moment and moment.order), None)


def _nested(cell: str) -> Any:
    """Return the list or the object in a cell, as JSON has it or as Python prints a list. Otherwise None."""
    with suppress(Refusal):
        return parse_json(cell.encode(errors="replace"))
    return _QUOTED.findall(cell) if cell.startswith("['") and cell.endswith("']") else None
