"""The entries of an export of any format are read here."""

from collections.abc import Iterator

from streamnb.journal.entries import Entry
from streamnb.journal.exports import Export
from streamnb.migrations.entries import decode


def entries_of(export: Export) -> Iterator[tuple[int, Entry]]:
    """Yield each entry with its position. Kept features have positions of their own, and ignore this one."""
    # In place of the count, format 1 has the position of its first entry, and then every entry from there on.
    positions = range(export.count, export.position) if export.version == 1 else range(export.count)
    return zip(positions, map(decode, export.entries(len(positions))), strict=True)
