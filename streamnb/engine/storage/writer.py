"""The writer commits entries to the journal on this disk, and then folds them. So a full disk changes no model."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from streamnb.engine.fold.apply import Folded, LongWork, apply, takes_long
from streamnb.engine.storage.state import LoadedFold, State
from streamnb.errors import StorageFailure
from streamnb.journal import codec
from streamnb.journal.entries import Configure, Entry, Erase
from streamnb.journal.store import Piece

log = logging.getLogger(__name__)
T = TypeVar("T")

BACKLOG = 10_000  # writes of samples that may wait for long work without holding up their predictions
SHORT_BACKLOG = 50  # a backlog up to this size is folded in a moment, and is waited for
SLICE_SECONDS = 0.02  # of folding, after which other clients get a turn


@dataclass(slots=True)
class _Write:
    """A write waits in the queue, with its entries' bytes. `notes` are committed with them."""

    entries: list[Entry]
    pieces: list[Piece]
    sync: bool  # whether it must be on the disk before anyone is answered, as lessons must
    wants_predictions: bool = False
    notes: dict[str, Any] = field(default_factory=dict)
    done: asyncio.Future[list[Folded]] | None = None  # if anyone waits for it

    @property
    def is_only_samples(self) -> bool:
        """Whether it is of a batch without lessons, which needn't wait for the fold to be answered."""
        return self.wants_predictions and not self.sync


