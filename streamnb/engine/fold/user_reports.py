"""Whether a user's report teaches everyone, or is only that user's opinion of the sender.

One report moves a filter that is trained on its mistakes all the way. So a report that contradicts a confident score
leaves the shared counts alone, unless it looks like news rather than taste.
"""

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.journal.ledger import Lesson
from streamnb.journal.opinions import Opinion
from streamnb.messages.outcomes import ALREADY_KNOWN, CORRECTED, FORGOTTEN, LEARNED, Outcome

CONFIDENT = 0.3
AGREEING = 3  # users


def take_report(served: NamedModel, new: Opinion, x: Features, lesson: Lesson | None, is_feed: bool) -> Outcome | None:
    """The outcome, or None if the report is a lesson like any other."""
    opinions, report, said = served.opinions, new.report, new.said
    earlier = [each.said for each in opinions.of(report.source, report.user) if each.key == new.key]
    if said.place and any(
        (e.place, e.label) == (said.place, said.label) and (is_feed or not e.is_undone) for e in earlier
    ):
        return _personal(ALREADY_KNOWN)
    held = opinions.in_force(report.source, report.user)
    if said.label is None:
        if not (held and earlier):
            return None
        opinions.add(new)
        return _personal(FORGOTTEN)
    is_own_lesson = lesson and lesson.in_force and lesson.in_force.teacher == said.teacher
    if is_own_lesson or not _contradicts(served, x, said.label) or _is_from_a_stranger(served, new):
        if held and held.said.label != said.label:
            opinions.add(new._replace(said=said._replace(label=None)))
        return None
    if held and (held.key, held.said.label) == (new.key, said.label):
        return _personal(ALREADY_KNOWN)
    opinions.add(new)
    opposed = opinions.holders(report.source, "ham" if said.label == "spam" else "spam")
    is_agreed = opinions.holders(report.source, said.label) >= AGREEING and not opposed
    if is_agreed and not (report.is_bulk and said.label == "spam"):  # a list's other readers say nothing
        return None
    return _personal(CORRECTED if held and held.said.label != said.label else LEARNED)


def _contradicts(served: NamedModel, x: Features, label: str) -> bool:
    predictions = served.model.predict(x)
    if predictions.verdicts is None or served.model.not_ready_reason():
        return False
    return bool(predictions.scores[0] < -CONFIDENT if label == "spam" else predictions.scores[0] > CONFIDENT)


def _is_from_a_stranger(served: NamedModel, new: Opinion) -> bool:
    """Spam that passes for ham, from no list, and from an address that has sent no ham and nothing else lately."""
    if new.said.label != "spam" or new.report.is_bulk:
        return False
    if any(lesson.label == "ham" for lesson in served.ledger.named(sender=new.sender)):
        return False
    members = served.clusterer.members if served.clusterer else ()
    return not any(member.sender == new.sender and member.key != new.key for member in members)


def _personal(outcome: Outcome) -> Outcome:
    return outcome._replace(is_personal=True)
