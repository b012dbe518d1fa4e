"""A new shadow learns its leader's earlier lessons as it would any others, and takes over who said what of each.

So corrections, undos and replays go on to have the same effect on both.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.lessons import MessagesApplier
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import containing_faults
from streamnb.engine.monitoring.figures import LiveFigures
from streamnb.journal.entries import FORGET, FeaturesByExtractor, LabelNumbers, Seeds
from streamnb.journal.ledger import Lesson


def takes_seeds(shadow: NamedModel) -> bool:
    """Say whether a model is a shadow that may be seeded. Once its ledger is full, a lesson could count twice."""
    return bool(shadow.seeding and shadow.leader and not shadow.failure and not shadow.state.ledger.horizon)


def seed(fold: Fold, entry: Seeds, position: int) -> None:
    """Teach the shadow those lessons of the entry at this position that its leader still has, and that it lacks."""
    shadow = fold.model(entry.model)
    if not (takes_seeds(shadow) and shadow.seeding):
        return
    leader, ledger = fold.model(shadow.leader), shadow.state.ledger
    rows = np.flatnonzero(leader.state.ledger.holds(entry.hashes.key) & ~ledger.holds(entry.hashes.key))
    lessons = list(filter(None, map(leader.state.ledger.get, entry.hashes.key[rows].tolist())))
    if not lessons:
        return
    if entry.features:
        positions, features = entry.positions(position)[rows], entry.select(rows).features
    else:
        positions, features = np.array([lesson.position for lesson in lessons]), _features_of(fold, leader, lessons)
    spellings, labels = numbered_labels(lessons)
    taught = replace(entry.select(rows), features=features, spellings=spellings, labels=labels)
    with containing_faults(shadow), _as_for_seeds(shadow, leader):
        outcomes, _ = MessagesApplier(fold, shadow, taught, positions).run(False)
        learned = [
            (lesson, at) for lesson, at, each in zip(lessons, positions, outcomes, strict=True) if not each.refusal
        ]
        ledger.put(*filter(None, (_as_shadows_own(shadow, lesson, int(position)) for lesson, position in learned)))
        ledger.expire(fold.ledger_entries)
        taken = sum(lesson.label is not None for lesson, _ in learned)
        shadow.seeding = shadow.seeding._replace(taken=shadow.seeding.taken + taken)
        shadow.comparison.start_over()  # since it has been predicting with only some of its lessons


def numbered_labels(lessons: list[Lesson]) -> tuple[list[str], LabelNumbers]:
    """Return the lessons' labels as an entry has them. A lesson that was taken back is one to forget."""
    labels = [lesson.label for lesson in lessons]
    numbers = {label: number for number, label in enumerate(dict.fromkeys(filter(None, labels)))}
    return list(numbers), np.array([numbers[label] if label else FORGET for label in labels], np.int32)


def _features_of(fold: Fold, leader: NamedModel, lessons: list[Lesson]) -> FeaturesByExtractor:
    x = Features.stack([leader.state.features_at(fold.features_at, lesson.position) for lesson in lessons])
    vectors = {} if x.vectors is None else {str(leader.state.vectors_name): Features.of_vectors(x.vectors)}
    return {leader.settings.extractor: x.without_vectors} | vectors


@contextmanager
def _as_for_seeds(shadow: NamedModel, leader: NamedModel) -> Iterator[None]:
    """Let the shadow learn retired classes too. Lessons that were chosen for being hard don't count in its figures."""
    retired, figures = set(shadow.state.classifier.label_rules.retired), shadow.figures
    shadow.state.set_retired(())
    if leader.figures.weighting.is_selective:
        shadow.figures = LiveFigures(shadow.settings)
    try:
        yield
    finally:
        shadow.state.set_retired(retired)
        shadow.figures = figures


def _as_shadows_own(shadow: NamedModel, lesson: Lesson, position: int) -> Lesson | None:
    """Return the leader's lesson with the shadow's receipt. Only its label in force has one, under the serial 0."""
    own = shadow.state.ledger.get(lesson.key)
    counted, in_force = own and own.in_force, lesson.in_force
    if lesson.label and not counted:  # a later version has replaced it, or a small ledger has dropped it
        return None
    teachings = tuple(
        each._replace(label=counted.label, serial=0, receipt=counted.receipt)
        if counted and in_force and each.serial == in_force.serial
        else each._replace(serial=each.serial + 1, receipt=())
        for each in lesson.teachings
    )
    return lesson._replace(position=position, teachings=teachings)
