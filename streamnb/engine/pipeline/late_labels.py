"""A late label is a message with an id and a label, but no content. It becomes an entry here.

If its message is found, the entry is like any other lesson's, with the features that the history kept. If not, the
label is refused, or on Kafka it is journalled as a waiting label, which `waiting_labels.py` delivers later. A request
to forget an id follows the same path.
"""

import time
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.engine.mail.rules import MailRules
from streamnb.engine.pipeline.batch import Batch, BatchPart, Origin
from streamnb.engine.pipeline.entry_maker import EntryMaker, teachers_and_places, user_reports
from streamnb.engine.pipeline.lookup import FoundMessage, find_by_id, find_by_key, with_model_that_can_learn
from streamnb.engine.storage.state import State
from streamnb.errors import Refusal
from streamnb.journal.entries import ForgetId, Hashes, WaitingLabel
from streamnb.journal.hashes import hash_name
from streamnb.journal.waiting import MOST_WAITING
from streamnb.messages.message import Message
from streamnb.messages.outcomes import unknown_id


class LateLabelPlanner:
    """This planner adds the parts for one batch's messages without content."""

    def __init__(
        self, state: State, batch: Batch, entries: EntryMaker, default_model: str | None, origin: Origin
    ) -> None:
        self._state, self._batch, self._entries = state, batch, entries
        self._default_model, self._origin = default_model, origin
        self._waiting: set[str] = set()  # the ids of this batch's labels that wait

    def add(self, messages: dict[int, Message]) -> None:
        """Plan these messages, given by index. Consecutive labels for one model and its extractors share an entry."""

        def entry_key(row: tuple[int, Message, FoundMessage]) -> Any:
            index, message, found = row
            return index if message.forget else (found.model, list(found.features))

        for _, group in groupby(self._with_their_messages(messages), entry_key):
            own_indices, labels, found = map(list, zip(*group, strict=True))
            if labels[0].forget:
                self._add_forgetting(own_indices[0], labels[0], found[0])
            else:
                self._add_labels(own_indices, labels, found)

    def _with_their_messages(self, messages: dict[int, Message]) -> Iterator[tuple[int, Message, FoundMessage]]:
        """Yield the labels whose messages are found. Each of the others waits, or is refused."""
        for index, message in messages.items():
            try:
                if name := message.model or self._default_model:
                    self._state.fold.model(name)
                yield index, message, self._find(message, name)
            except Refusal as refusal:
                if refusal.cause == "unknown_id" and self._may_wait(message):
                    self._add_waiting(index, message)
                else:
                    self._batch.refusals[index] = message.id, message.explained(refusal)

    def _find(self, message: Message, model: str | None) -> FoundMessage:
        id, fold = str(message.id), self._state.fold
        if message.wait is None and (id in self._waiting or (fold.waiting.labels and fold.waiting.has(id))):
            if message.forget:  # there is a waiting label to forget, although there may be no message
                return FoundMessage(model or next(iter(fold.models)), 0, hash_name(id), 0, 0, {})
            if self._may_wait(message):  # it waits behind the earlier label, which would otherwise replace it
                raise unknown_id()
        if message.key:
            found = find_by_key(self._state, id, model, message.key)
        else:
            found = find_by_id(self._state, self._batch, id, model)
        return found if message.forget else with_model_that_can_learn(self._state, found)

    def _may_wait(self, message: Message) -> bool:
        """Say whether this label may wait. If there is no room for it, its refusal will say so."""
        waiting = self._state.fold.waiting
        if not self._origin.label_wait or message.forget:
            return False
        is_full = len(waiting.labels) + len(waiting.expired) + len(self._waiting) >= MOST_WAITING
        message.hint = f"it can't wait, since {MOST_WAITING:,} labels do already" if is_full else message.hint
        return not is_full

    def _add_labels(self, indices: list[int], messages: list[Message], found: list[FoundMessage]) -> None:
        model, ids = self._state.fold.model(found[0].model), [str(message.id) for message in messages]
        spellings, labels = self._entries.check_labels(model, indices, ids, messages)
        key, id, alias, sender = np.array([(e.key, e.id, e.alias, e.sender) for e in found], np.uint64).T.copy()
        has_reports = MailRules(self._state.fold, model).is_personal
        entry = self._entries.entry(
            model,
            hashes=Hashes(key, id, alias, sender, *teachers_and_places(messages)),
            features={name: Features.stack([each.features[name] for each in found]) for name in found[0].features},
            spellings=spellings,
            labels=labels,
            sample_weights=np.zeros(len(messages)),
            reports=user_reports(messages, (each.report for each in found)) if has_reports else (),
            waits=() if messages[0].wait is None else [message.wait for message in messages],
        )
        self._batch.parts.append(BatchPart(model, entry, indices, ids))

    def _add_waiting(self, index: int, message: Message) -> None:
        entry = WaitingLabel(
            time=time.time(),
            id=str(message.id),
            label=str(message.label),
            by=message.by,
            user=message.user,
            model=message.model,
            place=str(message.place),
            until=time.time() + self._origin.label_wait,
            hint=message.hint,
        )
        self._waiting.add(entry.id)
        any_model = next(iter(self._state.fold.models.values()))  # its own is not known yet
        self._batch.parts.append(BatchPart(any_model, entry, [index], [entry.id]))

    def _add_forgetting(self, index: int, message: Message, found: FoundMessage) -> None:
        entry = ForgetId(
            time=time.time(),
            model=message.model or self._default_model,
            id=found.id,
            teacher=hash_name(message.by or message.user),
            action=self._origin.action,
            place=hash_name(message.place),
            is_feed=self._origin.is_feed,
        )
        self._batch.parts.append(BatchPart(self._state.fold.model(found.model), entry, [index], [str(message.id)]))
