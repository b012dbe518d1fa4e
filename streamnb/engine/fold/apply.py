"""Applying an entry is the only thing that changes a model. The same entries always give the same state.

Nothing here reads a clock or a batch boundary. What can't be accepted is a counted no-op. Only a fault of the disk or
of the code raises.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays.types import Ints
from streamnb.engine.fold import open_labels
from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.lessons import MessagesApplier
from streamnb.engine.fold.long_entries.cluster_labels import label_cluster
from streamnb.engine.fold.long_entries.configure import configure
from streamnb.engine.fold.long_entries.end_of_input import advance_search, end_input
from streamnb.engine.fold.long_entries.erase import erase
from streamnb.engine.fold.long_entries.steps import Change, Steps
from streamnb.engine.fold.long_entries.undo import undo
from streamnb.engine.fold.reviser import Reviser, is_replay
from streamnb.engine.fold.shadows import check_promotion, containing_faults, shadows_of
from streamnb.errors import Failure, Refusal
from streamnb.journal import entries
from streamnb.journal.entries import Entry, Messages
from streamnb.journal.ledger import Teaching
from streamnb.journal.opinions import Opinion
from streamnb.messages.arrival import Arrival, in_milliseconds
from streamnb.messages.outcomes import DONE, FORGOTTEN, NOT_KNOWN, WAITING, Outcome
from streamnb.messages.scored import ScoredMessages

_LONG_ENTRIES: dict[type[Entry], Callable[[Fold, Any], Steps[Outcome]]] = {
    entries.Undo: undo,
    entries.Erase: erase,
    entries.LabelCluster: label_cluster,
    entries.EndOfInput: end_input,
    entries.AdvanceSearch: advance_search,
    entries.Configure: configure,
}


class Folded(NamedTuple):
    """This is what came of one entry."""

    outcomes: list[Outcome]  # one for each message of the entry, or else a single one
    scored: list[ScoredMessages]  # the messages' predictions in consecutive pieces, if they were wanted


def takes_long(entry: Entry) -> bool:
    """Say whether the entry may take seconds. A daemon folds such an entry as `LongWork`, so that scoring goes on."""
    return type(entry) in _LONG_ENTRIES


def apply(fold: Fold, entry: Entry, wants_predictions: bool = False) -> Folded:
    """Fold the next entry, wholly on the owner's thread."""
    fold.check_owner()
    if takes_long(entry):
        work = LongWork(fold, entry)
        while change := work.prepare_change():
            change()
        return work.finish()
    try:
        if isinstance(entry, Messages):
            folded = _apply_messages(fold, entry, wants_predictions)
        else:
            folded = Folded([_apply_short_entry(fold, entry)], [])
    except Refusal as refusal:
        folded = Folded([Outcome("refused", refusal)] * (len(entry.labels) if isinstance(entry, Messages) else 1), [])
    return _advance(fold, entry, folded)


class LongWork:
    """Long work folds one entry in steps. No other entry may be folded until it is finished.

    Any thread prepares each change, and the owner's thread makes it by calling it.
    """

    def __init__(self, fold: Fold, entry: Entry) -> None:
        self._fold, self._entry = fold, entry
        self._steps = _LONG_ENTRIES[type(entry)](fold, entry)
        self._outcome = DONE

    def prepare_change(self) -> Change | None:
        """Do the slow part of the next change, on private copies. Returns None when no change is left."""
        try:
            return next(self._steps)
        except StopIteration as end:
            self._outcome = end.value
        except Refusal as refusal:
            self._outcome = Outcome("refused", refusal)
        return None

    def finish(self) -> Folded:
        """Move the fold past the entry."""
        return _advance(self._fold, self._entry, Folded([self._outcome], []))


def _advance(fold: Fold, entry: Entry, folded: Folded) -> Folded:
    fold.check_owner()
    counted = compress(folded.outcomes, entry.is_journalled.tolist() if isinstance(entry, Messages) else [entry.length])
    fold.outcomes = fold.outcomes + Counter([outcome.name for outcome in counted])
    fold.position += entry.length
    fold.has_migrated |= entry.migrated_from is not None
    return folded


def _apply_messages(fold: Fold, entry: Messages, wants_predictions: bool) -> Folded:
    positions = entry.positions(fold.position)
    if entry.opens or entry.waits:
        return Folded(open_labels.deliver(fold, entry, lambda kept: _teach(fold, kept, positions, False).outcomes), [])
    return _teach(fold, entry, positions, wants_predictions)


