"""A replica is a daemon's Kafka side. This module has its threads, and the order in which it starts and stops."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from kafka.errors import KafkaError, TopicAuthorizationFailedError

from streamnb.engine.pipeline.waiting_labels import LabelMatcher
from streamnb.engine.replication.replica_state import ReplicaState
from streamnb.engine.service import Service
from streamnb.errors import Failure, StorageFailure
from streamnb.journal.entries import AdoptSnapshot, Entry
from streamnb.transports.kafka.client.clients import Clients, describe
from streamnb.transports.kafka.client.topics import prepare_topics
from streamnb.transports.kafka.feed.feed import Feed
from streamnb.transports.kafka.feed.pacing import STALL_SECONDS, Stall
from streamnb.transports.kafka.feed.records import Reader
from streamnb.transports.kafka.journal import snapshots
from streamnb.transports.kafka.journal.mirror import Mirror
from streamnb.transports.kafka.journal.writer import KafkaJournal
from streamnb.transports.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

SHORT_LAG = 10_000  # records
STOP_SECONDS, RETRY_SECONDS = 12, 5
SNAPSHOT_RETRY_SECONDS = 60  # each try reads the whole snapshot topic


class Replica:
    """A replica's threads only talk to Kafka. For all that touches a model, they call into the owner's thread.

    `journal` reads the journal topic, and `writer` writes it. `input` consumes the input topics. `labels` delivers
    waiting labels, `snapshots` and `upgrade` publish snapshots, and `broker` measures the lag.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        service: Service,
        replica_state: ReplicaState,
        matcher: LabelMatcher,
        reader: Reader,
        journal_bytes: int,
    ) -> None:
        self.clients, self.service, self.replica_state, self._stop = (
            Clients(settings),
            service,
            replica_state,
            threading.Event(),
        )
        replica_state.bind_to_journal(prepare_topics(self.clients), settings.journal)
        self.mirror = Mirror(self.clients, service, replica_state, self._stop)
        self.writer = service.pipeline.journal = KafkaJournal(self.clients, self.mirror, self._stop)
        service.pipeline.label_wait = settings.label_wait
        self.feed = Feed(self.clients, self.mirror, self._stop, replica_state.note("replica"), reader, matcher)
        self._matcher = matcher
        self._journal_bytes = journal_bytes
        self._threads: list[threading.Thread] = []
        self._journal_end: int | None = None
        self._published = 0
        self._input_stall: Stall | None = None
        self._fold_stall = Stall()
        service.alive = lambda: all(thread.is_alive() for thread in self._threads)
        service.troubles["input"] = "catching up with the journal"

    async def start(self, configuration: Callable[[], Entry | None]) -> None:
        """Catch up, finish any upgrade, journal the settings, and only then join the group."""
        self._spawn("journal", self.mirror.run)
        self._spawn("broker", self._watch)
        self._spawn("writer", self.writer.run)
        while (end := self._journal_end) is None:
            await asyncio.sleep(0.02)
        while self.mirror.offset < end:
            await asyncio.sleep(0.02)
        configuration()  # a bad config fails here, before an upgrade has stopped the other replicas
        self._spawn("upgrade", self._upgrade)
        while self.replica_state.needs_adoption:
            self.service.troubles["start"] = "upgrading: publishing a snapshot for all replicas to adopt"
            await asyncio.sleep(0.02)
        while entry := configuration():
            if (await self.writer.act(entry)).refusal:
                await asyncio.sleep(1)
        self._input_stall = Stall()
        self._spawn("input", self.feed.run)
        self._spawn("labels", self._match_labels)
        self._spawn("snapshots", self._publish)

    async def stop(self) -> None:
        """Let the batch in hand finish, but don't hang on a broker that is away."""
        self._stop.set()
        deadline = time.monotonic() + (2 if "broker" in self.service.troubles else STOP_SECONDS)
        while any(thread.is_alive() for thread in self._threads) and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    def _spawn(self, name: str, run: Callable[[], None]) -> None:
        """Start a thread that runs this again whenever it returns or fails, until the replica stops."""

        def keep_running() -> None:
            while not self._stop.is_set():
                try:
                    run()
                except Failure as failure:  # a StorageFailure is tried again; any other parks the thread
                    self._report(name, str(failure))
                    self._stop.wait(RETRY_SECONDS if isinstance(failure, StorageFailure) else None)
                except Exception as error:  # the client raises more than its own errors
                    if not self._stop.is_set():
                        self._report(name, describe(error))
                    self._stop.wait(SNAPSHOT_RETRY_SECONDS if name in ("snapshots", "upgrade") else 1)

        self._threads.append(threading.Thread(target=keep_running, name=name, daemon=True))
        self._threads[-1].start()

    def _report(self, name: str, trouble: str) -> None:
        if name == "broker":
            trouble = f"Kafka at {self.clients.settings.brokers} doesn't answer"
        if self.service.troubles.get(name) != trouble:
            log.error("%s: %s", name, trouble)
        if name not in ("writer", "snapshots", "labels", "upgrade"):
            self.service.troubles[name] = trouble

    def _watch(self) -> None:
        """Measure the lag with a client of its own, so that the figure is true while the others are stuck."""
        with self.clients.consumer() as consumer:
            while not self._stop.is_set():
                self._measure_lag(consumer)
                if self.service.troubles.pop("broker", None):
                    log.info("Kafka answers again")
                self._stop.wait(0.25)

    def _measure_lag(self, consumer: Any) -> None:
        service, journal, done = self.service, self.mirror.partition, self.feed.done
        self._journal_end = end = consumer.end_offsets([journal], 3000)[journal]
        service.fold_lag = max(end - max(self.mirror.offset, 0), 0)
        try:
            ends = consumer.end_offsets(list(done), 3000) if done else {}
        except KafkaError:  # the broker answers, so it is this topic that is away, and the feed says so
            ends, done = {}, None
        service.input_lag = {(p.topic, p.partition): max(ends[p] - offset, 0) for p, offset in (done or {}).items()}
        self._note_stall(is_input_behind=done is None or any(service.input_lag.values()))

    def _note_stall(self, is_input_behind: bool) -> None:
        service, mirror = self.service, self.mirror
        is_held = not service.fold_lag and mirror.log_end > mirror.offset
        is_fold_behind = service.fold_lag > 0 and "start" not in service.troubles
        fold = self._fold_stall.seconds(mirror.offset, is_held or is_fold_behind)
        feed = self._input_stall.seconds(self.feed.batches, is_input_behind) if self._input_stall else 0.0
        service.stalled_seconds = max(fold, feed)
        if fold > STALL_SECONDS and is_fold_behind:
            self._report("stall", "the journal has lag, and none of it is being folded")
        elif fold > STALL_SECONDS:
            journal = f"{mirror.partition.topic} is held at offset {mirror.offset}"
            self._report("stall", f"{journal} by a transaction that Kafka has not ended")
        elif feed > STALL_SECONDS:
            reason = self.feed.last_failure or ("no record arrives" if self.feed.done else "it is not in the group")
            self._report("stall", f"the input is making no progress: {reason}")
        elif service.troubles.pop("stall", None):
            log.info("the input is moving again")

    def _match_labels(self) -> None:
        """Deliver and expire open labels. None expires while its message may only be stuck in our input."""
        expired_at = 0.0
        while not self._stop.wait(0.01 if self._matcher.backlog and not self.service.troubles else 0.1):
            self.service.call(self._matcher.match())
            is_calm = not (self._matcher.backlog or self.service.troubles) and self.service.total_input_lag < SHORT_LAG
            if is_calm and time.monotonic() > expired_at + 1:
                self.service.call(self._matcher.expire())
                expired_at = time.monotonic()

    def _upgrade(self) -> None:
        """After an upgrade, publish a snapshot for all replicas to adopt, unless another replica's comes first."""
        state, service = self.replica_state, self.service
        while not self._stop.is_set():
            can_publish = service.troubles.keys().isdisjoint(("broker", "journal"))
            if state.needs_adoption and can_publish and (snapshot := service.call(state.capture_for_adoption())):
                snapshots.publish(self.clients, snapshot)
                log.info("published the snapshot at position %d, for all replicas to adopt", snapshot.position)
                entry = AdoptSnapshot(time=time.time(), checksum=snapshot.checksum)
                while state.needs_adoption and not self._stop.is_set():
                    if service.call(self.writer.act(entry)).refusal:
                        self._stop.wait(RETRY_SECONDS)
            self._stop.wait(1)

    def _is_snapshot_due(self, newest: int) -> bool:
        """One is also due right after an adoption, so that no replica depends on the adopted one being kept."""
        state = self.replica_state
        is_before_adoption = state.adopted_at is not None and newest <= state.adopted_at
        return is_before_adoption or state.position - newest >= self.clients.settings.snapshot_entries

    def _publish(self) -> None:
        """Publish snapshots, as any replica may, and trim the topics to the two newest that are whole."""
        while not self._stop.wait(1):
            if not self._is_snapshot_due(self._published) or self.service.troubles:
                continue
            stored = snapshots.newest_first(self.clients)
            if self._is_snapshot_due(stored[0].manifest.position if stored else 0):
                if expiry := self.service.call(self.replica_state.expiry(self._journal_bytes)):
                    self.service.call(self.writer.act(expiry))
                snapshots.publish(self.clients, self.service.call(self.replica_state.capture()))
                stored = snapshots.newest_first(self.clients)
            self._published = stored[0].manifest.position if stored else 0
            if len(stored) > 1:  # if this fails, it is tried again with the next snapshot
                try:
                    snapshots.trim(self.clients, stored[:2])
                except TopicAuthorizationFailedError:
                    log.warning("the journal and snapshot topics keep growing: trimming needs the Delete permission")
