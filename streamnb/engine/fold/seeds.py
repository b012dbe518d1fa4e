"""A new shadow learns its leader's earlier lessons as it would any others, and takes over who said what of each.

So corrections, undos and replays go on to have the same effect on both.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Flags, Ints, Keys
from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.lessons import MessagesApplier
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.reviser import Reviser
from streamnb.engine.fold.shadows import containing_faults
from streamnb.engine.monitoring.figures import LiveFigures
from streamnb.errors import Refusal
from streamnb.journal.entries import FORGET, LabelNumbers, Messages, Seeds, by_extractor
from streamnb.journal.ledger import Lesson, Teaching


def takes_seeds(model: NamedModel) -> bool:
    return bool(model.seeding and model.leader and not model.failure)


def unseeded(shadow: NamedModel, leader: NamedModel, keys: Keys) -> Flags:
    """Say which of these are lessons that the leader had before its shadow was made, and that the shadow lacks."""
    if not (shadow.seeding and takes_seeds(shadow)):
        return np.zeros(len(keys), np.bool_)
    return leader.state.ledger.holds(keys, before=shadow.seeding.before) & ~shadow.state.ledger.holds(keys)


def stop_seeding_if_overtaught(model: NamedModel) -> None:
    """Lessons for a shadow alone can push its seeds out of its ledger. It takes no more then, or they'd count twice."""
    if model.seeding and model.leader and model.state.ledger.horizon:
        model.seeding = model.seeding._replace(before=0)


def seed(fold: Fold, entry: Seeds, position: int) -> None:
    """Fold the entry of seeds that is at this position."""
    shadow = fold.model(entry.model)
    if not takes_seeds(shadow):
        return
    leader = fold.model(shadow.leader)
    if not len(rows := np.flatnonzero(unseeded(shadow, leader, entry.hashes.key))):
        return
    entry, positions = entry.select(rows), entry.positions(position)[rows]
    if not entry.features:
        positions = np.array([lesson.position for lesson in _lessons(leader, entry)])
        x = Features.stack([leader.state.features_at(fold.features_at, at) for at in positions.tolist()])
        entry = replace(entry, features=by_extractor(x, leader.settings.extractor, leader.state.vectors_name))
    with containing_faults(shadow):
        if seed_rows(fold, shadow, entry, positions):
            shadow.comparison.start_over()  # since it has been predicting with only some of its lessons


def seed_rows(fold: Fold, shadow: NamedModel, entry: Messages, positions: Ints) -> int:
    """Teach the shadow its leader's lessons for these messages, and return how many it has taken.

    The journal has the messages' features at the `positions`.
    """
    assert shadow.seeding
    leader, ledger = fold.model(shadow.leader), shadow.state.ledger
    rows = np.sort(np.unique(entry.hashes.key, return_index=True)[1])
    entry, positions = entry.select(rows), positions[rows]
    lessons = _lessons(leader, entry)
    with _learning_the_past(shadow, leader):
        _count(fold, shadow, entry, lessons, positions)
    own = list(filter(None, map(partial(_with_shadows_receipt, shadow), lessons, positions.tolist())))
    ledger.put(*own)
    ledger.order_like(leader.state.ledger)  # so that it goes on to drop the same lessons as its leader
    ledger.expire(fold.ledger_entries)
    taken = sum(lesson.label is not None for lesson in own)
    shadow.seeding = shadow.seeding._replace(taken=shadow.seeding.taken + taken)
    return taken


def numbered_labels(lessons: list[Lesson]) -> tuple[list[str], LabelNumbers]:
    """Return the lessons' labels as an entry has them. A lesson that was taken back is one to forget."""
    labels = [lesson.label for lesson in lessons]
    numbers = {label: number for number, label in enumerate(dict.fromkeys(filter(None, labels)))}
    return list(numbers), np.array([numbers[label] if label else FORGET for label in labels], np.int32)


def _lessons(leader: NamedModel, entry: Messages) -> list[Lesson]:
    return list(filter(None, map(leader.state.ledger.get, entry.hashes.key.tolist())))


@contextmanager
def _learning_the_past(shadow: NamedModel, leader: NamedModel) -> Iterator[None]:
    """Meanwhile the shadow takes retired classes too, and raises no alarm that would outlast this.

    If its leader's lessons were chosen for being hard, they are also kept out of its figures.
    """
    retired, figures = set(shadow.state.classifier.label_rules.retired), shadow.figures
    shadow.state.use_label_rules(retired=())
    if leader.figures.weighting.is_selective:
        shadow.figures = LiveFigures(shadow.settings)
    was_well = not (figures.class_drift.is_model_worse or figures.class_drift.worse_classes())
    try:
        yield
    finally:
        shadow.state.use_label_rules(retired)
        shadow.figures = figures
        if was_well:
            figures.class_drift.end_alarms()


def _count(fold: Fold, shadow: NamedModel, entry: Messages, lessons: list[Lesson], positions: Ints) -> None:
    """Have the shadow count the lessons' labels. Those that came with a cluster are no test of it, as in its leader."""
    spellings, labels = numbered_labels(lessons)
    of_clusters = [row for row, lesson in enumerate(lessons) if lesson.label and _came_with_cluster(lesson)]
    labels[of_clusters] = FORGET
    entry = replace(entry, spellings=spellings, labels=labels, sample_weights=np.zeros(len(labels)), reports=())
    MessagesApplier(fold, shadow, entry, positions).run(False)
    for row in of_clusters:
        lesson = lessons[row]._replace(position=positions.item(row), teachings=())
        with suppress(Refusal):
            teaching = Teaching(shadow.state.class_named(str(lessons[row].label)), 0, 0, 0, entry.time)
            Reviser(fold, shadow.state).teach_all([lesson], teaching)


def _came_with_cluster(lesson: Lesson) -> bool:
    """Only a label that was predicted before it was learned has the serial 0."""
    return all(teaching.serial for teaching in lesson.teachings)


def _with_shadows_receipt(shadow: NamedModel, lesson: Lesson, position: int) -> Lesson | None:
    """Return the leader's lesson as the shadow is to have it. Only its label in force has a receipt."""
    own = shadow.state.ledger.get(lesson.key)
    counted, in_force = own and own.in_force, lesson.in_force
    if lesson.label and not counted:  # the shadow has refused it, or a later version has replaced it
        return None
    shift = counted.serial + 1 if counted else 0  # so that no other teaching has the serial that was counted
    teachings = tuple(
        each._replace(label=counted.label, serial=counted.serial, receipt=counted.receipt)
        if counted and in_force and each.serial == in_force.serial
        else each._replace(serial=each.serial + shift, receipt=())
        for each in lesson.teachings
    )
    return lesson._replace(position=position, teachings=teachings)
