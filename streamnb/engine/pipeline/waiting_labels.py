"""Bringing waiting labels and this process's messages together. Every replica does, and the fold takes the first."""

import time
from itertools import islice, takewhile

from streamnb.engine.engine import Engine
from streamnb.engine.history.batches import ALIAS, ID, HistoryBatch
from streamnb.engine.pipeline.planner import Origin
from streamnb.journal.entries import ExpireWaits, WaitingLabel
from streamnb.journal.waiting import ExpiredLabel, WaitingLabels
from streamnb.messages.message import Message

AT_ONCE = 2000
UNMATCHED = "no message with this id came within kafka.label_wait"


class LabelMatcher:
    """A label is tried when it is new here, and again whenever a message with its id is recorded."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._pipeline = engine, engine.pipeline
        self._due: set[int] = set()
        self._tried_before = 0  # a position
        self._pipeline.on_recorded = self._notice

    async def match(self) -> bool:
        """Returns whether there was nothing to try."""
        await self._engine.journal.free()
        labels = self._waiting.labels
        self._due.update(takewhile(lambda position: position >= self._tried_before, reversed(labels)))
        self._tried_before = self._engine.state.fold.position
        self._due &= labels.keys()
        positions = sorted(self._due)[:AT_ONCE]
        self._due.difference_update(positions)
        if not positions:
            return True
        results = await self._pipeline.submit(
            [_message(each, labels[each]) for each in positions], Origin(is_feed=True)
        )
        refused: dict[tuple[str, str], list[int]] = {}
        for place, (_, refusal) in results.refusals.items():
            if refusal.cause == "unavailable":
                self._due.add(positions[place])
            elif refusal.cause != "unknown_id":
                refused.setdefault((refusal.cause, str(refusal)), []).append(positions[place])
        for (cause, error), some in refused.items():
            await self._expire(some, cause, error)
        return False

    async def expire(self) -> None:
        await self._engine.journal.free()
        now = time.time()
        overdue = (position for position, wait in self._waiting.labels.items() if wait.until < now)
        if positions := list(islice(overdue, AT_ONCE)):
            await self._expire(positions, "unknown_id", UNMATCHED)

    async def expired(self) -> dict[int, ExpiredLabel]:
        """Those whose dead letters are due, by position."""
        await self._engine.journal.free()
        return dict(self._waiting.expired)

    @property
    def has_expired(self) -> bool:
        return bool(self._waiting.expired)

    @property
    def _waiting(self) -> WaitingLabels:
        return self._engine.state.fold.waiting

    async def _expire(self, positions: list[int], cause: str, error: str) -> None:
        await self._pipeline.journal.act(ExpireWaits(time=time.time(), positions=positions, cause=cause, error=error))

    def _notice(self, records: list[HistoryBatch]) -> None:
        waiting = self._waiting
        for record in records if waiting.labels else ():
            for name in record.names[[ID, ALIAS]].ravel().tolist():
                self._due.update(waiting.named(name))


def _message(position: int, wait: WaitingLabel) -> Message:
    message = Message(None, None, wait.label, wait.id, wait.place)
    message.by, message.user, message.model, message.wait = wait.by, wait.user, wait.model, position
    return message