def _teach(fold: Fold, entry: Messages, positions: Ints, wants_predictions: bool) -> Folded:
    """The model scores and learns the messages. Its shadows then get those that it has taken."""
    outcomes, scored = MessagesApplier(fold, fold.model(entry.model), entry, positions).run(wants_predictions)
    for shadow in shadows_of(fold.models, entry.model):
        rows = np.flatnonzero(entry.is_journalled & [not (each.refusal or each.is_personal) for each in outcomes])
        with containing_faults(shadow):
            its_outcomes, _ = MessagesApplier(fold, shadow, entry.select(rows), positions[rows]).run(False)
            shadow.skipped += sum(bool(outcome.refusal) for outcome in its_outcomes)
    return Folded(outcomes, scored)


def _apply_short_entry(fold: Fold, entry: Entry) -> Outcome:
    match entry:
        case entries.ForgetId():
            return _forget(fold, entry)
        case entries.Rename():
            return _rename(fold, entry)
        case entries.Promote():
            _promote(fold, entry)
        case entries.WaitingLabel():
            fold.waiting.add(fold.position, entry)
            return WAITING
        case entries.ExpireWaits():
            open_labels.expire(fold, entry)
        case entries.CloseWaits():
            fold.waiting.drop_expired(entry.positions)
        case entries.Expire():
            for model in fold.models.values():
                model.state.ledger.expire_before(entry.before)
        case entries.AdoptSnapshot():  # a replica has restored the snapshot before it folds this
            fold.adopted_at = fold.position if fold.adopted_at is None else fold.adopted_at
        case _:
            raise Failure(f"the journal has only kept features at position {fold.position}")
    return DONE


def _forget(fold: Fold, entry: entries.ForgetId) -> Outcome:
    """Withdraw the open labels for this id. Then take back the teacher's opinion of it, or else its lessons."""

    def is_forgotten(opinion: Opinion) -> bool:
        return opinion.id == entry.id and opinion.teaching.teacher == entry.teacher

    def came_first(arrival: Arrival) -> bool:
        return not (entry.arrival and entry.arrival.is_before(arrival))

    waiting, models = fold.waiting, fold.with_shadows(entry.model)
    arrival = entry.arrival or Arrival(in_milliseconds(entry.time), 0, fold.position)
    teaching = Teaching(None, entry.teacher, entry.action, entry.place, entry.time, arrived=arrival)
    lessons = [(model, lesson) for model in models for lesson in model.state.ledger.matching(entry.id)]
    if any(is_replay(lesson, teaching, entry.is_feed) for _, lesson in lessons):
        return NOT_KNOWN
    labels = [at for at in waiting.open_for(entry.id) if waiting.may_be_for(at, entry.model)]
    labels = [at for at in labels if came_first(waiting.labels[at].arrival)]
    waited = any(at not in waiting.taught for at in labels)
    waiting.withdraw(labels)
    if with_opinions := [model for model in models if model.opinions.count(is_forgotten)]:
        for model in with_opinions:
            model.use_opinions(model.opinions.with_undone(is_forgotten))
        return FORGOTTEN._replace(is_personal=True)
    outcomes = []
    for model, lesson in lessons:
        if came_first(lesson.arrival):
            with containing_faults(model):
                outcomes.append(Reviser(fold, model.state).teach_in_order(lesson, teaching, None))
    return FORGOTTEN if waited or FORGOTTEN in outcomes else NOT_KNOWN


def _rename(fold: Fold, entry: entries.Rename) -> Outcome:
    model = fold.model(entry.model)
    model.rename(entry.old, entry.new)
    for shadow in shadows_of(fold.models, model.name):
        with containing_faults(shadow), suppress(Refusal):
            shadow.rename(entry.old, entry.new)
    return Outcome("done", lessons=model.state.classifier.classes[entry.new])


def _promote(fold: Fold, entry: entries.Promote) -> None:
    shadow = fold.model(entry.model)
    leader = fold.model(check_promotion(shadow))
    shadow.opinions, leader.opinions = leader.opinions, shadow.opinions
    fold.use_models(fold.models | {leader.name: shadow, shadow.name: leader})
