"""What a daemon does by the clock. None of it is read by the fold: what it decides, it journals."""

import asyncio
import ctypes
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from streamnb.engine.engine import Engine
from streamnb.engine.monitoring.drift import Drift
from streamnb.engine.service import Service
from streamnb.engine.storage.local_journal import Write
from streamnb.errors import StorageFailure
from streamnb.journal.entries import AdvanceSearch

log = logging.getLogger(__name__)

RETRY_SECONDS = 5
SNAPSHOT_SECONDS = 600
SLOW_SECONDS, SEARCH_SECONDS = 300, 10


class Maintenance:
    def __init__(self, engine: Engine, service: Service, journal_bytes: int) -> None:
        self._engine, self._state, self._service, self._journal_bytes = engine, engine.state, service, journal_bytes
        self._searches = ThreadPoolExecutor(1, "search")
        engine.journal.on_folded = self._watch
        self._watch()

    async def run(self) -> None:
        self._service.drift = await asyncio.to_thread(Drift)
        self._watch()
        await asyncio.gather(self._tend_disk(), self._tend_slow_feeds())

    def _watch(self) -> None:
        models = self._state.fold.models
        for served in models.values():
            if served.clusterer:
                served.clusterer.mixture.background = self._searches
        if self._service.drift:
            self._service.drift.follow(models)

    async def _tend_disk(self) -> None:
        engine, state, bounded_at = self._engine, self._state, None
        while True:
            with suppress(StorageFailure, OSError):
                if "disk" in engine.troubles:
                    await engine.journal.append(Write([], [], sync=True, notes={"tried": time.time()}))
                is_old = time.time() - (state.snapshot_time or time.time()) > SNAPSHOT_SECONDS
                if state.must_scrub or (is_old and state.fold.position != state.snapshot_position):
                    await engine.journal.snapshot()
                if bounded_at != state.snapshot_position and not state.is_replica:
                    bounded_at = state.snapshot_position
                    await engine.bound_journal(self._journal_bytes)
                await asyncio.to_thread(state.history.expire)
            await asyncio.to_thread(_release_free_memory)
            await asyncio.sleep(RETRY_SECONDS)

    async def _tend_slow_feeds(self) -> None:
        """They would otherwise wait long for a first snapshot, and for a search for new clusters."""
        while True:
            searched = self._searched()
            await asyncio.sleep(SLOW_SECONDS)
            for name, _ in searched & self._searched():
                await self._search_if_stale(name)
            if not self._state.snapshot_time:
                await self._engine.journal.snapshot()

    async def _search_if_stale(self, name: str) -> None:
        """The search runs in the background between the two entries."""
        for pause in (SEARCH_SECONDS, 0):
            if (clusterer := self._state.fold.models[name].clusterer) and clusterer.mixture.is_stale:
                await self._engine.pipeline.journal.act(AdvanceSearch(time=time.time(), model=name))
                await asyncio.sleep(pause)

    def _searched(self) -> set[tuple[str, int]]:
        models = self._state.fold.models.items()
        return {(name, served.clusterer.mixture.searched) for name, served in models if served.clusterer}


def _release_free_memory() -> None:
    """glibc keeps what each thread has freed, so a daemon would otherwise stay at the sum of their peaks."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
