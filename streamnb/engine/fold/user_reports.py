"""A user's report either teaches everyone, or is only that user's opinion of the sender.

The filter learns from its mistakes, so one report can flip its verdict for everyone. A report that contradicts a
confident score therefore leaves the shared counts alone, unless the sender is unknown or several users agree.
"""

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.journal.ledger import Lesson
from streamnb.journal.opinions import Opinion
from streamnb.messages.outcomes import ALREADY_KNOWN, CORRECTED, FORGOTTEN, LEARNED, Outcome

CONFIDENT = 0.3  # a score so far from 0
AGREEING = 3  # so many users with one opinion teach everyone


def take_report(model: NamedModel, new: Opinion, x: Features, lesson: Lesson | None, is_feed: bool) -> Outcome | None:
    """Record the report as an opinion and return its outcome, or return None if it is a lesson like any other."""
    opinions, report, teaching = model.opinions, new.report, new.teaching
    earlier = [each.teaching for each in opinions.of(report.source, report.user) if each.key == new.key]
    if teaching.place and any(
        (e.place, e.label) == (teaching.place, teaching.label) and (is_feed or not e.is_undone) for e in earlier
    ):
        return _personal(ALREADY_KNOWN)
    held = opinions.in_force(report.source, report.user)
    if teaching.label is None:
        if not (held and earlier):
            return None
        opinions.add(new)
        return _personal(FORGOTTEN)
    is_own_lesson = lesson and lesson.in_force and lesson.in_force.teacher == teaching.teacher
    if is_own_lesson or not _contradicts(model, x, teaching.label) or _is_from_a_stranger(model, new):
        if held and held.teaching.label != teaching.label:
            opinions.add(new._replace(teaching=teaching._replace(label=None)))
        return None
    if held and (held.key, held.teaching.label) == (new.key, teaching.label):
        return _personal(ALREADY_KNOWN)
    opinions.add(new)
    opposed = opinions.holders(report.source, "ham" if teaching.label == "spam" else "spam")
    is_agreed = opinions.holders(report.source, teaching.label) >= AGREEING and not opposed
    if is_agreed and not (report.is_bulk and teaching.label == "spam"):  # a list's other readers say nothing
        return None
    return _personal(CORRECTED if held and held.teaching.label != teaching.label else LEARNED)


def _contradicts(model: NamedModel, x: Features, label: str) -> bool:
    """Say whether a filter that is ready is confident of the opposite label."""
    predictions = model.state.classifier.predict(x)
    if predictions.verdicts is None or model.state.classifier.not_ready_reason():
        return False
    return bool(predictions.scores[0] < -CONFIDENT if label == "spam" else predictions.scores[0] > CONFIDENT)


def _is_from_a_stranger(model: NamedModel, new: Opinion) -> bool:
    """Say whether this is spam from no list, and from an address that has sent no ham and nothing else lately."""
    if new.teaching.label != "spam" or new.report.is_bulk:
        return False
    if any(lesson.label == "ham" for lesson in model.state.ledger.matching(sender=new.sender)):
        return False
    members = model.state.clusterer.members if model.state.clusterer else ()
    return not any(member.sender == new.sender and member.key != new.key for member in members)


def _personal(outcome: Outcome) -> Outcome:
    return outcome._replace(is_personal=True)
