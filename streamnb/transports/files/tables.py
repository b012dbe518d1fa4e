"""The rows of a CSV or TSV file become messages.

A message's content is in the columns that `[fields]` names, or else in a `text` column, or else in all the columns that
have no other role.
"""

import logging
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from streamnb.errors import Refusal
from streamnb.messages.layout import Layout
from streamnb.messages.message import Message, from_object
from streamnb.transports.files.columns import TYPED_ROWS, Column, looks_like_number
from streamnb.transports.files.grid import LONGEST_ROW, OVER_THE_LIMIT, GridRow, read_ahead, read_grid
from streamnb.transports.files.source import InputStream, NumberedItem, Unreadable

log = logging.getLogger(__name__)

_UNDECODED = re.compile("[\udc80-\udcff\0]")
_CELL_COST = 50  # what a cell takes in memory beyond its text, counted as characters


class TableReader:
    """The reader turns the rows of one or more tables into messages.

    A column's type, once it is known, holds for all later files. Its decimal mark is found anew in each file.
    """

    def __init__(self, layout: Layout, declared: Mapping[str, str]) -> None:
        names = ("label", "text", "id", "by", *layout.paths.keys() & {"user", "model"})
        used = [name for name in names if name not in layout.unused]
        self.fields = {path.lower(): name for name in used for path in layout.paths.get(name, [name])}
        self.attributes = [path.lower() for path in layout.paths.get("features", ())]
        self.layout = layout
        self.columns = {name.lower(): Column(name.lower(), kind) for name, kind in declared.items()}

    def read(self, source: InputStream, preferred: str) -> Iterator[NumberedItem]:
        """Yield each row's message with its line number. `preferred` is the separator to try first."""
        marks = [name for name, field in self.fields.items() if field in ("label", "text")]
        separator, header, rows = read_grid(source, preferred, marks)
        if _UNDECODED.search("".join(header)):
            raise Unreadable("the header is not UTF-8 text: save the file as UTF-8")
        if header and not set(marks) & set(header) and all(map(looks_like_number, header[:-1] or header)):
            raise Unreadable("the first row is data, not a header: name the columns, and call the class label")
        features = self._features(header)
        first = read_ahead(rows, 0 if source.live else TYPED_ROWS, _size, 4 * LONGEST_ROW)
        for at, column in features.items():
            column.begin_file([cells[at].strip() for _, cells in first if at < len(cells)])
        points = {point for column in features.values() for point in column.points}
        for column in features.values():
            column.expect(points, separator)
        for number, cells in chain(first, rows):
            try:
                message = from_object(self._fields(header, cells, features, separator), {})
                if self.layout.keep and isinstance(message, Message):
                    row = dict(zip(header, map(str.strip, cells), strict=False))
                    message.kept = {path: row.get(path.lower()) or None for path in self.layout.keep}
                yield number, message
            except Refusal as refusal:
                yield number, refusal

    def _features(self, header: list[str]) -> dict[int, Column]:
        """Return the columns that are a record's attributes, by their index in the row."""
        listed = [paths for paths in self.layout.given.values() if isinstance(paths, list)]
        if missing := [path for paths in listed for path in paths if path.lower() not in header]:
            raise Unreadable(f"the header has no column {missing[0]!r}, which [fields] names")
        others = {at: name for at, name in enumerate(header) if name and name not in self.fields}
        names = {at: name for at, name in others.items() if name in self.attributes}
        if not names and "text" not in map(self.fields.get, header):
            names = others
        meant = {
            *names.values(),
            *map(str.lower, self.layout.keep),
            *(n for n, c in self.columns.items() if c.kind == "ignore"),
        }
        if unused := [name[:40] for name in others.values() if name not in meant]:
            advice = 'name them as text or features in [fields], or as "ignore" in [columns]'
            log.warning("these columns are unused: %s; %s", ", ".join(unused[:20]), advice)
        return {at: self.columns.setdefault(name, Column(name)) for at, name in names.items()}

    def _fields(
        self, header: list[str], cells: list[str], features: dict[int, Column], separator: str
    ) -> dict[str, Any]:
        if not cells:
            raise Refusal("too_large", f"the row is {OVER_THE_LIMIT}")
        if any(header[len(cells) :]) or any(map(str.strip, cells[len(header) :])):
            raise Refusal("malformed", f"{len(cells)} cells under a header of {len(header)}, split at {separator!r}")
        if _UNDECODED.search("".join(cells)):
            raise Refusal("malformed", "invalid UTF-8, or a NUL: save the file as UTF-8")
        row = dict(zip(header, map(str.strip, cells), strict=False))
        fields: dict[str, Any] = {field: row[name] for name, field in self.fields.items() if row.get(name)}
        if texts := [row[name] for name, field in self.fields.items() if field == "text" and name in row]:
            fields["text"] = "\n".join(filter(None, texts))
        if features:
            columns = (column for column in features.values() if row[column.name])
            fields["features"] = {column.name: column.value(row[column.name]) for column in columns}
        return fields


def _size(row: GridRow) -> int:
    return sum(map(len, row.cells)) + _CELL_COST * len(row.cells) or LONGEST_ROW
