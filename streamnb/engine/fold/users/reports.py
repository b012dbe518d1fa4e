"""A user's report either teaches everyone, or is only that user's opinion of the sender.

The filter learns from its mistakes, so one report can flip its verdict for everyone. A report that contradicts a
confident score therefore leaves the shared counts alone, unless the sender is unknown or several users agree. Beyond
its user's allowance, so does any report that differs from the verdict, or that would take back another's lesson.
"""

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.reviser import replayed_teaching
from streamnb.engine.fold.users.allowances import AGAINST_THE_VERDICT, OF_UNSURE_MAIL, Charge
from streamnb.errors import Refusal
from streamnb.journal.entries import Messages, WithdrawOpinion
from streamnb.journal.ledger import Lesson, Teaching
from streamnb.journal.opinions import Opinion, Opinions
from streamnb.messages.outcomes import ALREADY_KNOWN, CORRECTED, FORGOTTEN, LEARNED, NOT_KNOWN, Outcome

CONFIDENT = 0.3  # a score so far from 0
AGREEING = 3  # so many users with one opinion teach everyone
BEYOND_THE_ALLOWANCE = "a user has gone beyond the daily allowance of reports; streamnb teachers says who"


def take_report(model: NamedModel, new: Opinion, x: Features, lesson: Lesson | None, entry: Messages) -> Outcome | None:
    """Return the outcome of a report that counts for its user alone, or None if it is to teach everyone."""
    opinions, report, teaching = model.users.opinions, new.report, new.teaching
    earlier = [each.teaching for each in opinions.of(report.source, report.user) if each.key == new.key]
    if teaching.place and any(
        (e.place, e.label) == (teaching.place, teaching.label) and (entry.is_feed or not e.is_undone) for e in earlier
    ):
        return _personal(ALREADY_KNOWN)
    if teaching.label is not None:
        return _take_label(model, new, x, lesson, entry)
    if earlier and opinions.in_force(report.source, report.user):
        opinions.add(new)
        return _personal(FORGOTTEN)
    is_free = not lesson or _is_own(lesson, new) or _needs_no_allowance(model, new, lesson, entry)
    return None if is_free or _charge(model, new, AGAINST_THE_VERDICT) else _withheld(model, new, NOT_KNOWN)


def withdraw_opinion(model: NamedModel, entry: WithdrawOpinion, position: int) -> Outcome:
    """End a user's opinion of a source. An undo of this action brings it back."""
    if not (held := model.users.opinions.in_force(entry.source, entry.user)):
        raise Refusal("unknown_id", "this user has no opinion of this sender")
    teaching = Teaching(None, entry.teacher, entry.action, 0, entry.time)
    model.users.opinions.add(held._replace(teaching=teaching, position=position))
    return _personal(FORGOTTEN)


def _take_label(model: NamedModel, new: Opinion, x: Features, lesson: Lesson | None, entry: Messages) -> Outcome | None:
    opinions, (verdicts, score) = model.users.opinions, _other_verdicts(model, x, new)
    is_against = bool(verdicts - {"unsure"})
    new = new._replace(teaching=new.teaching._replace(is_against=is_against))
    needs_allowance = verdicts and not _needs_no_allowance(model, new, lesson, entry)
    if needs_allowance and not _charge(model, new, AGAINST_THE_VERDICT if is_against else OF_UNSURE_MAIL):
        return _withheld(model, new, _add_opinion(opinions, new))
    contradicts = score < -CONFIDENT if new.teaching.label == "spam" else score > CONFIDENT
    if contradicts and not (_is_own(lesson, new) or _is_from_a_stranger(model, new)):
        outcome = _add_opinion(opinions, new)
        return None if outcome != ALREADY_KNOWN and _is_agreed(opinions, new) else _personal(outcome)
    held = opinions.in_force(new.report.source, new.report.user)
    if new.teaching.label == "spam" and new.report.rule == "reply":  # only an opinion stops the sender's next replies
        _add_opinion(opinions, new)
    elif held and held.teaching.label != new.teaching.label:
        opinions.add(new._replace(teaching=new.teaching._replace(label=None)))
    return None


def _add_opinion(opinions: Opinions, new: Opinion) -> Outcome:
    held = opinions.in_force(new.report.source, new.report.user)
    if held and (held.key, held.teaching.label) == (new.key, new.teaching.label):
        return ALREADY_KNOWN
    opinions.add(new)
    return CORRECTED if held and held.teaching.label != new.teaching.label else LEARNED


def _withheld(model: NamedModel, new: Opinion, outcome: Outcome) -> Outcome:
    """Return the outcome of a report beyond the allowance. Only the first was charged, and only that gets a warning."""
    is_first = model.users.allowances.has_charged(new.report.user, new.key, new.teaching.time)
    return _personal(outcome)._replace(warning=BEYOND_THE_ALLOWANCE if is_first else None)


def _other_verdicts(model: NamedModel, x: Features, new: Opinion) -> tuple[set[str | None], float]:
    """Return the mail's verdicts that differ from the report, and its score. A filter that isn't ready has none.

    The verdict at delivery counts too, since the first of many wrong reports can make the filter agree with the rest.
    """
    predictions = model.state.classifier.predict(x)
    if predictions.verdicts is None or model.state.classifier.not_ready_reason():
        return set(), 0.0
    verdicts = {predictions.named_verdicts()[0], new.report.verdict}
    return verdicts - {new.teaching.label, None}, float(predictions.scores[0])


def _needs_no_allowance(model: NamedModel, new: Opinion, lesson: Lesson | None, entry: Messages) -> bool:
    """Say whether the report changes nothing, or takes back one that was paid for.

    An earlier release had no allowances, and its entries must give the counts that it had.
    """
    if entry.migrated_from:
        return True
    if not lesson:
        return False
    if lesson.label == new.teaching.label or replayed_teaching(model.state.ledger, lesson, new.teaching, entry.is_feed):
        return True
    return _is_own(lesson, new) and model.users.allowances.has_charged(new.report.user, new.key, new.teaching.time)


def _charge(model: NamedModel, new: Opinion, cost: int) -> bool:
    said = new.teaching
    return model.users.allowances.charge(Charge(new.report.user, cost, new.key, said.teacher, said.action, said.time))


def _is_own(lesson: Lesson | None, new: Opinion) -> bool:
    return bool(lesson and lesson.in_force and lesson.in_force.teacher == new.teaching.teacher)


def _is_from_a_stranger(model: NamedModel, new: Opinion) -> bool:
    """Say whether this is spam from no list, and from an address that has sent no ham and nothing else lately."""
    if new.teaching.label != "spam" or new.report.is_bulk:
        return False
    if any(lesson.label == "ham" for lesson in model.state.ledger.matching(sender=new.sender)):
        return False
    members = model.state.clusterer.members if model.state.clusterer and new.sender else ()
    return not any(member.sender == new.sender and member.key != new.key for member in members)


def _is_agreed(opinions: Opinions, new: Opinion) -> bool:
    """Say whether enough users agree, and none disagrees. That doesn't make a list spam: its readers say nothing."""
    source, label = new.report.source, str(new.teaching.label)
    opposed = opinions.holders(source, "ham" if label == "spam" else "spam")
    return opinions.holders(source, label) >= AGREEING and not opposed and not (new.report.is_bulk and label == "spam")


def _personal(outcome: Outcome) -> Outcome:
    return outcome._replace(is_personal=True)
