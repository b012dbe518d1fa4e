"""An undo takes back what a teacher said, what was said since a time, or what one action said."""

from functools import partial

from streamnb.arrays.types import Keys
from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.forgetting import teaching_of
from streamnb.engine.fold.long_entries.recalibration import recalibrate
from streamnb.engine.fold.long_entries.steps import Steps, revise
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.reviser import Reviser
from streamnb.engine.fold.users.allowances import Charge
from streamnb.journal.entries import ForgetId, Undo, WaitingLabel
from streamnb.journal.hashes import hash_name
from streamnb.journal.ledger import Teaching
from streamnb.journal.opinions import Opinion
from streamnb.messages.outcomes import Outcome

MANY_UNDONE = 20  # after so many lessons, a model is calibrated again


def undo(fold: Fold, entry: Undo) -> Steps[Outcome]:
    """Undo the open labels, the opinions and the lessons that fit, and refund what they cost their users."""
    outcome, fits_opinion = count_undone(fold, entry), partial(_fits_opinion, entry)
    yield partial(fold.waiting.withdraw, _open_labels(fold, entry))
    yield partial(fold.forgets.remove, partial(_fits_forget, entry))
    for model in fold.with_shadows(entry.model):
        if model.users.opinions.count(fits_opinion):
            yield partial(model.use_users, opinions=model.users.opinions.with_undone(fits_opinion))
        yield partial(model.use_users, allowances=model.users.allowances.without(partial(_fits, entry)))
        if keys := _lessons(model, entry).tolist():
            yield from revise(fold, model, partial(_undo_lessons, entry, keys))
            if len(keys) >= MANY_UNDONE:
                yield from recalibrate(fold, model)
    return outcome


def count_undone(fold: Fold, entry: Undo) -> Outcome:
    """Count what an undo would touch, and the lessons among that which would keep their labels.

    A lesson that a model and its shadow both have counts once.
    """
    is_changed: dict[tuple[str, int], bool] = {}
    others = sum(position not in fold.waiting.taught for position in _open_labels(fold, entry))
    for model in fold.with_shadows(entry.model):
        for lesson in filter(None, map(model.state.ledger.get, _lessons(model, entry).tolist())):
            left = lesson._replace(teachings=tuple(each for each in lesson.teachings if not _fits(entry, each)))
            key = model.family, lesson.key
            is_changed[key] = is_changed.get(key, False) or left.label != lesson.label
        others += model.users.opinions.count(partial(_fits_opinion, entry))
    return Outcome("done", lessons=others + len(is_changed), unchanged=len(is_changed) - sum(is_changed.values()))


def _lessons(model: NamedModel, entry: Undo) -> Keys:
    return model.state.ledger.taught(entry.teacher, entry.action, entry.since)


def _undo_lessons(entry: Undo, keys: list[int], reviser: Reviser) -> None:
    reviser.undo_rehearsals(partial(_fits, entry))
    replaced = []
    for lesson in filter(None, map(reviser.ledger.get, reversed(keys))):
        reviser.undo(lesson, partial(_fits, entry))
        if lesson.label is None:
            replaced.append(lesson)
    reviser.keep_latest_versions(replaced)  # one may have come back although a still later version stands


def _fits(entry: Undo, teaching: Teaching | Charge) -> bool:
    is_theirs = entry.teacher in (0, teaching.teacher) and entry.action in (0, teaching.action)
    return is_theirs and teaching.time >= entry.since


def _fits_opinion(entry: Undo, opinion: Opinion) -> bool:
    """An opinion is its user's too if another has given it for them."""
    said = opinion.teaching
    return _fits(entry, said) or _fits(entry, said._replace(teacher=hash_name(opinion.report.user)))


def _fits_forget(entry: Undo, forget: ForgetId) -> bool:
    return entry.model in (None, forget.model) and _fits(entry, teaching_of(forget, 0))


def _open_labels(fold: Fold, entry: Undo) -> list[int]:
    def fits(position: int, wait: WaitingLabel) -> bool:
        teaching = Teaching(wait.label, hash_name(wait.by or wait.user), wait.action, 0, wait.time)
        return fold.waiting.may_be_for(position, entry.model) and _fits(entry, teaching)

    return fold.waiting.matching(fits)
