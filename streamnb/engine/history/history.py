"""The history: this process's record of what it scored. It is no part of the fold, and is not exported."""

import logging
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from streamnb.engine.history.batches import HistoryBatch
from streamnb.engine.history.segments import Block, Segment
from streamnb.engine.history.settings import HistorySettings
from streamnb.journal.entries import Erase

log = logging.getLogger(__name__)

SEGMENTS = 32  # it shrinks by one segment at a time, of about this share of its days or its bytes
LARGEST_SEGMENT = 2**24
RECORD_FEATURES = 2**15  # a late label reads a whole record


class History:
    """An erasure runs on a thread of its own, and takes the lock for one segment at a time."""

    def __init__(self, folder: Path, settings: HistorySettings) -> None:
        self.folder, self.settings = folder, settings
        self._segments = Segment.all_in(folder)
        self._open: Segment | None = None
        self._lock = threading.Lock()
        self._is_failing = False

    @property
    def oldest(self) -> float:
        """The time before which nothing is shown, although its segment may still be there."""
        return time.time() - self.settings.days * 86400

    @property
    def seconds(self) -> float:
        """How far back it reaches."""
        segments = self._segments
        return max(time.time() - max(segments[0].start / 1e6, self.oldest), 0.0) if segments else 0.0

    @property
    def bytes(self) -> int:
        return sum(segment.size for segment in self._segments)

    def append(self, records: list[HistoryBatch]) -> None:
        """A full disk costs history, and never a prediction."""
        blocks = [part.to_block() for record in records for part in _parts(record)]
        try:
            with self._lock:
                for block in blocks:
                    self._segment_for(block.time).append([block])
        except OSError as error:
            if not self._is_failing:
                log.error("the history can't be written, so late labels may be refused: %s", error.strerror)
            self._is_failing = True
        else:
            self._is_failing = self._is_failing and not blocks

    def latest(
        self, model: str | None, id: int = 0, alias: int = 0, key: int = 0, with_texts: bool = False
    ) -> tuple[HistoryBatch, int] | None:
        """The last message with this name, as a record and a row in that."""
        with self._lock:
            for block in blocks_named(self._segments, id or alias, self.oldest):
                record = HistoryBatch.from_block(block, with_texts)
                if model in (None, record.model) and len(rows := record.rows_of(id, alias, key)):
                    return record, int(rows[-1])
        return None

    def erase(self, entry: Erase) -> None:
        def without(block: Block) -> Block | None:
            if not np.isin(block.names, names).any():
                return block
            left = HistoryBatch.from_block(block).without(names)
            return left.to_block() if len(left.was_taught) else None

        names = np.array([name for name in (entry.id, entry.alias, entry.sender, entry.user) if name], np.uint64)
        for segment in self._segments:
            with self._lock:
                if segment in self._segments and any(map(segment.offsets, names.tolist())):
                    segment.rewrite(without)
                elif segment in self._segments and not segment.is_sealed:
                    segment.reopen()  # the end of a block that was cut short is in no index
            time.sleep(0.001)  # a lock isn't fair to a thread that waits for it

    def expire(self) -> None:
        with self._lock:
            self._expire(0)

    def clear(self) -> None:
        with self._lock:
            for segment in self._segments:
                segment.delete()
            self._segments, self._open = [], None

    @property
    def _span(self) -> float:
        return self.settings.days * 86400 / SEGMENTS

    @property
    def _segment_bytes(self) -> int:
        return min(self.settings.max_bytes // SEGMENTS, LARGEST_SEGMENT)

    def _segment_for(self, now: float) -> Segment:
        last = self._segments[-1] if self._segments else None
        if last and last is not self._open and not last.is_sealed:
            last.reopen()
            self._open = last
        if self._open and self._open.size < self._segment_bytes and now < self._open.start / 1e6 + self._span:
            return self._open
        if self._open:
            self._open.seal()
        self._open = None
        self._expire(room=self._segment_bytes)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._open = Segment.starting(self.folder, max(int(now * 1e6), last.start + 1 if last else 0))
        self._segments = [*self._segments, self._open]
        return self._open

    def _expire(self, room: int) -> None:
        while self._segments:
            first = self._segments[0]
            if first.start / 1e6 + self._span > self.oldest and self.bytes + room <= self.settings.max_bytes:
                return
            first.delete()
            self._segments, self._open = self._segments[1:], None if self._open is first else self._open


def blocks_named(segments: list[Segment], name: int, since: float) -> Iterator[Block]:
    """The latest first."""
    blocks = (segment.block(offset) for segment in reversed(segments) for offset in segment.offsets(name))
    return (block for block in blocks if block and block.time >= since)


def _parts(record: HistoryBatch) -> Iterator[HistoryBatch]:
    count = len(record.was_taught)
    size = sum(len(x.keys) for x in record.features.values()) + (record.scored.size if record.scored else 0)
    rows = max(count * RECORD_FEATURES // max(size, 1), 16)
    for start in range(0, count, rows):
        yield record.select(np.arange(start, min(start + rows, count)))
