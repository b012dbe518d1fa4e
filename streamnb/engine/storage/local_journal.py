"""The journal on this disk. An entry is committed before it is folded, so a full disk changes no model."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from streamnb.engine.fold.fold import Folded, takes_long
from streamnb.engine.pipeline.batch import Batch
from streamnb.engine.storage.state import State
from streamnb.errors import Refusal, StorageFailure
from streamnb.journal import codec
from streamnb.journal.entries import Entry, Erase
from streamnb.journal.store import Piece
from streamnb.messages.outcomes import Outcome

log = logging.getLogger(__name__)
T = TypeVar("T")

BACKLOG = 10_000  # batches of samples that wait for long work without holding up their predictions
SHORT_BACKLOG = 50  # is folded in a moment
TURN_SECONDS = 0.02  # of folding, between turns for other clients


@dataclass(slots=True)
class Write:
    entries: list[Entry]
    pieces: list[Piece]
    sync: bool
    wants_predictions: bool = False
    notes: dict[str, Any] = field(default_factory=dict)
    done: asyncio.Future[list[Folded]] | None = None

    @classmethod
    def of(cls, entries: list[Entry], sync: bool, wants_predictions: bool = False) -> "Write":
        return cls(entries, [piece for entry in entries for piece in codec.encode(entry)], sync, wants_predictions)


class LocalJournal:
    """One task commits and folds, so all who write in the same turn of the loop share a commit.

    Long work runs on another thread, and holds up lessons but not scoring.
    """

    is_shared = False

    def __init__(self, state: State, troubles: dict[str, str]) -> None:
        self.state, self.troubles = state, troubles
        self.on_folded: Callable[[], None] = lambda: None
        self._queue: list[Write] = []
        self._in_hand: list[Write] = []
        self._is_catching_up = False
        self._turn_ends = 0.0
        self._task: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        self._is_free = asyncio.Event()  # of long work
        self._is_free.set()

    async def write(self, results: Batch) -> None:
        write = Write.of([run.entry for run in results.runs], results.has_lessons, wants_predictions=True)
        if not write.pieces:
            return
        is_busy = self._is_catching_up or not self._is_free.is_set()
        if is_busy and not write.sync and len(self._queue) < BACKLOG:
            write.wants_predictions = False
            return self._enqueue(write)
        try:
            for run, folded in zip(results.runs, await self.append(write), strict=False):
                run.scored = folded.scored if run.contents else []
                results.settle(run, folded.outcomes)
        except StorageFailure as failure:
            results.refuse_lessons(Refusal("unavailable", f"not learned: {failure}"))

    async def folded(self, results: Batch) -> None:
        pass

    async def act(self, entry: Entry) -> Outcome:
        try:
            (folded,) = await self.append(Write.of([entry], sync=True))
        except StorageFailure as failure:
            return Outcome.refused("unavailable", f"not learned: {failure}")
        return folded.outcomes[0]

    async def append(self, write: Write) -> list[Folded]:
        write.done = asyncio.get_running_loop().create_future()
        self._enqueue(write)
        return await asyncio.shield(write.done)

    async def alone(self, work: Callable[[], T]) -> T:
        """Run this on another thread, while nothing is folded."""

        async def in_turn() -> T:
            async with self._turn:
                return await self._aside(work)

        return await asyncio.shield(in_turn())

    async def free(self) -> None:
        """Until the caller awaits something else, no other thread has the ledgers."""
        while not self._is_free.is_set():
            await self._is_free.wait()

    async def idle(self) -> None:
        while self._task:
            await asyncio.shield(self._task)

    async def snapshot(self) -> None:
        await self.alone(self._start_snapshot)
        await self.trimmed()

    async def trimmed(self) -> None:
        while self.state.is_trimming:
            await self.alone(self._trim_step)

    def _enqueue(self, write: Write) -> None:
        self._queue.append(write)
        self._task = self._task or asyncio.ensure_future(self._drain())

    async def _drain(self) -> None:
        try:
            while self._queue or self.state.is_trimming:
                async with self._turn:
                    if self._queue:
                        await self._take_queue()
                    if self.state.is_snapshot_due:
                        await self._aside(self._start_snapshot)
                    elif self.state.is_trimming:
                        await self._aside(self._trim_step)
                        await asyncio.sleep(0)  # or those who wait until it is `free` would wait for every step
        finally:
            self._task = None

    async def _take_queue(self) -> None:
        self._in_hand, self._queue = self._queue, []
        self._is_catching_up = sum(not write.done for write in self._in_hand) > SHORT_BACKLOG
        if self._is_catching_up:
            self._release_samples()
        await self._finish(self._in_hand)
        self._in_hand, self._is_catching_up = [], False

    async def _finish(self, writes: list[Write]) -> None:
        try:
            folded = await self._commit_and_fold(writes)
        except Exception as error:
            for write in writes:
                if write.done:
                    write.done.set_exception(error)
        else:
            for write, result in zip(writes, folded, strict=True):
                if write.done:
                    write.done.set_result(result)

    async def _commit_and_fold(self, writes: list[Write]) -> list[list[Folded]]:
        store = self.state.store
        notes = {name: value for write in writes for name, value in write.notes.items()}
        end, earlier_notes = store.end, {name: store.notes[name] for name in notes if name in store.notes}
        self._commit(writes, notes)
        try:
            folded = [[await self._fold(entry, write.wants_predictions) for entry in write.entries] for write in writes]
        except Exception:  # the models may be half changed, so they are read again without these entries
            await self._aside(lambda: self.state.go_back(end, **dict.fromkeys(notes, 0) | earlier_notes))
            raise
        self.on_folded()
        if any(isinstance(entry, Erase) for write in writes for entry in write.entries):
            await self._aside(self._start_snapshot)
        return folded

    def _commit(self, writes: list[Write], notes: dict[str, Any]) -> None:
        pieces = [piece for write in writes for piece in write.pieces]
        try:
            self.state.store.append(pieces, any(write.sync for write in writes), **notes)
        except StorageFailure as failure:
            if "disk" not in self.troubles:
                log.error("%s; lessons are refused until it can be written", failure)
            self.troubles["disk"] = str(failure)
            raise
        self.troubles.pop("disk", None)

    async def _fold(self, entry: Entry, wants_predictions: bool) -> Folded:
        if takes_long(entry):
            return await self._aside(lambda: self.state.apply(entry))
        if time.monotonic() > self._turn_ends:
            await asyncio.sleep(0)
            self._turn_ends = time.monotonic() + TURN_SECONDS
        return self.state.apply(entry, wants_predictions)

    async def _aside(self, work: Callable[[], T]) -> T:
        self._is_free.clear()
        self._release_samples()
        try:
            return await asyncio.to_thread(work)
        finally:
            self._is_free.set()

    def _release_samples(self) -> None:
        """Batches without lessons stop waiting for the fold, and are scored by the models as they are."""
        for write in (*self._in_hand, *self._queue[:BACKLOG]):
            if write.done and write.wants_predictions and not write.sync:
                write.done.set_result([])
                write.done, write.wants_predictions = None, False

    def _trim_step(self) -> None:
        try:
            self.state.trim_step()
        except StorageFailure as failure:
            log.error("the journal is not trimmed until the next snapshot: %s", failure)

    def _start_snapshot(self) -> None:
        try:
            self.state.start_snapshot()
        except StorageFailure as failure:
            if self.state.must_scrub:
                log.error("what was erased is still in the state folder, and will be scrubbed later: %s", failure)
            else:
                log.error("no snapshot was written, and the journal still holds every lesson: %s", failure)
