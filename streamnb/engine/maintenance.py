"""Maintenance is what a daemon does by the clock. The fold reads no clock, so what is decided here is journalled."""

import asyncio
import ctypes
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from streamnb.engine.engine import Engine
from streamnb.engine.monitoring.drift import Drift
from streamnb.engine.service import Service
from streamnb.errors import Failure, Refusal, StorageFailure
from streamnb.journal.entries import AdvanceSearch

log = logging.getLogger(__name__)

RETRY_SECONDS, SEEDING_RETRY_SECONDS = 5, 20
SNAPSHOT_SECONDS = 600
SLOW_SECONDS, SEARCH_SECONDS = 300, 10


class Maintenance:
    """This looks after the disk, slow feeds, new shadows and drift, as tasks on the event loop."""

    def __init__(self, engine: Engine, service: Service, journal_bytes: int) -> None:
        self._engine, self._state, self._service, self._journal_bytes = engine, engine.state, service, journal_bytes
        self._searches = ThreadPoolExecutor(1, "search")
        engine.writer.on_folded = self._watch
        self._watch()

    async def run(self) -> None:
        self._service.drift = await asyncio.to_thread(Drift)
        self._watch()
        await asyncio.gather(self._tend_disk(), self._tend_slow_feeds(), self._tend_shadows())

    def _watch(self) -> None:
        """Give new clusterers the thread for their searches, and pass their latest fits to the drift detectors."""
        for name, model in self._state.fold.models.items():
            if model.state.clusterer:
                model.state.clusterer.mixture.background = self._searches
            if self._service.drift:
                self._service.drift.follow(name, model.section, model.state.clusterer)

    async def _tend_disk(self) -> None:
        """Try a full disk again, write overdue snapshots, and keep the journal and the history within their bounds."""
        engine, state, bounded_at = self._engine, self._state, None
        while True:
            with suppress(StorageFailure, OSError):
                if "disk" in engine.troubles:
                    await engine.writer.set_notes(sync=True, tried=time.time())
                is_old = time.time() - (state.snapshotter.time or time.time()) > SNAPSHOT_SECONDS
                if state.snapshotter.must_scrub or (is_old and state.fold.position != state.snapshotter.position):
                    await engine.writer.snapshot()
                if bounded_at != state.snapshotter.position and not state.is_replica:
                    bounded_at = state.snapshotter.position
                    await engine.operator.bound_journal(self._journal_bytes)
                await asyncio.to_thread(state.history.expire)
            await asyncio.to_thread(_release_free_memory)
            await asyncio.sleep(RETRY_SECONDS)

    async def _tend_shadows(self) -> None:
        """Seed each new shadow. On Kafka, another replica's config may add one at any time."""
        while True:
            try:
                await self._engine.seeder.run()
            except (Refusal, Failure) as error:
                log.error("seeding a shadow was cut short, and will go on: %s", error)
                await asyncio.sleep(SEEDING_RETRY_SECONDS)
            await asyncio.sleep(1)

    async def _tend_slow_feeds(self) -> None:
        """Give a slow feed its first snapshot and its searches for clusters, for which it would otherwise wait long."""
        while True:
            searched = self._searched()
            await asyncio.sleep(SLOW_SECONDS)
            for name, _ in searched & self._searched():
                await self._search_if_stale(name)
            if not self._state.snapshotter.time:
                await self._engine.writer.snapshot()

    async def _search_if_stale(self, name: str) -> None:
        """Begin and end a search. It runs in the background between the two entries."""
        for pause in (SEARCH_SECONDS, 0):
            if (clusterer := self._state.fold.models[name].state.clusterer) and clusterer.mixture.is_stale:
                await self._engine.pipeline.journal.act(AdvanceSearch(time=time.time(), model=name))
                await asyncio.sleep(pause)

    def _searched(self) -> set[tuple[str, int]]:
        """Return each model's name, with the point of its sample at which it was last searched."""
        models = self._state.fold.models.items()
        return {(name, model.state.clusterer.mixture.searched) for name, model in models if model.state.clusterer}


def _release_free_memory() -> None:
    """Give freed memory back. glibc keeps each thread's, so a daemon would stay at the sum of their peaks."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
