"""Workbooks and Parquet files become grids of cells here, spelled as a CSV would have them. They need an extra."""

import io
import json
import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import IO, Any

from streamnb.messages.paths import plain
from streamnb.transports.files.source import InputStream, Unreadable
from streamnb.transports.files.tables.grid import Grid, GridRow, grid_of_rows

log = logging.getLogger(__name__)

MAGICS = {b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx", b"PAR1": "parquet"}
LARGEST_IN_MEMORY = 2**28  # bytes of a file that comes through a pipe, or compressed
BATCH_ROWS = 1000


def read_workbook(source: InputStream, names: Collection[str]) -> Grid:
    """Read the first visible sheet whose header has one of `names`, or else the first that has any rows."""
    with _reading("workbook"):
        from python_calamine import CalamineWorkbook, SheetVisibleEnum

        book = CalamineWorkbook.from_filelike(_seekable(source))
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {name: sheet for name in visible if (sheet := book.get_sheet_by_name(name)).start}
        grids = {name: grid_of_rows(_rows(sheet.iter_rows()), names) for name, sheet in sheets.items()}
    chosen = max(grids, key=lambda name: not set(names).isdisjoint(grids[name].header), default="")
    if len(grids) > 1:
        log.warning("%s: only the sheet %r is read, of %s", source.name, chosen, ", ".join(grids))
    return grids.get(chosen) or Grid("", [], iter(()))


def read_parquet(source: InputStream) -> Grid:
    """Read a Parquet file in batches. The fields of a struct are columns of their own, under their paths."""
    with _reading("Parquet file"):
        import pyarrow
        import pyarrow.parquet

        file = pyarrow.parquet.ParquetFile(_seekable(source))
        header = [name.strip().lower() for name in _flattened(file.schema_arrow.empty_table()).column_names]

    def values() -> Iterator[tuple[Any, ...]]:
        with _reading("Parquet file"):
            for batch in file.iter_batches(BATCH_ROWS):
                columns = _flattened(pyarrow.Table.from_batches([batch])).columns
                yield from zip(*map(_values, columns), strict=True)

    return Grid("", ["" if name.startswith("__index_level_") else name for name in header], _rows(values()))


def _flattened(table: Any) -> Any:
    flat = table.flatten()
    return table if flat.column_names == table.column_names else _flattened(flat)


def _values(column: Any) -> list[Any]:
    """Python has no nanoseconds, and would spell a short float with the digits of a long one."""
    if str(column.type).startswith("duration"):
        column = column.cast("int64")
    elif getattr(column.type, "unit", None) == "ns" or column.type == "float":
        column = column.cast("string")
    return list(column.to_pylist())


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise Unreadable(f"a {what} needs the extra: pip install 'streamnb[tables]'") from None
    except Unreadable:
        raise
    except Exception as error:  # each library has errors of its own
        raise Unreadable(
            f"not a {what} that can be read: {str(error).splitlines()[0][:200] if str(error) else type(error).__name__}"
        ) from None


def _seekable(source: InputStream) -> IO[bytes]:
    if isinstance(source.stream.raw, io.FileIO):
        return source.stream
    if len(data := source.stream.read(LARGEST_IN_MEMORY + 1)) > LARGEST_IN_MEMORY:
        raise Unreadable(
            f"piped or compressed, it is over the limit of {LARGEST_IN_MEMORY // 2**20} MiB: give the plain file"
        )
    return io.BytesIO(data)


def _rows(values: Iterable[Iterable[Any]]) -> Iterator[GridRow]:
    rows = (GridRow(number, list(map(_cell, row))) for number, row in enumerate(values, 1))
    return (row for row in rows if any(map(str.strip, row.cells)))


def _cell(value: Any) -> str:
    """Spell a value as text. A workbook has only floats, and a whole one may be an id or a label."""
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 2**63 else repr(value)
    if isinstance(value, list | dict):
        return json.dumps(value, default=lambda each: str(plain(each)))
    return "" if value is None else str(plain(value))
