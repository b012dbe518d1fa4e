"""The history is written, bounded and erased here. It is no part of the fold, and is not exported."""

import logging
import math
import os
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import numpy as np
from pydantic_core import from_json, to_json

from streamnb.engine.history.batches import HistoryBatch
from streamnb.engine.history.clock import DAY, RetentionClock
from streamnb.engine.history.new_attributes import NewAttributes
from streamnb.engine.history.segments import Block, Segment
from streamnb.engine.history.settings import HistorySettings
from streamnb.engine.history.table_types import TableTypes

log = logging.getLogger(__name__)

SEGMENTS = 32  # it shrinks by one segment at a time, of about this share of its days or its bytes
LARGEST_SEGMENT = 2**24
NOTES_SECONDS = 600
BLOCK_FEATURES = 2**15  # a late label reads a whole block


class History:
    """The history is a folder of segments, of which the newest is open for appending.

    The owner's thread appends and looks up. A worker thread scrubs, and takes the lock for one segment at a time. A
    small file beside the folder keeps its clock, the names of the `models` that it has ever had a message for,
    their `new_attributes`, and the `table_types` of what they were taught.
    """

    def __init__(self, folder: Path, settings: HistorySettings) -> None:
        self.folder, self.settings = folder, settings
        self._segments = Segment.all_in(folder)
        self._open: Segment | None = None
        self._lock = threading.Lock()
        self.is_failing = False
        self._hidden = Counter[int]()  # hashes whose erasures are still on their way to the fold
        self._erased: list[int] = []  # hashes that have yet to be scrubbed from the files
        self._notes_path, self._noted_at = folder.with_suffix(".json"), -math.inf
        last_seen = min([time.time(), *(segment.start / 1e6 for segment in self._segments[-1:])])
        self._clock, self._clock_lock, self.models = RetentionClock.starting_at(last_seen), threading.Lock(), set[str]()
        self.new_attributes = NewAttributes({})
        self.table_types = TableTypes({})
        with suppress(OSError, ValueError, TypeError, KeyError):
            notes = from_json(self._notes_path.read_bytes())
            self._clock, self.models = RetentionClock(*map(float, notes["clock"])), set(notes["models"])
            self.new_attributes = NewAttributes(notes["new_attributes"])
            self.table_types = TableTypes(notes["tables"])

    @property
    def oldest(self) -> float:
        """The time before which nothing is shown, although its segment may still be there."""
        return min(time.time(), self._trusted_time) - self.settings.days * DAY

    @property
    def seconds(self) -> float:
        """How many seconds back it reaches."""
        segments, now = self._segments, min(time.time(), self._trusted_time)
        return max(now - max(segments[0].start / 1e6, self.oldest), 0.0) if segments else 0.0

    @property
    def bytes(self) -> int:
        return sum(segment.size for segment in self._segments)

    def append(self, batches: list[HistoryBatch]) -> None:
        """Record these batches. A full disk costs history, and never a prediction."""
        blocks = [part.to_block() for batch in batches for part in _parts(batch)]
        if (behind := self._trusted_time - time.time()) > 0:  # or they would be too old once the clock is put right
            blocks = [block._replace(time=block.time + behind) for block in blocks]
        try:
            with self._lock:
                for block in blocks:
                    self._segment_for(block.time).append([block])
                names = [batch.model for batch in batches if len(batch.was_taught)]
                if not self.models.issuperset(names) or self.new_attributes.has_changed or self.table_types.has_changed:
                    self.models = self.models.union(names)
                    self._write_notes()
        except OSError as error:
            if not self.is_failing:
                log.error("the history can't be written, so late labels may be refused: %s", error.strerror)
            self.is_failing = True
        else:
            self.is_failing = self.is_failing and not blocks

    def batches_with(self, hash: int, with_texts: bool) -> Generator[HistoryBatch, None, None]:
        """Yield the batches that have this hash, the latest first. It holds the lock, so close it before long."""
        with self._lock:
            for block in blocks_with(self._segments, hash, self.oldest):
                batch = HistoryBatch.from_block(block, with_texts)
                erased = [*self._hidden, *self._erased]
                yield batch.without(np.array(erased, np.uint64)) if erased else batch

    def hashes(self) -> set[int]:
        """Return every hash by which a message can be found."""
        with self._lock:
            return {hash for segment in self._segments for hash in segment.hashes().tolist()}

    @property
    def must_scrub(self) -> bool:
        return bool(self._erased)

    def hide(self, hashes: list[int]) -> None:
        """Keep late labels from finding these messages, since they would be folded after an erasure that is queued."""
        self._hidden += Counter(hashes)

    def unhide(self, hashes: list[int]) -> None:
        self._hidden -= Counter(hashes)

    def unmark_all(self) -> None:
        """Forget what was marked, before the journal's erasures are replayed."""
        self._erased = []

    def mark_erased(self, hashes: list[int]) -> None:
        """Have `scrub` remove the messages with these hashes. Until it has, late labels don't find them."""
        self._erased = [*self._erased, *hashes]

    def scrub(self) -> None:
        """Rewrite the segments that hold erased messages. If that fails, it can be done again."""

        def without(block: Block) -> Block | None:
            if not np.isin(block.hashes, erased).any():
                return block
            left = HistoryBatch.from_block(block).without(erased)
            return left.to_block() if len(left.was_taught) else None

        erased = np.array(self._erased, np.uint64)
        for segment in self._segments if self._erased else ():
            with self._lock:
                if segment in self._segments and np.isin(segment.hashes(), erased).any():
                    segment.rewrite(without)
                elif segment in self._segments and not segment.is_sealed:
                    segment.reopen()  # the end of a block that was cut short is in no index
            time.sleep(0.001)  # a lock isn't fair to a thread that waits for it
        self._erased = []

    def expire(self) -> None:
        """Delete the segments that are too old, or over the size. Those from the future count as being from now."""
        for segment in self._segments:
            with self._lock:
                now = max(time.time(), self._trusted_time)
                if segment in self._segments and segment.start / 1e6 > now + self._span:
                    self._bring_back(segment, now)
        with self._lock:
            self._expire(0)
            if self._segments and time.monotonic() > self._noted_at + NOTES_SECONDS:
                with suppress(OSError):  # without them, the clock is only slower to believe a jump
                    self._write_notes()

    def clear(self) -> None:
        with self._lock:
            for segment in self._segments:
                segment.delete()
            self._segments, self._open = [], None

    @property
    def _trusted_time(self) -> float:
        with self._clock_lock:
            return self._clock.read(tolerance=min(DAY, self.settings.days * DAY / 2))

    @property
    def _span(self) -> float:
        return self.settings.days * DAY / SEGMENTS

    @property
    def _segment_bytes(self) -> int:
        return min(self.settings.max_bytes // SEGMENTS, LARGEST_SEGMENT)

    def _write_notes(self) -> None:
        """They aren't synced, since a start can do without them."""
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
        with open(os.open(self._notes_path, flags, 0o600), "wb") as file:
            notes: dict[str, object] = {"clock": astuple(self._clock), "models": sorted(self.models)}
            notes |= {"new_attributes": self.new_attributes.by_model, "tables": self.table_types.by_table}
            file.write(to_json(notes))
        self._noted_at = time.monotonic()
        self.new_attributes.has_changed = self.table_types.has_changed = False

    def _bring_back(self, segment: Segment, now: float) -> None:
        """Date a segment that was written while the clock was ahead to the present, keeping the segments' order."""
        segment.rewrite(lambda block: block._replace(time=min(block.time, now)))
        earlier = self._segments[: self._segments.index(segment)]
        segment.rename(max(int(now * 1e6), earlier[-1].start + 1 if earlier else 0))

    def _segment_for(self, now: float) -> Segment:
        """Return the open segment. If it is full or old, seal it and begin another."""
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


def blocks_with(segments: list[Segment], hash: int, since: float) -> Iterator[Block]:
    """Yield the blocks that have this hash and aren't older than `since`, the latest first."""
    blocks = (segment.block(offset) for segment in reversed(segments) for offset in segment.offsets(hash))
    return (block for block in blocks if block and block.time >= since)


def _parts(batch: HistoryBatch) -> Iterator[HistoryBatch]:
    """Cut a batch into those that make one block each."""
    count = len(batch.was_taught)
    size = sum(int(x.sizes.sum()) for x in batch.features.values()) // 16 + (batch.scored.size if batch.scored else 0)
    rows = max(count * BLOCK_FEATURES // max(size, 1), 16)
    for start in range(0, count, rows):
        yield batch.select(np.arange(start, min(start + rows, count)))
