"""A late label is a message with an id and a label, but no content. It becomes an entry here.

If its message is found, the entry is like any other lesson's, with the features that the history kept. On a shared
journal the label is also opened, since another replica may have a content that fits better, or the only one. Each
replica's matcher then delivers it, by way of this planner too. A request to forget an id follows the same path.
"""

import os
import time
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.erasures import label_key
from streamnb.engine.fold.shadows import is_leftover
from streamnb.engine.mail.rules import MailRules
from streamnb.engine.pipeline.batch import Batch, BatchPart, Origin
from streamnb.engine.pipeline.entry_maker import EntryMaker, teacher_names, teachers_and_places, user_reports
from streamnb.engine.pipeline.lookup import (
    FoundMessage,
    find_by_id,
    find_by_key,
    find_replayed,
    with_model_that_can_learn,
)
from streamnb.engine.storage.state import State
from streamnb.errors import Refusal, Skipped
from streamnb.journal.entries import ForgetId, Hashes, UserReport, WaitingLabel
from streamnb.journal.hashes import UNKNOWN_SENDER, UNKNOWN_VOUCHER, hash_alias, hash_name, hash_user
from streamnb.journal.waiting import MOST_WAITING
from streamnb.messages.arrival import are_rivals, fits_better
from streamnb.messages.message import Message
from streamnb.messages.outcomes import ambiguous, unknown_id


class _Label(NamedTuple):
    """This label, at this index of its batch, has found its message. `opens` is the label as it stays open, if so."""

    at: int
    message: Message
    found: FoundMessage
    opens: WaitingLabel | None = None


