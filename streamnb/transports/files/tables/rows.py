"""A table's row becomes a message here, once its columns have their roles and types."""

import re
from collections.abc import Mapping
from typing import Any

from streamnb.errors import Refusal, Skipped
from streamnb.messages.changes import has_no_row
from streamnb.messages.message import Message, from_object
from streamnb.messages.values.names import in_reading_order
from streamnb.messages.values.typed import is_missing
from streamnb.reading.text.parts import join_texts
from streamnb.transports.files.tables.columns import Column
from streamnb.transports.files.tables.grid import OVER_THE_LIMIT, Grid, GridRow

UNDECODED = re.compile("[\udc80-\udcff\0]")


class RowReader:
    """This makes the messages of one table, given the field of each name and the columns that are content."""

    def __init__(self, grid: Grid, fields: Mapping[str, str], columns: dict[int, Column], keep: list[str]) -> None:
        self._header, self._separator, self._keep = grid.header, grid.separator, keep
        roles = [(at, field) for name, field in fields.items() for at, own in enumerate(grid.header) if own == name]
        self._texts = [at for at, field in roles if field == "text"]
        if prose := [at for at, column in columns.items() if column.kind == "text"]:
            self._texts = sorted([*self._texts, *prose], key=lambda at: in_reading_order(grid.header[at]))
        self._roles = [(at, field) for at, field in roles if field != "text"]
        self._attributes = {at: column for at, column in columns.items() if column.kind != "text"}
        kinds = dict(roles) | {at: column.shown_kind for at, column in columns.items()}
        self._types = {name: kinds.get(at, "unused") for at, name in enumerate(grid.header) if name}

    def message(self, row: GridRow) -> Message | Refusal:
        cells = self._checked_cells(row)
        fields: dict[str, Any] = {}
        for at, field in self._roles:
            if not is_missing(cells[at]) and fields.setdefault(field, cells[at]) != cells[at]:
                raise Refusal(
                    "invalid", f"the two columns named {self._header[at]!r} differ, and a message has one {field}"
                )
        if self._texts:
            fields["text"] = join_texts(cells[at] for at in self._texts if not is_missing(cells[at]))
        if any(column.kind != "ignore" for column in self._attributes.values()):
            fields["features"] = self._record(cells)
        if isinstance(message := from_object(fields, {}), Message):
            message.column_types = self._types
            if self._keep:
                named = dict(zip(self._header, cells, strict=False))
                message.kept = {path: named.get(path.lower()) or None for path in self._keep}
        return message

    def _checked_cells(self, row: GridRow) -> list[str]:
        header, cells = self._header, list(map(str.strip, row.cells))
        if not cells:
            raise Refusal("too_large", f"the row is {OVER_THE_LIMIT}")
        if any(header[len(cells) :]) or any(cells[len(header) :]):
            raise Refusal(
                "malformed", f"{len(cells)} cells under a header of {len(header)}, split at {self._separator!r}"
            )
        if UNDECODED.search("".join(cells)):
            raise Refusal("malformed", "invalid UTF-8, or a NUL; if the file has another encoding, give --encoding")
        if "__deleted" in header and has_no_row(dict(zip(header, cells, strict=False)), is_envelope=False):
            raise Skipped("a deletion")
        return cells

    def _record(self, cells: list[str]) -> dict[str, Any]:
        """Categories under one name are a list, as a ticket's tags are. Other repeated columns are numbered."""
        record: dict[str, Any] = {}
        for at, column in self._attributes.items():
            values, name = column.attributes(cells[at]), self._header[at]
            if column.kind == "category" and column.name.startswith(f"{name} (") and column.name in values:
                values = {name: [record.get(name), values[column.name]]}
            record |= values
        return record
