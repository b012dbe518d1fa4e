"""CSV and TSV rows as messages: a `text` column, or else every other column a feature."""

import logging
import re
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

from streamnb.engine.errors import Refusal
from streamnb.engine.message import from_object, plainly
from streamnb.transports.files.grid import read_grid
from streamnb.transports.files.source import Row, Source, Unreadable

log = logging.getLogger(__name__)

TYPED_ROWS = 1000
_MISSING_NUMBER = {"?", "-", "na", "n/a", "nan", "null", "none", "#n/a"}
_NUMBER = re.compile(r"[+-]?(?!0\d)(\d+([.,]\d*)?|[.,]\d+|\d{1,3}([., \xa0]\d{3})+([.,]\d+)?)([eE][+-]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_UNDECODED = re.compile("[\udc80-\udcff\0]")


class Tables:
    """A column's type is declared, or else is that of most of its first cells. It holds for all later files."""

    def __init__(self, renamed: Mapping[str, str], declared: Mapping[str, str]) -> None:
        self.fields = {renamed.get(name, name).lower(): name for name in ("label", "text", "id", "by")}
        self.types = {name.lower(): kind for name, kind in declared.items()}
        self._settled = set(self.types)
        self._spellings: dict[str, dict[str, str] | None] = {}

    def read(self, source: Source, preferred: str) -> Iterator[Row]:
        marks = [name for name, field in self.fields.items() if field in ("label", "text")]
        separator, header, rows = read_grid(source, preferred, marks)
        if _UNDECODED.search("".join(header)):
            raise Unreadable("the header is not UTF-8 text: save the file as UTF-8")
        if header and not set(marks) & set(header) and all(_NUMBER.fullmatch(name) for name in header[:-1] or header):
            raise Unreadable("the first row is data, not a header: name the columns, and call the class label")
        has_text = any(self.fields.get(name) == "text" for name in header)
        features = [] if has_text else [name for name in header if name and name not in self.fields]
        first = list(islice(rows, 0 if source.live else TYPED_ROWS))
        for name in features:
            at = header.index(name)
            self._infer(name, [cells[at].strip() for _, cells in first if at < len(cells)])
        for number, cells in chain(first, rows):
            try:
                yield number, from_object(self._fields(header, cells, features, separator), {})
            except Refusal as refusal:
                yield number, refusal

    def _fields(self, header: list[str], cells: list[str], features: list[str], separator: str) -> dict[str, Any]:
        if any(header[len(cells) :]) or any(map(str.strip, cells[len(header) :])):
            raise Refusal("malformed", f"{len(cells)} cells under a header of {len(header)}, split at {separator!r}")
        if _UNDECODED.search("".join(cells)):
            raise Refusal("malformed", "invalid UTF-8, or a NUL: save the file as UTF-8")
        row = dict(zip(header, map(str.strip, cells), strict=False))
        fields: dict[str, Any] = {field: row[name] for name, field in self.fields.items() if row.get(name)}
        if features:
            fields["features"] = {name: self._value(name, row[name], separator) for name in features if row[name]}
        elif "text" in map(self.fields.get, header):
            fields.setdefault("text", "")
        return fields

    def _infer(self, name: str, cells: list[str]) -> None:
        given = [cell for cell in cells if cell and cell.lower() not in _MISSING_NUMBER]
        if given and name not in self.types:
            numbers = sum(_NUMBER.fullmatch(cell) is not None for cell in given)
            self.types[name] = "number" if 2 * numbers > len(given) else "category"

    def _category(self, name: str, cell: str) -> str:
        """Warns once for a column that spells a value in two ways."""
        seen = self._spellings.setdefault(name, {})
        if seen is not None and len(seen) < TYPED_ROWS and (first := seen.setdefault(plainly(cell), cell)) != cell:
            log.warning("column %r has %a and %a, which are read as two categories", name, first[:40], cell[:40])
            self._spellings[name] = None
        return cell

    def _value(self, name: str, cell: str, separator: str) -> str | float | None:
        self._infer(name, [cell])
        kind, how = self.types.get(name), f'[columns] "{name}" = "category" or "number" in the config settles it'
        if kind == "category":
            if name not in self._settled and _NUMBER.fullmatch(cell):
                self._settled.add(name)
                log.warning("column %r mixes numbers and words, and all are read as categories; %s", name, how)
            return cell.lower() if cell.lower() in ("true", "false") else self._category(name, cell)
        if kind == "ignore" or cell.lower() in _MISSING_NUMBER:
            return None
        if separator != ";" and _THOUSANDS.fullmatch(cell):
            raise Refusal("invalid", f"column {name!r} has {cell!r}, whose comma may mark thousands or decimals")
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            raise Refusal("invalid", f"column {name!r} holds numbers, but here {cell[:40]!r}; {how}") from None
