"""The reviser changes lessons that are in the ledger: it corrects, forgets, undoes and erases them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cmp_to_key

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats
from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.model_state import ModelState
from streamnb.engine.fold.rehearsal_log import Rehearsal
from streamnb.errors import MissingFeatures, Refusal
from streamnb.journal.hashes import ANY_TEXT
from streamnb.journal.ledger import Ledger, Lesson, Teaching
from streamnb.messages.arrival import Arrival
from streamnb.messages.outcomes import ALREADY_KNOWN, CORRECTED, FORGOTTEN, LEARNED, NOT_KNOWN, Outcome
from streamnb.messages.predictions import Predictions
from streamnb.models.protocol import Examples
from streamnb.models.rehearsal import reach

MOST_TEACHINGS = 256  # of one lesson
OVERTAKEN = "a later label for this message was read first, and stands"


def is_replay(lesson: Lesson, teaching: Teaching, is_feed: bool) -> bool:
    """Say whether the teacher has said this at this place before, and nothing else has come from there since.

    After an undo, a file that is taught again teaches again, but a feed that is read again does not.
    """
    counted = (each for each in lesson.teachings if is_feed or not each.is_undone)
    from_there = [each for each in counted if teaching.place and each.place == teaching.place]
    if not from_there or from_there[-1].label != teaching.label:
        return False
    return any((each.teacher, each.label) == (teaching.teacher, teaching.label) for each in from_there)


def replayed_teaching(ledger: Ledger, lesson: Lesson, teaching: Teaching, is_feed: bool) -> Teaching | None:
    """Return the teaching as the ledger has it if it is a replay. Its class may have had another name then."""
    as_renamed = teaching._replace(label=ledger.renamed.get(teaching.label or "", teaching.label))
    return next((each for each in (teaching, as_renamed) if is_replay(lesson, each, is_feed)), None)


def outcome_of_replay(lesson: Lesson, teaching: Teaching) -> Outcome:
    """A replay changes nothing, and gets a warning if the lesson has another label by now."""
    outcome = NOT_KNOWN if teaching.label is None else ALREADY_KNOWN
    if lesson.label == teaching.label:
        return outcome
    since = "taken back or replaced" if lesson.label is None else f"labelled {lesson.label!a}"
    return outcome._replace(warning=f"this was read before and has been {since} since, which stands")


def overtaking(lesson: Lesson, teaching: Teaching, content: Arrival | None) -> list[Teaching]:
    """Return the lesson's teachings that arrived after this one, although they were folded before it.

    A label that waited for its `content` still corrects the label which that content came with.
    """
    standing = (each for each in lesson.teachings if not each.is_undone and each.arrived != content)
    return [each for each in standing if teaching.arrived.is_before(each.arrived)]


class Reviser:
    """A reviser keeps one state's classifier and ledger in step. The calling thread must own that state.

    It always uses the features of a lesson's first copy, from the journal, since those are what was counted.
    """

    def __init__(self, fold: Fold, state: ModelState) -> None:
        state.check_owner()
        self.state, self.classifier, self.ledger = state, state.classifier, state.ledger
        self.ledger_entries, self._features_at = fold.ledger_entries, fold.features_at

    def features_of(self, lesson: Lesson) -> Features:
        return self.state.features_at(self._features_at, lesson.position)

    def teach(self, lesson: Lesson, teaching: Teaching) -> Outcome:
        """Record a teaching. If its label differs from that in force, subtract the old one and count the new."""
        if teaching.label not in (None, lesson.label):
            self.classifier.label_rules.accept(str(teaching.label))
        return self._teach_accepted(lesson, teaching)

    def _teach_accepted(self, lesson: Lesson, teaching: Teaching) -> Outcome:
        before = lesson.in_force
        if teaching.label == lesson.label:
            if before:  # a teacher who agrees is remembered, so that the label outlives an undo of the first
                self._record(lesson, teaching._replace(serial=before.serial, receipt=before.receipt))
            return NOT_KNOWN if teaching.label is None else ALREADY_KNOWN
        if teaching.label is not None:
            self.state.last_label = teaching.time
        self._retract(lesson)
        serial = 1 + max((each.serial for each in lesson.teachings), default=0)
        self._record(lesson, teaching._replace(serial=serial, receipt=self._relearn(lesson, teaching.label, None)))
        return FORGOTTEN if teaching.label is None else CORRECTED if lesson.label else LEARNED

    def teach_in_order(self, lesson: Lesson, teaching: Teaching, content: Arrival | None) -> Outcome:
        """Record a teaching before those that have overtaken it, so that the last to arrive holds."""
        if not (later := overtaking(lesson, teaching, content)):
            return self.teach(lesson, teaching)
        if teaching.label is not None:
            self.classifier.label_rules.accept(teaching.label)
        self.undo(lesson, later.__contains__, leaves_trace=False)
        for each in (teaching, *later):
            teach = self._teach_accepted if each.label in self.classifier.label_rules.retired else self.teach
            with suppress(Refusal):  # another class has taken the last place
                teach(self.ledger.get(lesson.key) or lesson, each)
        return ALREADY_KNOWN._replace(warning=None if later[-1].label == teaching.label else OVERTAKEN)

    def teach_all(self, lessons: list[Lesson], teaching: Teaching) -> list[Lesson]:
        """Give all these lessons one label, and return those that it could teach."""
        teaching, taught = teaching._replace(label=self.classifier.label_rules.accept(str(teaching.label))), []
        for lesson in lessons:
            with suppress(MissingFeatures):  # as a shadow, the model couldn't read this message
                self.teach(self.ledger.get(lesson.key) or lesson._replace(teachings=()), teaching)
                taught.append(lesson)
        return taught

    def undo(self, lesson: Lesson, fits: Callable[[Teaching], bool], leaves_trace: bool = True) -> None:
        """Undo the lesson's teachings that fit. What the others said stays, or comes back into force.

        Without a trace, the same teachings aren't replays if they come again.
        """
        kept = (each for each in lesson.teachings if leaves_trace or not fits(each))
        marked = (each._replace(is_undone=True) if fits(each) else each for each in kept)
        left = lesson._replace(teachings=tuple(filter(_is_worth_keeping, marked)))
        before, after = lesson.in_force, left.in_force
        self.ledger.put(left)
        if before and after and before.serial == after.serial:
            return
        self._retract(lesson)
        if after and after.label is not None:
            self.ledger.replace_receipt(lesson.key, after.serial, self._relearn(lesson, after.label, after.receipt))

    def keep_latest_versions(self, lessons: Iterable[Lesson]) -> list[Lesson]:
        """Take back every version of these lessons that a later one replaces, and return those as they were.

        Versions have the same id and text, or the later one is an update of the row that the id names. It is the later
        one's teacher who takes the earlier one back, so an undo of that teaching brings the earlier one back.
        """
        replaced: list[Lesson] = []
        for lesson in lessons:
            kept: list[Lesson] = []
            for version in sorted(self.ledger.versions(lesson), key=cmp_to_key(_by_arrival))[::-1]:
                later = next((each.in_force for each in kept if each.text in (version.text, ANY_TEXT)), None)
                if later:
                    self.teach(version, later._replace(label=None))
                (replaced if later else kept).append(version)
        return replaced

    def rename(self, old: str, new: str) -> None:
        """Give a class another name. If that is another class's, the two become one."""
        classes, described = self.classifier.classes, self.classifier.label_rules.described
        if (old in classes or old in described) and (new in classes or new in described):
            self._merge_counts(old, new)
        elif old in classes or old in described:
            self.classifier.rename_class(old, new)
        if old in classes:
            classes[new] += classes.pop(old)
        self.ledger.rename(old, new)

    def erase(self, lesson: Lesson) -> None:
        """Subtract a lesson, and forget that it was ever taught."""
        self._retract(lesson)
        self.ledger.remove(lesson.key)

    def add_vector(self, lesson: Lesson, x: Features, position: int) -> Predictions | None:
        """Rehearse a lesson with its copy at this position, which has a vector, unless that differs in more."""
        if not (said := lesson.in_force) or not np.array_equal(x.keys, self.features_of(lesson).keys):
            return None
        example = Examples(x, [said.label], np.array([lesson.key], np.uint64), np.zeros(1))
        predictions, (receipt,) = self.classifier.rehearse(example, np.array([said.receipt]))
        self.ledger.put(lesson._replace(position=position))
        self.ledger.replace_receipt(lesson.key, said.serial, receipt)
        return predictions

    def rehearse(self, cause: Teaching) -> tuple[Predictions, list[str]] | None:
        """Draw earlier lessons, and learn them again. Return the predictions and labels of a fair sample of them.

        A class keeps at least one lesson meanwhile. The log gets what an undo of the `cause` will have to restore.
        """
        classes, latest = self.classifier.classes, self.ledger.latest(self.reach)
        numbers = self.state.order.draw(self.classifier.rehearsed, len(latest))
        are_even = {latest.item(number): is_even for number, is_even in numbers.items()}
        lessons = [(lesson, lesson.in_force) for lesson in self._in_force(list(are_even)) if lesson.in_force]
        counts = Counter(teaching.label for _, teaching in lessons)
        if not (lessons := [(each, said) for each, said in lessons if counts[said.label] < classes[str(said.label)]]):
            return None
        batch = self._examples([lesson for lesson, _ in lessons])
        predictions, receipts = self.classifier.rehearse(batch, np.array([said.receipt for _, said in lessons]))
        for (lesson, said), receipt in zip(lessons, receipts, strict=True):
            self.ledger.replace_receipt(lesson.key, said.serial, receipt)
            if not said.action or (said.teacher, said.action) != (cause.teacher, cause.action):
                caused_by = cause.teacher, cause.action, cause.time
                self.state.rehearsals.add(Rehearsal(lesson.position, said.serial, *caused_by, said.receipt))
        even = np.flatnonzero([are_even[lesson.key] for lesson, _ in lessons])
        return predictions.select(even), [str(batch.labels[row]) for row in even.tolist()]

    def undo_rehearsals(self, fits: Callable[[Teaching], bool]) -> None:
        """Count the lessons that were rehearsed because of such teachings as they were counted before."""
        rehearsals = self.state.rehearsals.take(fits)
        keys = self.ledger.keys_at([each.position for each in rehearsals])
        for each in rehearsals:
            lesson = self.ledger.get(keys.get(each.position, 0))
            if lesson and (said := lesson.in_force) and said.serial == each.serial and not fits(said):
                example = self._examples([lesson])
                receipts = self.classifier.relearn(example, np.array([each.receipt]))
                self.classifier.retract(example, np.array([said.receipt]))
                self.ledger.replace_receipt(lesson.key, said.serial, receipts[0])
            elif lesson and not (said and said.serial == each.serial):  # it was corrected since, and may come back
                self.ledger.replace_receipt(lesson.key, each.serial, each.receipt)
        self.state.order.start_over()

    def learn_again(self, taken: list[int], order: list[int]) -> Iterator[tuple[Predictions, list[str]]]:
        """Subtract these lessons, the last first, and learn them in this order. Yield each prediction and label."""
        for lesson in self._in_force(taken[::-1]):
            self._retract(lesson)
        self.classifier.reset_calibration()
        for lesson in self._in_force(order):
            assert lesson.in_force
            predictions, receipts = self.classifier.learn(self._examples([lesson]))
            self.ledger.replace_receipt(lesson.key, lesson.in_force.serial, receipts[0])
            yield predictions, [str(lesson.label)]

    @property
    def reach(self) -> int:
        """How many of the latest lessons may be rehearsed."""
        return reach(self.ledger_entries, self.classifier.settings.half_life)

    def _in_force(self, keys: list[int]) -> Iterator[Lesson]:
        """Yield those of these lessons that have a label, unless it is retired and so can't be predicted."""
        left_out = {None, *self.classifier.label_rules.retired}
        return (lesson for lesson in map(self.ledger.get, keys) if lesson and lesson.label not in left_out)

    def _merge_counts(self, old: str, into: str) -> None:
        def counted() -> Iterator[tuple[Features, str, Floats]]:
            return ((self.features_of(lesson), str(said.label), np.array(said.receipt)) for lesson, said in lessons)

        keys = self.ledger.keys()
        own = keys[[label in (old, into) for label in self.ledger.labels(keys)]].tolist()
        lessons = [(lesson, lesson.in_force) for lesson in map(self.ledger.get, own) if lesson and lesson.in_force]
        for (lesson, said), receipt in zip(lessons, self.classifier.merge_classes(old, into, counted), strict=False):
            self.ledger.replace_receipt(lesson.key, said.serial, receipt)

    def _examples(self, lessons: list[Lesson]) -> Examples:
        x, keys = Features.stack(list(map(self.features_of, lessons))), [lesson.key for lesson in lessons]
        return Examples(x, [lesson.label for lesson in lessons], np.array(keys, np.uint64), np.zeros(len(keys)))

    def _record(self, lesson: Lesson, teaching: Teaching) -> None:
        self.ledger.put(lesson._replace(teachings=_bounded([*filter(_is_worth_keeping, lesson.teachings), teaching])))
        self.ledger.expire(self.ledger_entries)

    def _retract(self, lesson: Lesson) -> None:
        if (teaching := lesson.in_force) and teaching.label is not None:
            self.classifier.retract(self._examples([lesson]), np.array([teaching.receipt]))

    def _relearn(self, lesson: Lesson, label: str | None, earlier: Sequence[float] | None) -> list[float]:
        """Count a lesson under this label, and return the receipt. A label that comes back has an `earlier` one.

        A shadow that was seeded after the label had been corrected has never counted it, and so learns it anew.
        """
        if label is None:
            return []
        example = self._examples([lesson])._replace(labels=[label])
        return list(self.classifier.relearn(example, np.array([earlier]) if earlier and any(earlier) else None)[0])


def _by_arrival(one: Lesson, other: Lesson) -> int:
    return other.arrival.is_before(one.arrival) - one.arrival.is_before(other.arrival)


def _is_worth_keeping(teaching: Teaching) -> bool:
    """An undone teaching is remembered only if it has a place, from which it could be replayed."""
    return bool(teaching.place) or not teaching.is_undone


def _bounded(teachings: list[Teaching]) -> tuple[Teaching, ...]:
    """Drop one teaching if there are too many.

    The teacher who has said most loses one, and keeps the first if possible. So nobody can push out another's word.
    """
    if len(teachings) > MOST_TEACHINGS:
        ((teacher, count),) = Counter(teaching.teacher for teaching in teachings).most_common(1)
        own = [at for at, teaching in enumerate(teachings) if teaching.teacher == teacher]
        agreeing = (at for at in range(1, len(teachings) - 1) if teachings[at].serial == teachings[at - 1].serial)
        del teachings[own[1] if count > 2 else own[0] if count > 1 else next(agreeing, 0)]
    return tuple(teachings)
