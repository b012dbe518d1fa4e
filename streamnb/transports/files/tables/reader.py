"""The rows of a table become messages.

A message's content is in the columns that `[fields]` names. Without those, it is in the columns of prose, and unless
one of them is called `text`, in all the others that have no role.
"""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from streamnb.errors import Refusal, Skipped
from streamnb.messages.changes import has_no_row
from streamnb.messages.layout import Layout
from streamnb.messages.message import Message, from_object
from streamnb.messages.path_check import nearest
from streamnb.messages.values.names import in_reading_order, kind_by_name, numbered_repeats
from streamnb.messages.values.numbers import number_in
from streamnb.messages.values.typed import is_missing
from streamnb.reading.text.parts import join_texts
from streamnb.transports.files.encoding import ADVICE
from streamnb.transports.files.source import NumberedItem, Unreadable
from streamnb.transports.files.tables.columns import Column, holds_prose
from streamnb.transports.files.tables.grid import LONGEST_ROW, OVER_THE_LIMIT, Grid, GridRow, read_ahead
from streamnb.transports.files.tables.totals import with_totals_marked

log = logging.getLogger(__name__)

TYPED_ROWS = 1000
_UNDECODED = re.compile("[\udc80-\udcff\0]")
_CELL_COST = 50  # what a cell takes in memory beyond its text, counted as characters


class TableReader:
    """The reader turns the rows of one or more tables into messages.

    A column's type, once it is known, holds for all later files. Its decimal mark is found anew in each file.
    `marks` are the names by which a header is recognised.
    """

    def __init__(self, layout: Layout) -> None:
        names = ("label", "text", "id", "by", *layout.paths.keys() & {"user", "model"})
        used = [name for name in names if name not in layout.unused]
        self.fields = {path.lower(): name for name in used for path in layout.paths.get(name, [name])}
        self.marks = [name for name, field in self.fields.items() if field in ("label", "text")]
        self.layout = layout
        self._columns: dict[str, Column] = {}

    def read(self, grid: Grid, again: Callable[[], Iterator[GridRow]] | None) -> Iterator[NumberedItem]:
        """Yield each row's message with its number. `again` gives the rows once more, and is None for a pipe."""
        self._check_header(grid.header)
        rows = with_totals_marked(grid.rows)
        first = read_ahead(rows, TYPED_ROWS if again else 1, _size, 4 * LONGEST_ROW)
        columns = self._content_columns(grid, [row for row in first if not row.is_total], again or (lambda: iter(())))
        table = _Table(self, grid, columns)
        for row in chain(first, rows):
            try:
                yield row.number, table.message(row)
            except Refusal as refusal:
                yield row.number, refusal

    def _check_header(self, header: list[str]) -> None:
        if _UNDECODED.search("".join(header)):
            raise Unreadable(f"the header is not UTF-8: {ADVICE}")
        if header and not set(self.marks) & set(header) and all(map(number_in, header[:-1] or header)):
            raise Unreadable("the first row is data, not a header: name the columns, and call the class label")
        if self.layout.on_object:
            self.layout.on_object(dict.fromkeys(header), True)
        listed = [path for paths in self.layout.given.values() if isinstance(paths, list) for path in paths]
        if missing := [path for path in listed if not any(_is_under(name, path) for name in header)]:
            raise Unreadable(
                f"the header has no column {missing[0]!r}, which [fields] names{nearest(missing[0], header)}"
            )

    def _content_columns(
        self, grid: Grid, first: list[GridRow], again: Callable[[], Iterator[GridRow]]
    ) -> dict[int, Column]:
        """Choose the columns that are attributes or prose, by their index in the row, and find their types."""
        others = {
            at: name for at, name in enumerate(grid.header) if name and name not in self.fields and name != "__deleted"
        }
        cells = {at: list(_cells(first, at)) for at in others}
        named = self._named_attributes(others)
        infers_text = not ({"text", "features"} & self.layout.paths.keys() or "text" in self.layout.unused)
        undecided = [
            at for at, name in others.items() if infers_text and at not in named and name not in self.layout.types
        ]
        prose = {at for at in undecided if holds_prose(cells[at])}
        if named or "text" in map(self.fields.get, grid.header):
            names = {at: others[at] for at in prose} | named
        else:
            names = others
            titled = [at for at in undecided if len(others) == 1 or kind_by_name(others[at]) == "text"]
            prose |= {at for at in titled if prose or any(" " in cell for cell in cells[at])}
        self._warn_of_unused([name for at, name in others.items() if at not in names])

        columns = {}
        for (at, name), own_name in zip(
            sorted(names.items()), numbered_repeats(map(names.get, sorted(names))), strict=True
        ):
            columns[at] = self._columns.setdefault(own_name, Column(own_name, self.layout.types.get(name)))
            columns[at].begin_file(cells[at], partial(lambda at: _cells(again(), at), at), at in prose)
        points = {point for column in columns.values() for point in column.numbers.points}
        for column in columns.values():
            column.numbers.expect(points, grid.separator)
        return columns

    def _named_attributes(self, others: dict[int, str]) -> dict[int, str]:
        """Find the columns at the paths of `features`. As in JSON, a single object keeps its own keys."""
        paths = self.layout.paths.get("features", [] if "features" in self.layout.unused else ["features"])
        named = {at: name for at, name in others.items() if any(_is_under(name, path) for path in paths)}
        if isinstance(self.layout.given.get("features"), list):
            return named
        inner = {at: name.removeprefix(f"{paths[0].lower()}.") for at, name in named.items()}
        return (
            inner if "features" in self.layout.given else {at: name for at, name in inner.items() if name != "features"}
        )

    def _warn_of_unused(self, names: list[str]) -> None:
        kept = set(map(str.lower, self.layout.keep))
        if unused := [name[:40] for name in names if name not in kept and self.layout.types.get(name) != "ignore"]:
            advice = 'name them as text or features in [fields], or as "ignore" in [columns]'
            log.warning("these columns are unused: %s; %s", ", ".join(unused[:20]), advice)


class _Table:
    """This makes the messages of one table, whose columns have their roles."""

    def __init__(self, reader: TableReader, grid: Grid, columns: dict[int, Column]) -> None:
        self._header, self._separator, self._keep = grid.header, grid.separator, reader.layout.keep
        roles = [
            (at, field) for name, field in reader.fields.items() for at, own in enumerate(grid.header) if own == name
        ]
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
        if row.is_total:
            raise Skipped("a row of totals")
        if any(header[len(cells) :]) or any(cells[len(header) :]):
            raise Refusal(
                "malformed", f"{len(cells)} cells under a header of {len(header)}, split at {self._separator!r}"
            )
        if _UNDECODED.search("".join(cells)):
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


def _is_under(name: str, path: str) -> bool:
    return f"{name}.".startswith(f"{path.lower()}.")


def _cells(rows: Iterable[GridRow], at: int) -> Iterator[str]:
    return (row.cells[at].strip() for row in rows if at < len(row.cells))


def _size(row: GridRow) -> int:
    return sum(map(len, row.cells)) + _CELL_COST * len(row.cells) or LONGEST_ROW
