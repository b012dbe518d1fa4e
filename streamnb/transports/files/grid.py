"""The cells of a CSV or TSV file: its separator, its header, and its rows."""

import csv
import io
from collections import Counter, deque
from collections.abc import Collection, Iterator
from itertools import chain, islice

from streamnb.engine.message import LONGEST_TEXT
from streamnb.transports.files.source import Source, Unreadable

SEPARATORS = ",;\t|"
HEAD_LINES = 30

Line = tuple[int, str]
Cells = tuple[int, list[str]]


def read_grid(source: Source, preferred: str, names: Collection[str]) -> tuple[str, list[str], Iterator[Cells]]:
    """The separator, the header in lower case, and the rows that aren't blank. `names` mark a header."""
    csv.field_size_limit(2 * LONGEST_TEXT)
    lines = enumerate(io.TextIOWrapper(source.stream, "utf-8-sig", "surrogateescape", newline=""), 1)
    head = list(islice((line for line in lines if line[1].strip()), 1)) if source.live else []
    head += islice(lines, 0 if source.live else HEAD_LINES)
    while source.live and head and len(head) < HEAD_LINES and not _could_be_header(head[-1][1], names):
        if not (more := list(islice(lines, 1))):
            break
        head += more
    options = [(*_header(list(_rows(iter(head), separator)), names), separator) for separator in preferred + SEPARATORS]
    _, start, header, separator = max(options, key=lambda option: option[0])
    if repeated := [name for name, count in Counter(filter(None, header)).items() if count > 1]:
        raise Unreadable(f"the header has two columns named {repeated[0]!r}")
    rows = (row for row in _rows(chain(head, lines), separator) if row[0] > start)
    return separator, header, (row for row in rows if len(row[1]) != len(header) or _lower(row[1]) != header)


def _could_be_header(line: str, names: Collection[str]) -> bool:
    cells = max((_lower(line.split(separator)) for separator in SEPARATORS), key=len)
    return sum(map(bool, cells)) > 1 or cells[0] in names


def _header(rows: list[Cells], names: Collection[str]) -> tuple[tuple[bool, int], int, list[str]]:
    """How well this separator does, and the header's line and cells. Titles above it have fewer cells."""
    if not rows:
        return (False, 0), 0, []
    widths = Counter(len(cells) for _, cells in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    full = [row for row in rows if len(row[1]) == width and sum(map(bool, _lower(row[1]))) >= max(width // 2 + 1, 1)]
    named = [row for row in rows if any(cell in names for cell in _lower(row[1]))]
    # A row below a plausible header is data, unless it has all the names that a header of texts would.
    sure = [
        row for row in named if not full or row[0] <= full[0][0] or sum(c in names for c in set(_lower(row[1]))) > 1
    ]
    line, cells = (sure or full or rows)[0]
    return (bool(sure), min(len(cells), width)), line, _lower(cells)


def _lower(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _rows(lines: Iterator[Line], separator: str) -> Iterator[Cells]:
    """A line whose quotes don't pair up is taken literally, so that it can't swallow those after it."""
    again: deque[Line] = deque()
    taken: list[Line] = []

    def take() -> Iterator[str]:
        while line := (again.popleft() if again else next(lines, None)):
            taken.append(line)
            yield line[1]

    while True:
        try:
            for cells in csv.reader(take(), delimiter=separator, strict=True, skipinitialspace=True):
                number = taken[0][0]
                taken.clear()
                if any(map(str.strip, cells)):
                    yield number, cells
            return
        except csv.Error:
            (number, text), *rest = taken
            again.extendleft(reversed(rest))
            taken.clear()
            yield number, text.rstrip("\r\n").split(separator)
