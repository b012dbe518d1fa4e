"""The state as the copy of a shared journal, such as a Kafka topic. This is all that a replica sees of it."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from streamnb.engine.engine import Engine
from streamnb.engine.storage.local_journal import Write
from streamnb.errors import Failure, StorageFailure
from streamnb.journal import codec, snapshots
from streamnb.journal.entries import Entry
from streamnb.messages.outcomes import Outcome

MOST_MARKS = 100


class Mark(NamedTuple):
    """A record of the shared journal: its first position, its offset, and the bytes up to the next mark."""

    position: int
    offset: int
    size: int = 0


class JournalRecord(NamedTuple):
    offset: int
    entries: list[Entry]
    data: list[bytes]

    @classmethod
    def decoded(cls, offset: int, data: list[bytes]) -> "JournalRecord":
        return cls(offset, list(map(codec.decode, data)), data)


class SharedSnapshot(NamedTuple):
    """A snapshot of the journal before `offset`. It needs the entries from the first mark on."""

    position: int
    offset: int
    marks: list[Mark]
    data: bytes


class ReplicaState:
    """`restorations` counts the times that it went on from a snapshot, and so skipped records."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._state, self._journal = engine, engine.state, engine.journal
        self.restorations = 0

    @property
    def position(self) -> int:
        return self._state.fold.position

    def note(self, name: str, default: Any = 0) -> Any:
        return self._state.store.notes.get(name, default)

    async def remember(self, **notes: Any) -> None:
        await self._journal.append(Write([], [], sync=False, notes=notes))

    def claim(self, journal_id: str, journal_name: str) -> None:
        """Before anything else uses the state."""
        state, folder = self._state, self._state.store.folder
        if not state.is_replica:
            if not state.is_blank:
                raise Failure(
                    f"the state in {folder} is embedded: export it and import it with --kafka, or use another folder"
                )
            state.empty()
            state.store.append(kafka=journal_id, replica=os.urandom(8).hex())
            state.load()
        elif self.note("kafka") != journal_id:
            raise Failure(f"the state in {folder} mirrors another journal than this {journal_name}: use another folder")

    async def fold(self, records: list[JournalRecord], start: int, end: int) -> list[list[Outcome]]:
        """The records between these offsets. Returns each one's outcomes, by position."""
        if self.note("offset") != start:
            raise StorageFailure("the state went back to what the disk holds")
        entries = [entry for record in records for entry in record.entries]
        pieces = [
            (entry.length, data) for record in records for entry, data in zip(record.entries, record.data, strict=True)
        ]
        notes = {"offset": end, "marks": self._marked(records)}
        folded = iter(await self._journal.append(Write(entries, pieces, sync=False, notes=notes)))
        return [[outcome for _ in record.entries for outcome in next(folded).outcomes] for record in records]

    async def capture(self) -> SharedSnapshot:
        def capture() -> SharedSnapshot:
            data = b"".join(snapshots.encode(self._state.fold.dump()))
            return SharedSnapshot(self.position, self.note("offset"), self._needed_marks(), data)

        return await self._journal.alone(capture)

    async def bound(self, most_bytes: int) -> None:
        """Let the oldest lessons go, if the journal that reaches back to them is over the size."""
        if sum(mark.size for mark in self._marks()) > most_bytes:
            marks = await self._journal.alone(self._needed_marks)
            fitting = next((at for at in range(len(marks)) if sum(m.size for m in marks[at:]) <= most_bytes), -1)
            if fitting:
                await self._engine.expire(marks[fitting].position)

    async def restore(self, capture: SharedSnapshot, entries: Iterable[bytes]) -> None:
        """`entries` are those from the first mark on. Erasures may have been missed, so the history goes."""

        def positioned() -> Iterator[tuple[int, Entry]]:
            position = capture.marks[0].position
            for entry in map(codec.decode, entries):
                yield position, entry
                position += entry.length
            if position != capture.position:
                raise Failure("the journal topic lacks entries that its snapshot needs")

        def restore() -> None:
            with self._state.store.errors():
                self._state.history.clear()
            self._state.restore(capture.data, positioned(), offset=capture.offset, marks=capture.marks)

        await self._journal.alone(restore)
        self.restorations += 1

    def _marks(self) -> list[Mark]:
        return [Mark(*mark) for mark in self.note("marks") or ()]

    def _needed_marks(self) -> list[Mark]:
        """From the last that is at or before the oldest features that may be read again."""
        marks, needed = self._marks(), self._state.fold.needed()
        oldest = needed[0] if len(needed) else self.position
        return marks[max(sum(mark.position <= oldest for mark in marks) - 1, 0) :]

    def _marked(self, records: list[JournalRecord]) -> list[Mark]:
        """With a mark for each record, less those that leave the shortest stretches."""
        marks, position = self._marks(), self._state.store.end
        for record in records:
            marks.append(Mark(position, record.offset, sum(map(len, record.data))))
            position += sum(entry.length for entry in record.entries)
        while len(marks) > MOST_MARKS:
            at = min(range(1, len(marks) - 1), key=lambda at: _coarseness(marks[at - 1], marks[at + 1], position))
            marks[at - 1 : at + 1] = [marks[at - 1]._replace(size=marks[at - 1].size + marks[at].size)]
        return marks


def _coarseness(start: Mark, stop: Mark, end: int) -> float:
    """A stretch's length beside its age. So marks are closest among the latest records."""
    return (stop.position - start.position) / (end - start.position + 1)
