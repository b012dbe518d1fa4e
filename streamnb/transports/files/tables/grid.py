"""A CSV or TSV file is split into rows of cells here, once its separator and its header have been found."""

import csv
import io
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from streamnb.messages.message import LONGEST_TEXT
from streamnb.messages.parsing import MOST_VALUES
from streamnb.transports.files.source import InputStream, Unreadable

SEPARATORS = ",;\t|"
HEAD_LINES, HEAD_CHARACTERS = 30, 2**20
LONGEST_ROW = 4 * LONGEST_TEXT
OVER_THE_LIMIT = f"over the limit of {LONGEST_ROW:,} characters or {MOST_VALUES:,} cells"
REREADS = 3  # how often an unpaired quote may send the reader back over the same lines
_LINE_COST = 40  # added to each line's characters, so that a row of short lines is bounded in memory too

T = TypeVar("T")


class GridLine(NamedTuple):
    """A line has its number in the file, and its text, which is None if it is over the limit."""

    number: int
    text: str | None


class GridRow(NamedTuple):
    """A row has the number of its first line, and its cells. A row that is over a limit has no cells."""

    number: int
    cells: list[str]


class Grid(NamedTuple):
    """A grid has its file's separator, if any, its header in lower case, and the rows that aren't blank."""

    separator: str
    header: list[str]
    rows: Iterator[GridRow]


def read_grid(source: InputStream, preferred: str, names: Collection[str]) -> Grid:
    """Split a text file into cells.

    The `preferred` separator wins a tie. `names` are column names by which a row is recognised as the header.
    """
    csv.field_size_limit(2 * LONGEST_TEXT)
    lines = _lines(source)
    head = _head(lines, names, source.live)
    options = [(*_header(list(_rows(iter(head), separator)), names), separator) for separator in preferred + SEPARATORS]
    _, start, header, separator = max(options, key=lambda option: option[0])
    if not header and any(not row.cells for row in _rows(iter(head), separator)):
        raise Unreadable(f"the header is {OVER_THE_LIMIT}")
    return Grid(separator, header, _below(header, start, _rows(chain(head, lines), separator)))


def grid_of_rows(rows: Iterator[GridRow], names: Collection[str]) -> Grid:
    """Find the header among rows that are split already, as a workbook's are."""
    head = list(islice(rows, HEAD_LINES))
    _, start, header = _header(head, names)
    return Grid("", header, _below(header, start, chain(head, rows)))


def _below(header: list[str], start: int, rows: Iterator[GridRow]) -> Iterator[GridRow]:
    """Return the rows after the header's, without any repeats of it."""
    later = (row for row in rows if row.number > start)
    return (row for row in later if len(row.cells) != len(header) or _lower(row.cells) != header)


def read_ahead(items: Iterator[T], most: int, size: Callable[[T], int], room: int) -> list[T]:
    """Take the first items, until there are `most` of them or their sizes add up to `room`."""
    taken: list[T] = []
    while len(taken) < most and room > 0 and (item := next(items, None)) is not None:
        taken.append(item)
        room -= size(item)
    return taken


def _lines(source: InputStream) -> Iterator[GridLine]:
    stream = io.TextIOWrapper(source.stream, "utf-8-sig", "surrogateescape", newline="")
    for number, text in enumerate(iter(lambda: stream.readline(LONGEST_ROW + 1), ""), 1):
        if len(text) <= LONGEST_ROW:
            yield GridLine(number, text)
            continue
        yield GridLine(number, None)
        while text and not text.endswith(("\n", "\r")):
            text = stream.readline(2**20)


def _head(lines: Iterator[GridLine], names: Collection[str], live: bool) -> list[GridLine]:
    """Read the first lines, among which the header must be. From a pipe, read only as far as a likely header."""
    if not live:
        return read_ahead(lines, HEAD_LINES, lambda line: len(line.text or "") or LONGEST_ROW, HEAD_CHARACTERS)
    head: list[GridLine] = []
    for line in lines:
        if head or line.text is None or line.text.strip():
            head.append(line)
            if len(head) == HEAD_LINES or line.text is None or _could_be_header(line.text[:HEAD_CHARACTERS], names):
                break
    return head


def _could_be_header(line: str, names: Collection[str]) -> bool:
    cells = max((_lower(line.split(separator)) for separator in SEPARATORS), key=len)
    return sum(map(bool, cells)) > 1 or cells[0] in names


def _header(rows: list[GridRow], names: Collection[str]) -> tuple[tuple[bool, int], int, list[str]]:
    """Find the header among rows split at one separator.

    Return a score for that separator, and the header's line number and cells. Titles above the header are told apart by
    having fewer cells.
    """
    if not (rows := [GridRow(row.number, _lower(row.cells)) for row in rows if row.cells]):
        return (False, 0), 0, []
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    full = [row for row in rows if len(row.cells) == width and sum(map(bool, row.cells)) > width // 2]
    marks = {row.number: len(set(row.cells).intersection(names)) for row in rows}
    # A row below a plausible header is data, unless it has all the names that a header of texts would.
    sure = [row for row in rows if marks[row.number] > (1 if full and row.number > full[0].number else 0)]
    header = (sure or full or rows)[0]
    return (bool(sure), min(len(header.cells), width)), header.number, header.cells


def _lower(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _rows(lines: Iterator[GridLine], separator: str) -> Iterator[GridRow]:
    """Split lines into rows.

    A line whose quotes don't pair up is taken literally, so that it can't swallow those after it.
    """
    again: deque[GridLine] = deque()
    taken: list[GridLine] = []
    rereads = 0

    def take() -> Iterator[str]:
        size = 0
        while not (taken and again and rereads > REREADS) and (line := again.popleft() if again else next(lines, None)):
            size = len(line.text or "") + (size + _LINE_COST if taken else 0)
            taken.append(line)
            if line.text is None or size > LONGEST_ROW:
                raise csv.Error
            yield line.text

    while True:
        try:
            for cells in csv.reader(take(), delimiter=separator, strict=True, skipinitialspace=True):
                number, rereads = taken[0].number, rereads if again else 0
                taken.clear()
                if any(map(str.strip, cells)):
                    yield GridRow(number, cells if len(cells) <= MOST_VALUES else [])
            return
        except csv.Error:
            first, *rest = taken
            taken.clear()
            again.extendleft(reversed(rest))
            rereads = rereads + (len(rest) > HEAD_LINES) if again else 0
            cells = first.text.rstrip("\r\n").split(separator, MOST_VALUES) if first.text else []
            yield GridRow(first.number, cells if len(cells) <= MOST_VALUES else [])
