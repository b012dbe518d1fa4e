"""Waiting labels are delivered here. Every replica tries them on its own history, and the fold takes the first."""

import time
from itertools import islice, takewhile

from streamnb.engine.history.batches import ALIAS, ID, HistoryBatch
from streamnb.engine.pipeline.batch import Origin
from streamnb.engine.pipeline.pipeline import Pipeline
from streamnb.engine.storage.state import State
from streamnb.journal.entries import ExpireWaits, WaitingLabel
from streamnb.journal.waiting import ExpiredLabel, WaitingLabels
from streamnb.messages.message import Message

AT_ONCE = 2000
UNMATCHED = "no message with this id came within kafka.label_wait"


class LabelMatcher:
    """The matcher tries a waiting label when it is new here, and again whenever a message with its id is recorded.

    Its coroutines run on the owner's thread. Any thread may read `has_expired`.
    """

    def __init__(self, state: State, pipeline: Pipeline) -> None:
        self._state, self._pipeline = state, pipeline
        self._due: set[int] = set()  # the positions of the labels to try
        self._tried_before = 0  # the labels before this position have been tried once
        pipeline.on_recorded = self._notice

    async def match(self) -> bool:
        """Submit the labels that are due as late labels, and return whether the matcher was idle."""
        labels = self._waiting.labels
        self._due.update(takewhile(lambda position: position >= self._tried_before, reversed(labels)))
        self._tried_before = self._state.fold.position
        self._due &= labels.keys()
        positions = sorted(self._due)[:AT_ONCE]
        self._due.difference_update(positions)
        if not positions:
            return True
        batch = await self._pipeline.submit([_as_message(at, labels[at]) for at in positions], Origin(is_feed=True))
        refused: dict[tuple[str, str], list[int]] = {}
        for index, (_, refusal) in batch.refusals.items():
            if refusal.cause == "unavailable":
                self._due.add(positions[index])
            elif refusal.cause != "unknown_id":  # its message is found, but the label is bad
                refused.setdefault((refusal.cause, str(refusal)), []).append(positions[index])
        for (cause, error), some in refused.items():
            await self._expire(some, cause, error)
        return False

    async def expire(self) -> None:
        """Journal the end of the labels that have waited too long."""
        now = time.time()
        overdue = (position for position, wait in self._waiting.labels.items() if wait.until < now)
        if positions := list(islice(overdue, AT_ONCE)):
            await self._expire(positions, "unknown_id", UNMATCHED)

    async def expired(self) -> dict[int, ExpiredLabel]:
        """Return the labels whose dead letters are due, by position."""
        return dict(self._waiting.expired)

    @property
    def has_expired(self) -> bool:
        return bool(self._waiting.expired)

    @property
    def _waiting(self) -> WaitingLabels:
        return self._state.fold.waiting

    async def _expire(self, positions: list[int], cause: str, error: str) -> None:
        await self._pipeline.journal.act(ExpireWaits(time=time.time(), positions=positions, cause=cause, error=error))

    def _notice(self, recorded: list[HistoryBatch]) -> None:
        waiting = self._waiting
        for batch in recorded if waiting.labels else ():
            for hash in batch.hashes[[ID, ALIAS]].ravel().tolist():
                self._due.update(waiting.waiting_for(hash))


def _as_message(position: int, wait: WaitingLabel) -> Message:
    message = Message(None, None, wait.label, wait.id, wait.place)
    message.by, message.user, message.model, message.wait = wait.by, wait.user, wait.model, position
    return message
