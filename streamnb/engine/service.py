"""The engine as a daemon offers it to transports. The thread of the event loop owns the models."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from streamnb.engine.actions import Action
from streamnb.engine.drift import Drift
from streamnb.engine.engine import Draft, Engine
from streamnb.engine.entry import Entry, Outcome
from streamnb.engine.message import Message
from streamnb.engine.result import Result
from streamnb.errors import Refusal, StorageFailure

log = logging.getLogger(__name__)
T = TypeVar("T")

CHUNK = 100  # messages between turns for other clients
RETRY_SECONDS = 5
SNAPSHOT_SECONDS = 600
SLOW_SECONDS, SEARCH_SECONDS = 300, 10
UNSCORED_CAUSES = ("disconnected", "failed", "forbidden", "malformed", "refused", "unavailable")


class SharedJournal(Protocol):
    """A journal that other replicas write too. The embedded one is the engine's own `append` and `commit`."""

    async def submit(self, entries: list[Entry]) -> list[Outcome]:
        """Returns once this replica has folded them."""

    def offer(self, entries: list[Entry]) -> None:
        """For the sample, which may be dropped when the journal can't keep up."""


class Service:
    """`troubles` are the reasons for not being ready, by the part that has one."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.loop = asyncio.get_running_loop()
        self.journal: SharedJournal | None = None
        self.drift: Drift | None = None
        self.troubles: dict[str, str] = {}
        self.alive: Callable[[], bool] = lambda: True
        self.messages: Counter[tuple[str, str]] = Counter()  # by transport and outcome
        self.refusals: Counter[tuple[str, str]] = Counter()  # by transport and cause
        self.predictions: Counter[tuple[str, str]] = Counter()  # by model and label
        self.unscored_mail = Counter(dict.fromkeys(UNSCORED_CAUSES, 0))
        self.on_latency: Callable[[str, float], None] = lambda transport, seconds: None
        self.input_lag: dict[int, int] = {}
        self.fold_lag = 0
        self.stalled_seconds = 0.0  # for which there has been lag and no progress
        self.foreign_records = 0
        self._searches = ThreadPoolExecutor(1, "search")
        self._commit: asyncio.Future[Outcome | None] | None = None
        self._retry_at = 0.0

    async def handle(self, messages: Sequence[Message | Refusal], transport: str, learn: bool = True) -> list[Result]:
        """Score, and return once the lessons are durable or refused."""
        started, results = time.perf_counter(), []
        for start in range(0, len(messages), CHUNK):
            results += await self._handle(messages[start : start + CHUNK], learn)
        self.count(results, transport, time.perf_counter() - started)
        return results

    async def act(self, action: Action) -> Outcome:
        entry = action.entry(self.engine.fold)
        return entry if isinstance(entry, Outcome) else await self.submit(entry)

    async def submit(self, entry: Entry) -> Outcome:
        if self.journal:
            return (await self.journal.submit([entry]))[0]
        if unavailable := self._unavailable():
            return unavailable
        outcome = self.engine.append(entry)
        return await self._committed() or outcome

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """From another thread: run this on the one that owns the models."""

        async def run() -> T:
            return function(*arguments)

        return asyncio.run_coroutine_threadsafe(run(), self.loop).result()

    def count(self, results: Sequence[Result], transport: str, seconds: float) -> None:
        for result in results:
            self.messages[transport, result.outcome.name] += 1
            if result.warning:
                log.warning("%s", result.warning)
            if result.outcome.refusal:
                self.refusals[transport, result.outcome.refusal.cause] += 1
            elif result.judgement and result.model:
                label = result.judgement.label or ""
                self.predictions[result.model, label] += 1
        self.on_latency(transport, seconds)

    def commit(self) -> Outcome | None:
        """If the disk fails, go back to what it holds, and return the refusal for what was lost."""
        try:
            self.engine.commit()
        except StorageFailure as failure:
            log.error("%s; lessons are refused until it can be written", failure)
            self.troubles["disk"], self._retry_at = str(failure), time.monotonic() + RETRY_SECONDS
            self.engine.store.discard()
            self.engine.load()
            return self._unavailable()
        self.troubles.pop("disk", None)
        self.watch()
        self.snapshot(if_due=True)
        return None

    def snapshot(self, if_due: bool = False) -> None:
        try:
            self.engine.snapshot_if_due() if if_due else self.engine.snapshot()
        except StorageFailure as failure:
            log.error("no snapshot was written, and the journal still holds every lesson: %s", failure)

    def watch(self) -> None:
        for model in self.engine.fold.models.values():
            if model.clusters:
                model.clusters.mixture.background = self._searches
        if self.drift:
            self.drift.follow(self.engine.fold)

    async def maintain(self) -> None:
        """What a slow feed would otherwise wait long for: a snapshot, and a search for new clusters."""
        self.watch()
        self.drift = await asyncio.to_thread(Drift)
        while True:
            self.watch()
            searched = self._searched()
            await asyncio.sleep(SLOW_SECONDS)
            for name, _ in searched & self._searched():
                await self._search_if_stale(name)
            if time.time() - (self.engine.snapshot_time or 0) > SNAPSHOT_SECONDS and not await self._committed():
                self.snapshot()

    async def _handle(self, messages: Sequence[Message | Refusal], learn: bool) -> list[Result]:
        if not self.engine.fold.models:
            return [Result(outcome=Outcome.refused("unavailable", "the models are still being restored"))] * len(
                messages
            )
        if not learn:
            await asyncio.sleep(0)
            return self.engine.plan(messages)
        lost = self._unavailable()
        if self.journal or lost:
            results = self.engine.plan(messages, draft := Draft())
            if not lost:
                self.engine.keep(draft)
        else:
            results = self.engine.process(messages)
        lessons = [(result, result.entry) for result in results if result.entry and not result.entry.is_sample_only]
        if self.journal:
            self.journal.offer([result.entry for result in results if result.entry and result.entry.is_sample_only])
            await self._committed()
            outcomes = await self.journal.submit([entry for _, entry in lessons]) if lessons else []
        elif lost := lost or await self._committed():
            outcomes = [lost] * len(lessons)
        else:
            return results
        for (result, _), outcome in zip(lessons, outcomes, strict=True):
            result.outcome = outcome
        return results

    async def _committed(self) -> Outcome | None:
        """Everyone who waits in this turn of the loop shares one commit."""

        async def commit() -> Outcome | None:
            self._commit = None
            return self.commit()

        self._commit = self._commit or asyncio.ensure_future(commit())
        return await asyncio.shield(self._commit)

    def _unavailable(self) -> Outcome | None:
        if time.monotonic() < self._retry_at:
            return Outcome.refused("unavailable", f"not learned: {self.troubles.get('disk')}")
        return None

    async def _search_if_stale(self, name: str) -> None:
        """The search runs in the background between the two entries."""
        for pause in (SEARCH_SECONDS, 0):
            if (clusters := self.engine.fold.models[name].clusters) and clusters.mixture.is_stale:
                await self.submit(Entry("search", time.time(), name))
                await asyncio.sleep(pause)

    def _searched(self) -> set[tuple[str, int]]:
        models = self.engine.fold.models.items()
        return {(name, model.clusters.mixture.searched) for name, model in models if model.clusters}
