"""A request to forget an id takes back the labels that were sent before it, even those that are read after it."""

from collections.abc import Iterable

from streamnb.engine.fold import open_labels
from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.reviser import Reviser, is_replay
from streamnb.engine.fold.shadows import containing_faults
from streamnb.journal.entries import ForgetId
from streamnb.journal.ledger import Teaching
from streamnb.journal.opinions import Opinion
from streamnb.messages.arrival import Arrival, in_milliseconds
from streamnb.messages.outcomes import FORGOTTEN, NOT_KNOWN, Outcome


def forget(fold: Fold, entry: ForgetId) -> Outcome:
    """Forget an id unless this is a replay. On a shared journal, remember that for the labels that are still unread."""
    teaching = teaching_of(entry, fold.position)
    ledgers = (model.state.ledger for model in fold.with_shadows(entry.model))
    if any(is_replay(lesson, teaching, entry.is_feed) for ledger in ledgers for lesson in ledger.matching(entry.id)):
        return NOT_KNOWN
    outcome = _forget(fold, entry, teaching)
    if entry.arrival and not outcome.is_personal:
        fold.forgets.add(entry)
    return outcome


def forget_overtaken(fold: Fold, labels: Iterable[tuple[int, Arrival]]) -> None:
    """Repeat the forgets that have overtaken these labels, each of which is an id's hash and the label's arrival."""
    for id, arrival in labels:
        for entry in fold.forgets.after(id, arrival):
            _forget(fold, entry, teaching_of(entry, fold.position))


def teaching_of(entry: ForgetId, position: int) -> Teaching:
    arrival = entry.arrival or Arrival(in_milliseconds(entry.time), 0, position)
    return Teaching(None, entry.teacher, entry.action, entry.place, entry.time, arrived=arrival)


def _forget(fold: Fold, entry: ForgetId, teaching: Teaching) -> Outcome:
    """Withdraw the open labels for this id. Then take back the teacher's opinion of it, or else its lessons."""

    def is_forgotten(opinion: Opinion) -> bool:
        return opinion.id == entry.id and opinion.teaching.teacher == entry.teacher

    def came_first(arrival: Arrival) -> bool:
        return not (entry.arrival and entry.arrival.is_before(arrival))

    waiting, models = fold.waiting, fold.with_shadows(entry.model)
    labels = [at for at in waiting.open_for(entry.id) if waiting.may_be_for(at, entry.model)]
    labels = [at for at in labels if came_first(waiting.labels[at].arrival)]
    for at in labels:
        if at in waiting.taught and not came_first(waiting.targets[at].arrival):
            open_labels.take_back(fold, at)  # it was still waiting when the forget was sent
    waited = any(at not in waiting.taught for at in labels)
    waiting.withdraw(labels)
    if with_opinions := [model for model in models if model.users.opinions.count(is_forgotten)]:
        for model in with_opinions:
            model.use_users(opinions=model.users.opinions.with_undone(is_forgotten))
        return FORGOTTEN._replace(is_personal=True)
    outcomes = []
    for model in models:
        for lesson in model.state.ledger.matching(entry.id):
            if came_first(lesson.arrival) and all(each.arrived != entry.arrival for each in lesson.teachings):
                with containing_faults(model):
                    outcomes.append(Reviser(fold, model.state).teach_in_order(lesson, teaching, None))
    return FORGOTTEN if waited or FORGOTTEN in outcomes else NOT_KNOWN
