"""Changing lessons that are in the ledger: correcting, forgetting, undoing and erasing them."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.rules import Rules
from streamnb.errors import MissingFeatures
from streamnb.journal.ledger import Lesson, Teaching
from streamnb.messages.outcomes import ALREADY_KNOWN, CORRECTED, FORGOTTEN, LEARNED, NOT_KNOWN, Outcome
from streamnb.messages.predictions import Predictions
from streamnb.models.protocol import Examples, Model, OrderSensitiveModel

REPLAYED = 1500  # lessons, from which probabilities are calibrated again

FeaturesAt = Callable[[str, int], Features]  # by extractor and position


def is_replay(lesson: Lesson, teaching: Teaching, is_feed: bool) -> bool:
    """Whether the teacher has said this at this place before, and nothing else has come from there since.

    Someone who teaches a file again after undoing it means that. A feed that is read again doesn't.
    """
    counted = (said for said in lesson.teachings if is_feed or not said.is_undone)
    from_there = [said for said in counted if teaching.place and said.place == teaching.place]
    if not from_there or from_there[-1].label != teaching.label:
        return False
    return any((said.teacher, said.label) == (teaching.teacher, teaching.label) for said in from_there)


def replayed(lesson: Lesson, teaching: Teaching) -> Outcome:
    outcome = NOT_KNOWN if teaching.label is None else ALREADY_KNOWN
    if lesson.label == teaching.label:
        return outcome
    since = "taken back" if lesson.label is None else f"labelled {lesson.label!a}"
    return outcome._replace(warning=f"this was read before and has been {since} since, which stands")


class Reviser:
    """Works on `model`, which is the served one or a copy that will replace it.

    A lesson always has the features of its first copy, as unlearning must.
    """

    def __init__(self, served: NamedModel, model: Model, rules: Rules, features_at: FeaturesAt) -> None:
        self.served, self.model, self.rules, self.features_at = served, model, rules, features_at
        self.ledger = served.ledger

    def teach(self, lesson: Lesson, teaching: Teaching) -> Outcome:
        before = lesson.in_force
        if teaching.label == lesson.label:
            if before and self.rules.keeps_agreement:
                self._put(lesson, teaching._replace(serial=before.serial, receipt=before.receipt))
            return NOT_KNOWN if teaching.label is None else ALREADY_KNOWN
        if teaching.label is not None:
            self.model.label_rules.accept(teaching.label)
            self.served.last_label = teaching.time
        self._retract(lesson)
        serial = 1 + max((said.serial for said in lesson.teachings), default=0)
        self._put(lesson, teaching._replace(serial=serial, receipt=self._relearn(lesson, teaching.label, None)))
        return FORGOTTEN if teaching.label is None else CORRECTED if lesson.label else LEARNED

    def teach_all(self, lessons: list[Lesson], teaching: Teaching) -> list[Lesson]:
        """Returns those that it could teach."""
        teaching, taught = teaching._replace(label=self.model.label_rules.accept(str(teaching.label))), []
        for lesson in lessons:
            with suppress(MissingFeatures):  # as a shadow, the model couldn't read it
                self.teach(self.ledger.get(lesson.key) or lesson._replace(teachings=()), teaching)
                taught.append(lesson)
        return taught

    def undo(self, lesson: Lesson, is_undone: Callable[[Teaching], bool]) -> None:
        """What the other teachings said stays or returns. An undone one is remembered if it could be replayed."""
        marked = (said._replace(is_undone=True) if is_undone(said) else said for said in lesson.teachings)
        left = lesson._replace(teachings=tuple(said for said in marked if said.place or not said.is_undone))
        before, after = lesson.in_force, left.in_force
        self.ledger.put(left)
        if before and after and before.serial == after.serial:
            return
        self._retract(lesson)
        if after and after.label is not None:
            self.ledger.recount(lesson.key, after.serial, self._relearn(lesson, after.label, after.receipt))

    def erase(self, lesson: Lesson) -> None:
        self._retract(lesson)
        self.ledger.remove(lesson.key)

    def shuffle(self, seed: int, latest: int | None = None) -> None:
        """Take back every lesson, or so many of the latest, and learn them again in another order."""
        lessons = self._take_back(latest)
        if latest is None:
            self._reset_calibration()
        chance = random.Random(seed)
        for lesson in self._in_force(sorted(lessons, key=lambda _: chance.random())):
            assert lesson.in_force
            _, receipts = self.model.learn(self._batch(lesson, lesson.label))
            self.ledger.recount(lesson.key, lesson.in_force.serial, receipts[0])

    def replay(self, seed: int | None) -> Iterator[tuple[Predictions, str]]:
        """Take back the latest lessons and learn them again, each with what was predicted. It spoils the model.

        With a seed, they are drawn from the whole ledger.
        """
        keys, chance = self.ledger.keys().tolist(), random.Random(seed)
        lessons = self._take_back(REPLAYED, keys if seed is None else sorted(keys, key=lambda _: chance.random()))
        self._reset_calibration()
        for lesson in self._in_force(lessons):
            yield self.model.learn(self._batch(lesson, lesson.label))[0], str(lesson.label)

    def _reset_calibration(self) -> None:
        if isinstance(self.model, OrderSensitiveModel):
            self.model.reset_calibration()

    def _take_back(self, latest: int | None, keys: list[int] | None = None) -> list[int]:
        """Returns their keys, the oldest first."""
        taken = []
        for lesson in islice(self._in_force((keys or self.ledger.keys().tolist())[::-1]), latest):
            self._retract(lesson)
            taken.append(lesson.key)
        return taken[::-1]

    def _in_force(self, keys: list[int]) -> Iterator[Lesson]:
        return (lesson for lesson in map(self.ledger.get, keys) if lesson and lesson.label is not None)

    def _put(self, lesson: Lesson, teaching: Teaching) -> None:
        earlier = (said for said in lesson.teachings if said.place or not said.is_undone)
        self.ledger.put(lesson._replace(teachings=self.rules.bounded([*earlier, teaching])))
        self.rules.after_lessons(self.ledger)

    def _retract(self, lesson: Lesson) -> None:
        if (teaching := lesson.in_force) and teaching.label is not None:
            self.model.retract(self._batch(lesson, teaching.label), np.array([teaching.receipt]))

    def _relearn(self, lesson: Lesson, label: str | None, earlier: Sequence[float] | None) -> list[float]:
        if label is None:
            return []
        receipts = self.model.relearn(self._batch(lesson, label), None if earlier is None else np.array([earlier]))
        return list(receipts[0])

    def _batch(self, lesson: Lesson, label: str | None) -> Examples:
        x = self.features_at(self.served.settings.extractor, lesson.position)
        return Examples(x, [label], np.array([lesson.key], np.uint64), np.zeros(1))