class JournalWriter:
    """The writer's one task commits and folds, on the event loop's thread, which owns the models.

    All who write in the same turn of the loop share a commit. Slow jobs go to a worker thread, one at a time, and
    change nothing that the fold holds. They hold up the next entry, but neither scoring nor any other reader.
    """

    def __init__(self, state: State, troubles: dict[str, str]) -> None:
        self.state, self.troubles = state, troubles
        self.on_folded: Callable[[], None] = lambda: None
        self._queue: list[_Write] = []
        self._in_hand: list[_Write] = []
        self._task: asyncio.Task[None] | None = None
        self._fold_lock = asyncio.Lock()  # is held while entries are folded, and while a worker reads the fold
        self._is_worker_busy = self._is_catching_up = False
        self._slice_ends = 0.0
        self._worker = ThreadPoolExecutor(1, "worker")  # its own, so that no slow question can keep it waiting

    def close(self) -> None:
        self._worker.shutdown()

    async def resume(self) -> None:
        """Fold the entries that the start has left unfolded. Scoring goes on meanwhile, and lessons wait."""

        async def run() -> None:
            async with self._fold_lock:
                for entry in self.state.unfolded:
                    await self._fold(entry, wants_predictions=False)
                if self.state.snapshotter.is_due or self.state.snapshotter.must_scrub:
                    await self._on_worker(self._start_snapshot)

        await asyncio.shield(run())

    async def finish_long_work(self) -> None:
        """Return once the entry in hand is folded, and those that were waiting for it."""
        for _ in range(2):
            async with self._fold_lock:
                pass

    async def append(self, entries: list[Entry], sync: bool, wants_predictions: bool = False) -> list[Folded]:
        """Commit and fold these entries, and return what came of each. With `sync` they reach the disk first.

        The list is empty if no message in them is journalled. It is also empty for a batch without lessons that would
        have to wait for long: that is folded later, and the caller scores it with the models as they are.
        """
        pieces = [piece for entry in entries for piece in codec.encode(entry)]
        return await self._submit(_Write(entries, pieces, sync, wants_predictions)) if pieces else []

    async def append_copied(self, entries: list[Entry], data: list[bytes], notes: dict[str, Any]) -> list[Folded]:
        """Commit and fold entries that a shared journal has made durable. `data` has the bytes of each."""
        pieces = [(entry.length, each) for entry, each in zip(entries, data, strict=True)]
        return await self._submit(_Write(entries, pieces, sync=False, notes=notes))

    async def set_notes(self, sync: bool, **notes: Any) -> None:
        """Commit these notes of the store, in their turn among the entries."""
        await self._submit(_Write([], [], sync, notes=notes))

    async def in_background(self, job: Callable[[], T]) -> T:
        """Run a slow job on a worker thread, between two entries. It may read the fold and use the store."""

        async def run() -> T:
            async with self._fold_lock:
                return await self._on_worker(job)

        return await asyncio.shield(run())

    async def replace_fold(self, load: Callable[[], LoadedFold]) -> None:
        """Load another fold on a worker thread, and then go on with it."""

        async def run() -> None:
            async with self._fold_lock:
                self.state.use(await self._on_worker(load))

        await asyncio.shield(run())

    async def snapshot(self) -> None:
        """Write a snapshot and trim the journal. Entries are folded between the steps."""
        await self.in_background(self._start_snapshot)
        await self.finish_trimming()

    async def finish_trimming(self) -> None:
        while self.state.snapshotter.is_trimming:
            await self.in_background(self._trim_step)

    async def idle(self) -> None:
        """Return once all that was appended is folded."""
        while self._task:
            await asyncio.shield(self._task)

    async def _submit(self, write: _Write) -> list[Folded]:
        if write.is_only_samples and (self._is_worker_busy or self._is_catching_up) and len(self._queue) < BACKLOG:
            write.wants_predictions = False
            self._enqueue(write)
            return []
        write.done = asyncio.get_running_loop().create_future()
        if erased := [hash for entry in write.entries if isinstance(entry, Erase) for hash in entry.hashes]:
            self.state.history.hide(erased)
            write.done.add_done_callback(lambda _: self.state.history.unhide(erased))
        self._enqueue(write)
        return await asyncio.shield(write.done)

    def _enqueue(self, write: _Write) -> None:
        self._queue.append(write)
        self._task = self._task or asyncio.ensure_future(self._drain())

    async def _drain(self) -> None:
        """This is the writer's task. It takes turns between the queue and the steps of a snapshot."""
        try:
            while self._queue or self.state.snapshotter.is_trimming:
                async with self._fold_lock:
                    if self._queue:
                        await self._take_queue()
                    if self.state.snapshotter.is_due:
                        await self._on_worker(self._start_snapshot)
                    elif self.state.snapshotter.is_trimming:
                        await self._on_worker(self._trim_step)
                        await asyncio.sleep(0)  # batches that come now are folded between the steps
        finally:
            self._task = None

    async def _take_queue(self) -> None:
        writes = self._in_hand = self._queue
        self._queue = []
        self._is_catching_up = sum(not write.done for write in writes) > SHORT_BACKLOG
        if self._is_catching_up:
            self._release_samples()
        try:
            results = await self._commit_and_fold(writes)
        except Exception as error:
            for write in writes:
                if write.done:
                    write.done.set_exception(error)
        else:
            for write, folded in zip(writes, results, strict=True):
                if write.done:
                    write.done.set_result(folded)
        self._in_hand, self._is_catching_up = [], False

    async def _commit_and_fold(self, writes: list[_Write]) -> list[list[Folded]]:
        store = self.state.store
        notes = {name: value for write in writes for name, value in write.notes.items()}
        end, earlier_notes = store.end, {name: store.notes.get(name, 0) for name in notes}
        self._commit(writes, notes)
        try:
            folded = [[await self._fold(entry, write.wants_predictions) for entry in write.entries] for write in writes]
        except Exception:  # the models may be half changed, so they are read again without these entries
            self.state.use(await self._on_worker(partial(self.state.go_back, end, **earlier_notes)))
            raise
        self.on_folded()
        if any(isinstance(entry, Erase) for write in writes for entry in write.entries):
            await self._on_worker(self._start_snapshot)  # which scrubs the files before the erasure is answered
        return folded

    def _commit(self, writes: list[_Write], notes: dict[str, Any]) -> None:
        pieces = [piece for write in writes for piece in write.pieces]
        long_entry = _first_long_entry(writes, self.state.store.end)
        if pieces and long_entry != self.state.store.notes.get("long_entry"):
            notes = notes | {"long_entry": long_entry}
        try:
            self.state.store.append(pieces, any(write.sync for write in writes), **notes)
        except StorageFailure as failure:
            if "disk" not in self.troubles:
                log.error("%s; lessons are refused until it can be written", failure)
            self.troubles["disk"] = str(failure)
            raise
        self.troubles.pop("disk", None)

    async def _fold(self, committed: Entry, wants_predictions: bool) -> Folded:
        if time.monotonic() > self._slice_ends:
            await asyncio.sleep(0)
            self._slice_ends = time.monotonic() + SLICE_SECONDS
        with self.state.folding(committed) as entry:
            if not takes_long(entry):
                return apply(self.state.fold, entry, wants_predictions)
            work = LongWork(self.state.fold, entry)
            while change := await self._on_worker(work.prepare_change):
                change()
            return work.finish()

    async def _on_worker(self, job: Callable[[], T]) -> T:
        """Run a job on a worker thread. The caller holds the fold's lock."""
        self._is_worker_busy = True
        self._release_samples()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._worker, job)
        finally:
            self._is_worker_busy = False

    def _release_samples(self) -> None:
        """Let batches without lessons stop waiting for the fold. They are scored by the models as they are."""
        for write in (*self._in_hand, *self._queue[:BACKLOG]):
            if write.done and write.is_only_samples:
                write.done.set_result([])
                write.done, write.wants_predictions = None, False

    def _trim_step(self) -> None:
        try:
            self.state.snapshotter.trim_step()
        except StorageFailure as failure:
            log.error("the journal is not trimmed until the next snapshot: %s", failure)

    def _start_snapshot(self) -> None:
        try:
            self.state.snapshotter.start()
        except StorageFailure as failure:
            if self.state.snapshotter.must_scrub:
                log.error("what was erased is still in the state folder, and will be scrubbed later: %s", failure)
            else:
                log.error("no snapshot was written, and the journal still holds every lesson: %s", failure)


def _first_long_entry(writes: list[_Write], position: int) -> int | None:
    """Return the position of a commit's first long entry, other than settings, without which nothing can be scored."""
    for entry in (entry for write in writes for entry in write.entries):
        if takes_long(entry) and not isinstance(entry, Configure):
            return position
        position += entry.length
    return None
