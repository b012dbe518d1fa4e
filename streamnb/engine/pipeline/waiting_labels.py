"""Open labels are delivered here. Every replica tries them on its own history, and the fold takes the best delivery."""

import asyncio
import time
from collections import defaultdict
from itertools import islice, takewhile

from streamnb.engine.history.batches import ALIAS, ID, HistoryBatch
from streamnb.engine.pipeline.batch import Origin
from streamnb.engine.pipeline.pipeline import Pipeline
from streamnb.engine.storage.state import State
from streamnb.journal.entries import ExpireWaits, WaitingLabel
from streamnb.journal.waiting import ExpiredLabel, WaitingLabels
from streamnb.messages.arrival import fits_better
from streamnb.messages.message import Message

AT_ONCE = 2000
TAUGHT_SECONDS = 3600  # for which a taught label stays open at least, for a replica that is restarting or behind
UNMATCHED = "no message with this id came within kafka.label_wait, or its lesson has left the ledger"


class LabelMatcher:
    """The matcher tries an open label when it is new here, and again when a message that may fit it is recorded.

    Its coroutines run on the owner's thread. Any thread may read `has_expired` and `backlog`.
    """

    def __init__(self, state: State, pipeline: Pipeline) -> None:
        self._state, self._pipeline = state, pipeline
        self._due: set[int] = set()  # the positions of the labels to try
        self._tried_before = 0  # the labels before this position have been tried once
        pipeline.on_recorded = self._notice

    async def match(self) -> None:
        """Submit the labels that are due as late labels."""
        labels = self._waiting.labels
        self._due.update(takewhile(lambda position: position >= self._tried_before, reversed(labels)))
        self._tried_before = self._state.fold.position
        self._due = {position for position in self._due if position in labels}
        by_origin: defaultdict[Origin, dict[int, Message]] = defaultdict(dict)
        for position in sorted(self._due)[:AT_ONCE]:
            wait = labels[position]
            by_origin[Origin(wait.action, wait.is_feed, time=wait.time)][position] = _as_message(position, wait)
            self._due.remove(position)
        await asyncio.gather(*(self._deliver(messages, origin) for origin, messages in by_origin.items()))

    async def expire(self) -> None:
        """Journal the end of the labels that have been open for long enough."""
        now, waiting = time.time(), self._waiting
        overdue = (
            position
            for position, wait in waiting.labels.items()
            if wait.until < now
            and position < self._tried_before
            and (position not in waiting.taught or wait.time + TAUGHT_SECONDS < now)
        )
        if positions := list(islice(overdue, 10 * AT_ONCE)):
            await self._expire(positions, "unknown_id", UNMATCHED)

    async def expired(self) -> dict[int, ExpiredLabel]:
        """Return the labels whose dead letters are due, by position."""
        return dict(self._waiting.expired)

    @property
    def has_expired(self) -> bool:
        return bool(self._waiting.expired)

    @property
    def backlog(self) -> int:
        """The number of labels that it knows to be due."""
        return len(self._due)

    @property
    def _waiting(self) -> WaitingLabels:
        return self._state.fold.waiting

    async def _deliver(self, messages: dict[int, Message], origin: Origin) -> None:
        positions, batch = list(messages), await self._pipeline.submit(list(messages.values()), origin)
        refused: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for index, (_, refusal) in batch.refusals.items():
            if refusal.cause == "unavailable":
                self._due.add(positions[index])
            elif refusal.cause != "unknown_id":  # its message is found, but the label is bad or ambiguous
                refused[refusal.cause, str(refusal)].append(positions[index])
        for (cause, error), some in refused.items():
            await self._expire(some, cause, error)

    async def _expire(self, positions: list[int], cause: str, error: str) -> None:
        await self._pipeline.journal.act(ExpireWaits(time=time.time(), positions=positions, cause=cause, error=error))

    def _notice(self, recorded: list[HistoryBatch]) -> None:
        waiting = self._waiting
        for batch in recorded if waiting.labels else ():
            for row, hash in (pair for which in (ID, ALIAS) for pair in enumerate(batch.hashes[which].tolist())):
                for position in waiting.open_for(hash):
                    held, label = waiting.targets.get(position), waiting.labels[position].arrival
                    if not held or held.model != batch.model or fits_better(batch.arrival(row), held.arrival, label):
                        self._due.add(position)


def _as_message(position: int, wait: WaitingLabel) -> Message:
    message = Message(None, None, wait.label, wait.id, wait.place)
    message.by, message.user, message.model, message.wait = wait.by, wait.user, wait.model, position
    message.arrival = wait.arrival
    return message
