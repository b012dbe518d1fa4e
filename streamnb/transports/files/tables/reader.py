"""The reader looks at a table's first rows to find its columns' roles and types, and then reads every row by them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from streamnb.errors import Refusal, Skipped
from streamnb.messages.layout import Layout
from streamnb.messages.values.declared import ColumnType
from streamnb.messages.values.names import numbered_repeats
from streamnb.messages.values.numbers import number_in
from streamnb.transports.files.encoding import ADVICE
from streamnb.transports.files.source import NumberedItem, Unreadable
from streamnb.transports.files.tables.columns import Column
from streamnb.transports.files.tables.grid import LONGEST_ROW, Grid, GridRow, read_ahead
from streamnb.transports.files.tables.roles import ColumnRoles
from streamnb.transports.files.tables.rows import UNDECODED, RowReader
from streamnb.transports.files.tables.totals import TotalsFinder

TYPED_ROWS = 1000
_CELL_COST = 50  # what a cell takes in memory beyond its text, counted as characters

RowSource = Callable[[], Iterator[GridRow]]  # gives a table's rows once more, or as many as it can


class TypeMemory:
    """A memory knows the types with which a table's columns were learned before. This one knows none."""

    def recall(self, names: list[str]) -> dict[str, ColumnType]:
        return {}

    def remember(self, names: list[str], types: dict[str, ColumnType]) -> None:
        """Take note of how a table with these columns is read."""


class TableReader:
    """The reader turns the rows of one or more tables into messages.

    A column's type, once it is known, holds for all later files. Its decimal mark is found anew in each file.
    """

    def __init__(self, layout: Layout, memory: TypeMemory | None = None) -> None:
        self.roles, self._layout, self._memory = ColumnRoles(layout), layout, memory or TypeMemory()
        self._columns: dict[str, Column] = {}

    def read(self, grid: Grid, again: RowSource, is_live: bool) -> Iterator[NumberedItem]:
        """Yield each row's message with its number. A pipe isn't read ahead, so there `again` gives the first rows."""
        self._check_header(grid.header)
        ahead = read_ahead(grid.rows, 1 if is_live else TYPED_ROWS, _size, 4 * LONGEST_ROW)
        first = (read_ahead(again(), TYPED_ROWS, _size, 4 * LONGEST_ROW) if is_live else None) or ahead
        self.roles.find_vector(grid.header, (row.cells for row in first))
        fields = [self.roles.fields.get(name) for name in grid.header]
        totals = TotalsFinder(fields, first)
        columns = self._typed_columns(grid, [row for row in first if not totals.is_total(row)], again)
        rows = RowReader(grid, self.roles.fields, columns, self._layout.keep)
        for row in chain(ahead, grid.rows):
            try:
                yield row.number, Skipped("a row of totals") if totals.is_total(row) else rows.message(row)
            except Refusal as refusal:
                yield row.number, refusal

    def _check_header(self, header: list[str]) -> None:
        if UNDECODED.search("".join(header)):
            raise Unreadable(f"the header is not UTF-8: {ADVICE}")
        if header and not set(self.roles.marks) & set(header) and all(map(number_in, header[:-1] or header)):
            raise Unreadable("the first row is data, not a header: name the columns, and call the class label")
        if self._layout.on_object:
            self._layout.on_object(dict.fromkeys(header), True)
        self.roles.check(header)

    def _typed_columns(self, grid: Grid, first: list[GridRow], again: RowSource) -> dict[int, Column]:
        """Return the columns that are content, by their index in the row."""
        others = self.roles.others(grid.header)
        cells = {at: list(_cells(first, at)) for at in others}
        names = sorted(set(others.values()))
        learned, prose = self._learned(names), self.roles.prose(grid.header, cells)
        kinds = {name: each.kind for name, each in learned.items()} | self._layout.types
        texts = {at for at, name in others.items() if kinds.get(name, "text" if at in prose else None) == "text"}
        content = self.roles.content(grid.header, texts)

        columns = {}
        for (at, name), own_name in zip(content.items(), numbered_repeats(content.values()), strict=True):
            column = Column(own_name, self._layout.types.get(name), learned.get(own_name))
            columns[at] = self._columns.setdefault(own_name, column)
            columns[at].begin_file(cells[at], partial(lambda at: _cells(again(), at), at), at in prose)
        points = {point for column in columns.values() for point in column.numbers.points}
        for column in columns.values():
            column.numbers.expect(points, grid.separator)
        if columns and first:
            self._memory.remember(
                names, {each.name: each.type for each in columns.values() if each.kind not in (None, "ignore")}
            )
        return columns

    def _learned(self, names: list[str]) -> dict[str, ColumnType]:
        """Return the types from earlier files and commands. Once `[fields]` names the content, none is text."""
        types = self._memory.recall(names) if names else {}
        types |= {name: column.type for name, column in self._columns.items() if column.kind}
        return {name: each for name, each in types.items() if each.kind != "text" or self.roles.infers_text}


def _cells(rows: Iterable[GridRow], at: int) -> Iterator[str]:
    return (row.cells[at].strip() for row in rows if at < len(row.cells))


def _size(row: GridRow) -> int:
    return sum(map(len, row.cells)) + _CELL_COST * len(row.cells) or LONGEST_ROW
