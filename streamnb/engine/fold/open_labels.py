"""Each replica delivers an open label to the best content that it knows, and the fold decides between deliveries.

A delivery that fits better than the label's target so far takes the label over. So a label ends on the same content,
in whatever order the replicas read their messages. If the deliveries are for two models, it is taken back and refused.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.reviser import Reviser
from streamnb.engine.fold.shadows import containing_faults
from streamnb.errors import Refusal
from streamnb.journal.entries import NO_LABEL, ExpireWaits, Messages, WaitingLabel
from streamnb.journal.hashes import hash_name
from streamnb.journal.ledger import Teaching
from streamnb.journal.opinions import Opinion
from streamnb.journal.waiting import Target
from streamnb.messages.arrival import Arrival, are_rivals, fits_better
from streamnb.messages.outcomes import WAITING, Outcome, ambiguous, unknown_id


def deliver(fold: Fold, entry: Messages, teach: Callable[[Messages], list[Outcome]]) -> list[Outcome]:
    """Fold an entry of late labels that are open, or that it opens. `teach` folds it as any other entry of messages."""
    positions, is_journalled = entry.positions(fold.position).tolist(), entry.is_journalled.tolist()
    arrivals = entry.arrivals_at(np.array(positions))
    accepted: dict[int, tuple[int, Target]] = {}  # by row
    for row in np.flatnonzero(is_journalled).tolist():
        position = positions[row] if entry.opens else entry.waits[row]
        if entry.opens:
            fold.waiting.add(positions[row], entry.opens[row])
        key, id, arrival = entry.hashes.key.item(row), entry.hashes.id.item(row), Arrival(*arrivals[row].tolist())
        target = Target(entry.model, key, id, arrival, entry.time)
        is_open = position in fold.waiting.labels and not _is_erased(fold, entry, row, arrival)
        if is_open and _makes_way(fold, position, target):
            accepted[row] = position, target
    is_accepted = [row in accepted for row in range(len(positions))]
    outcomes = teach(replace(entry, labels=np.where(is_accepted, entry.labels, NO_LABEL)))
    for row, (position, target) in accepted.items():
        refusal = outcomes[row].refusal
        fold.waiting.aim(position, target, is_taught=not refusal)
        if refusal and refusal.cause != "unknown_id":
            _refuse(fold, position, refusal)
    for row in np.flatnonzero(is_journalled).tolist() if entry.opens else ():
        if (label := fold.waiting.labels.get(positions[row])) and positions[row] not in fold.waiting.taught:
            if label.until > label.time:
                outcomes[row] = WAITING
            else:  # it may not wait
                outcomes[row] = Outcome("refused", unknown_id())
                _refuse(fold, positions[row], unknown_id())
    fold.waiting.close_oldest()
    return outcomes


def expire(fold: Fold, entry: ExpireWaits) -> None:
    """Close these labels. One that is taught stays so if only its time is up, and is taken back if it is refused."""
    for position in [position for position in entry.positions if position in fold.waiting.labels]:
        if position in fold.waiting.taught and entry.cause == "unknown_id":
            fold.waiting.close(position)
        else:
            _refuse(fold, position, Refusal(entry.cause, entry.error))


def _is_erased(fold: Fold, entry: Messages, row: int, arrival: Arrival) -> bool:
    """A replica may have found the content just before it folded the erasure."""
    return bool(fold.erasures) and fold.erasures.cover(
        entry.erasable_by(row), 0, arrival.milliseconds / 1000, entry.time
    )


def _makes_way(fold: Fold, position: int, new: Target) -> bool:
    """Say whether the label is to be taught to this target. If so, take it back from the one that it has."""
    label, old = fold.waiting.labels[position], fold.waiting.targets.get(position)
    if not old:
        return True
    families = {fold.model(target.model).family for target in (old, new)}
    if len(families) > 1 and are_rivals(old.arrival, new.arrival, label.arrival):
        _refuse(fold, position, ambiguous(families))
        return False
    if not fits_better(new.arrival, old.arrival, label.arrival):
        return False
    take_back(fold, position)
    return True


def _refuse(fold: Fold, position: int, refusal: Refusal) -> None:
    take_back(fold, position)
    fold.waiting.expire(position, refusal.cause, str(refusal))


def take_back(fold: Fold, position: int) -> None:
    """Leave no trace of the label on its target, in the ledgers or as its user's opinion."""
    if position not in fold.waiting.taught:
        return
    label, target = fold.waiting.labels[position], fold.waiting.targets[position]
    is_its_own = partial(_is_teaching_of, label, target)

    def is_its_opinion(opinion: Opinion) -> bool:
        return is_its_own(opinion.teaching)

    fold.waiting.aim(position, target, is_taught=False)
    for model in fold.with_shadows(target.model):
        if label.user and model.users.opinions.count(is_its_opinion):
            model.use_users(opinions=model.users.opinions.without(is_its_opinion))
        with containing_faults(model):
            reviser = Reviser(fold, model.state)
            lessons = model.state.ledger.taught_at(hash_name(label.place), target.id)
            for lesson in lessons:
                reviser.undo(lesson, is_its_own, leaves_trace=False)
            reviser.keep_latest_versions(lessons)


def _is_teaching_of(label: WaitingLabel, target: Target, teaching: Teaching) -> bool:
    return teaching.time == target.time and teaching.place == hash_name(label.place)
