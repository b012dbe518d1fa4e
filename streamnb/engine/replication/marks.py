"""Marks map positions of the fold to offsets of a shared journal, which tells how far that can be trimmed."""

from collections.abc import Iterable
from typing import NamedTuple

from streamnb.migrations.entries import decode

MOST_MARKS = 100


class Mark(NamedTuple):
    """A mark names a record of the shared journal by its first position and its offset."""

    position: int
    offset: int
    size: int = 0  # the bytes from this record up to the next mark


def thinned(marks: list[Mark], end: int) -> list[Mark]:
    """Drop marks down to the limit, each time the one that leaves the shortest gap. `end` is the journal's position."""
    marks = list(marks)
    while len(marks) > MOST_MARKS:
        at = min(range(1, len(marks) - 1), key=lambda at: _coarseness(marks[at - 1], marks[at + 1], end))
        marks[at - 1 : at + 1] = [marks[at - 1]._replace(size=marks[at - 1].size + marks[at].size)]
    return marks


def from_position(marks: list[Mark], position: int) -> list[Mark]:
    """Return the marks from the last one that is at or before this position."""
    return marks[max(sum(mark.position <= position for mark in marks) - 1, 0) :]


def mark_before(following: Mark, offset: int, entries: Iterable[bytes]) -> Mark:
    """Make the mark for this offset, by counting back over the entries from there to the following mark."""
    position, size = following.position, 0
    for data in entries:
        position, size = position - decode(data).length, size + len(data)
    return Mark(position, offset, size)


def _coarseness(start: Mark, stop: Mark, end: int) -> float:
    """Measure a gap's length against its age, so that marks stay closest among the latest records."""
    return (stop.position - start.position) / (end - start.position + 1)