class LateLabelPlanner:
    """This planner adds the parts for one batch's messages without content.

    `label_wait` is how many seconds a label may wait for its message. It is None unless the journal is shared.
    """

    def __init__(
        self,
        state: State,
        batch: Batch,
        entries: EntryMaker,
        default_model: str | None,
        origin: Origin,
        label_wait: float | None,
    ) -> None:
        self._state, self._batch, self._entries = state, batch, entries
        self._default_model, self._origin, self._label_wait = default_model, origin, label_wait
        self._time = origin.time or time.time()
        self._waiting = 0  # how many of this batch's labels wait

    def add(self, messages: dict[int, Message]) -> None:
        """Plan these messages, given by index. Consecutive labels for one model and its extractors share an entry."""

        def entry_key(label: _Label) -> Any:
            return label.found.model, list(label.found.features), bool(label.opens)

        for is_forgetting, run in groupby(messages.items(), lambda pair: pair[1].forget):
            for _, labels in groupby(self._found(dict(run), is_forgetting), entry_key):
                self._add_labels(list(labels))

    def _found(self, messages: dict[int, Message], is_forgetting: bool) -> Iterator[_Label]:
        """Yield the labels whose messages are found. Each other message gets a part of its own, or is refused."""
        for index, message in messages.items():
            try:
                message.id = self._state.stored_ids(str(message.id))[0]
                if model := message.model or self._default_model:
                    self._state.fold.model(model)
                if is_forgetting:
                    self._add_forgetting(index, message, model)
                elif label := self._look_up(index, message, model):
                    yield label
            except Refusal as refusal:
                self._batch.refusals[index] = (
                    message.id,
                    refusal if refusal.cause != "unknown_id" else message.explained(refusal),
                )

    def _look_up(self, index: int, message: Message, model: str | None) -> _Label | None:
        state, id = self._state, str(message.id)
        if message.key:
            return _Label(index, message, self._learnable(find_by_key(state, id, model, message.key)))
        if message.wait is not None:
            return _Label(index, message, self._better_target(message, message.wait, model))
        if replayed := find_replayed(state, message, model, self._origin.is_feed):
            return _Label(index, message, replayed)
        self._skip_if_taken_back(message)
        try:
            found = self._learnable(find_by_id(state, self._batch, message, model))
        except Refusal as refusal:
            if refusal.cause != "unknown_id" or not self._label_wait:
                raise
            self._add_waiting(index, message, model)
            return None
        return _Label(index, message, found, None if self._label_wait is None else self._opened(message, model))

    def _learnable(self, found: FoundMessage) -> FoundMessage:
        """On a shared journal a lesson may still be on its way to the ledger, so there the fold decides."""
        if learnable := with_model_that_can_learn(self._state, found):
            return self._with_content(learnable)
        if self._label_wait is None:
            raise unknown_id()
        return found._replace(features={})

    def _with_content(self, found: FoundMessage) -> FoundMessage:
        """Refuse a label for a message that was only a vector, if the history keeps none."""
        is_empty = found.features and not any(x.sizes.any() for x in found.features.values())
        if (
            is_empty
            and not self._state.history.settings.text
            and self._state.fold.model(found.model).state.vector_length
        ):
            raise Refusal("invalid", "with history.text = false no vector is kept: send it again with the label")
        return found

    def _better_target(self, message: Message, position: int, model: str | None) -> FoundMessage:
        """Find a content for an open label, unless the fold would prefer the target that it has."""
        fold, label = self._state.fold, message.arrival
        found = find_by_id(self._state, self._batch, message, model)
        held = fold.waiting.targets.get(position)
        if held and label and not fits_better(found.arrival, held.arrival, label):
            is_same_family = fold.model(found.model).family == fold.model(held.model).family
            if is_same_family or not are_rivals(found.arrival, held.arrival, label):
                raise unknown_id()
        message.label = fold.waiting.present_name(position, found.model, str(message.label))
        return self._learnable(found)

    def _skip_if_taken_back(self, message: Message) -> None:
        """Skip a label that is read again after it was withdrawn, or after its message or its user was erased."""
        fold, id = self._state.fold, str(message.id)
        if self._origin.is_feed and message.place and not fold.waiting.deadline(message.place, id, str(message.label)):
            raise Skipped("this label was read before, and has been taken back since")
        if not fold.erasures:
            return
        names = hash_name(id), hash_alias(id)
        hashes = filter(None, (*names, hash_user(message.user)))
        keys = [label_key(name, hash_name(message.place), str(message.label)) for name in names]
        if message.written and fold.erasures.cover_label(hashes, keys, message.written, time.time()):
            raise Skipped("this label is for a message that has been erased")

    def _opened(self, message: Message, model: str | None) -> WaitingLabel:
        """Return the label as it stays open. It gets a place if it has none, by which its teaching is found again."""
        assert message.arrival
        message.place = message.place or f"request {os.urandom(8).hex()}"
        return WaitingLabel(
            time=self._time,
            id=str(message.id),
            label=str(message.label),
            by=message.by,
            user=message.user,
            model=model,
            place=message.place,
            until=self._time + (self._label_wait or 0.0),
            hint=message.hint,
            arrival=message.arrival,
            action=self._origin.action,
            is_feed=self._origin.is_feed,
        )

    def _add_labels(self, labels: list[_Label]) -> None:
        indices, messages, found, opens = map(list, zip(*labels, strict=True))
        model, ids = self._state.fold.model(found[0].model), [str(message.id) for message in messages]
        spellings, numbers = self._entries.check_labels(model, indices, ids, messages)
        columns = np.array([(e.key, e.id, e.alias, e.sender, 0, e.text) for e in found], np.uint64).T.copy()
        key, id, alias, sender, nobody, text = columns
        has_reports, is_shared = MailRules(self._state.fold, model).is_personal, self._label_wait is not None
        entry = self._entries.entry(
            model,
            time=self._time,
            hashes=Hashes(key, id, alias, sender, *teachers_and_places(messages), nobody, text),
            features={name: Features.stack([each.features[name] for each in found]) for name in found[0].features},
            spellings=spellings,
            labels=numbers,
            sample_weights=np.zeros(len(messages)),
            arrivals=np.array([each.arrival for each in found], np.int64) if is_shared else None,
            label_arrivals=np.array([each.arrival for each in messages], np.int64) if is_shared else None,
            reports=user_reports(self._state.history, messages, map(_report_of, found), id) if has_reports else (),
            teachers=teacher_names(messages, self._state.history.settings.text),
            cosenders=[each.cosenders for each in found] if any(each.cosenders for each in found) else (),
            opens=opens if opens[0] else (),
            waits=() if messages[0].wait is None else [message.wait for message in messages],
        )
        self._batch.parts.append(BatchPart(model, entry, indices, ids))

    def _add_waiting(self, index: int, message: Message, model: str | None) -> None:
        fold = self._state.fold
        if fold.waiting.count + len(fold.waiting.expired) + self._waiting >= MOST_WAITING:
            message.hint = f"it can't wait, since {MOST_WAITING:,} labels do already"
            raise unknown_id()
        if message.written and message.written < self._state.history.oldest:
            message.hint = "its timestamp is older than history.days, so it isn't given to a much later message"
        self._waiting += 1
        self._add_part(index, message, self._opened(message, model), model)

    def _add_forgetting(self, index: int, message: Message, model: str | None) -> None:
        """Forgetting is ambiguous only if several models have a label to forget."""
        fold, id = self._state.fold, str(message.id)
        taught = {
            each.family
            for each in fold.with_shadows(model)
            for lesson in each.state.ledger.matching(hash_name(id))
            if lesson.label and (model or not is_leftover(fold.models, each, lesson.key))
        }
        if len(taught) > 1:
            raise ambiguous(taught)
        if taught and not model:
            (model,) = taught
        try:
            found = find_by_id(self._state, self._batch, message, model)
        except Refusal as refusal:
            may_be_elsewhere = refusal.cause == "unknown_id" and self._label_wait
            if not (taught or may_be_elsewhere or fold.waiting.open_for(hash_name(id))):
                raise
            found = None
        entry = ForgetId(
            time=self._time,
            model=model,
            id=found.id if found else hash_name(id),
            teacher=hash_name(message.teacher),
            action=self._origin.action,
            place=hash_name(message.place),
            is_feed=self._origin.is_feed,
            arrival=message.arrival,
        )
        self._add_part(index, message, entry, found.model if found else model)

    def _add_part(self, index: int, message: Message, entry: WaitingLabel | ForgetId, model: str | None) -> None:
        """Add a part for one message, whose model may not be known yet."""
        named = self._state.fold.model(model or next(iter(self._state.fold.models)))
        self._batch.parts.append(BatchPart(named, entry, [index], [str(message.id)], is_model_known=bool(model)))


def _report_of(found: FoundMessage) -> UserReport | None:
    """Return the report that the history kept of a mail, or else one that knows only the hash of its sender."""
    if found.report or not (found.sender or found.alias):
        return found.report
    return UserReport("", 0 if found.sender == UNKNOWN_SENDER else found.sender, "", False, UNKNOWN_VOUCHER)
