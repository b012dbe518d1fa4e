"""A label for a cluster teaches the cluster's recent confident members."""

from collections import Counter
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from streamnb.arrays.types import Keys
from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.long_entries.steps import Steps, revise
from streamnb.engine.fold.model_state import ModelState
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.reviser import Reviser
from streamnb.engine.fold.shadows import shadows_of
from streamnb.errors import Refusal
from streamnb.journal.entries import LabelCluster
from streamnb.journal.hashes import hash_name
from streamnb.journal.ledger import Lesson, Teaching
from streamnb.messages.arrival import Arrival, in_milliseconds
from streamnb.messages.outcomes import Outcome
from streamnb.models.clusters.clusterer import Member

AGREEMENT = 0.8  # with less than this share of the known labels, a label gets a warning


class Labelling(NamedTuple):
    """This is what a label for a cluster would teach, and what speaks against it."""

    label: str
    members: int  # how many confident members the cluster has
    unlabelled: list[Lesson]
    corrected: list[Lesson]  # the lessons that have another label from an earlier labelling of the cluster
    repeated: int  # how many have this label from an earlier labelling
    known: Counter[str]  # the members' labels from anywhere else
    last_labelling: int  # the action that labelled the cluster last, or 0

    @property
    def keys(self) -> Keys:
        return np.array([lesson.key for lesson in (*self.unlabelled, *self.corrected)], np.uint64)

    @property
    def lessons(self) -> int:
        return len(self.unlabelled) + len(self.corrected)

    @property
    def warning(self) -> str | None:
        """What the operator should know before trusting the label."""
        if not self.members:
            return "nothing to teach: none of the latest messages clearly belongs to this cluster"
        if not self.lessons and self.known.total() + self.repeated >= self.members:
            return f"nothing to teach: its {self.members:,} recent members all have labels"
        if not self.lessons:
            return "nothing to teach: those of its members that have no label are too old for the ledger"
        if self.known[self.label] >= AGREEMENT * self.known.total():
            return None
        commonest = ", ".join(f"{label} {count:,}" for label, count in self.known.most_common(4))
        fault = "is mixed" if len(self.known) > 1 else "is of another class"
        agreeing = f"{self.known[self.label]:,} of its {self.known.total():,} known labels are {self.label}"
        return f"the cluster {fault}: {agreeing} ({commonest}), so many of these lessons may be wrong"


def teacher_of(model: str, cluster: int) -> str:
    """Return the teacher under whose name a cluster is labelled, unless a person is named."""
    return f"cluster:{model}:{cluster}"


def label_cluster(fold: Fold, entry: LabelCluster) -> Steps[Outcome]:
    """Teach the model, and then teach its shadows the same messages."""

    def teach_model(reviser: Reviser) -> list[Lesson]:
        taught = reviser.teach_all(plan.unlabelled + plan.corrected, teaching)
        if reviser.state.clusterer and taught and entry.action:
            reviser.state.clusterer.note_labelling(entry.cluster, entry.action)
        return taught

    def teach_shadow(reviser: Reviser) -> None:
        with suppress(Refusal):
            reviser.teach_all([own for lesson in taught if (own := _as_lesson(reviser.state, lesson))], teaching)

    model = fold.model(entry.model)
    plan = plan_labelling(model, entry.cluster, entry.label, entry.keys)
    if entry.keys is not None and plan.last_labelling != entry.last_labelling:
        raise Refusal("invalid", "nothing was taught, since the cluster has been labelled since this preview")
    teaching = Teaching(entry.label, entry.teacher, entry.action, 0, entry.time)
    taught = (yield from revise(fold, model, teach_model)) or []
    yield partial(fold.teacher_names.add, [entry.teacher_name])
    for shadow in shadows_of(fold.models, model.name):
        yield from revise(fold, shadow, teach_shadow)
    return Outcome("done", lessons=len(taught), warning=plan.warning)


def plan_labelling(model: NamedModel, cluster: int, label: str, previewed: Keys | None = None) -> Labelling:
    """Work out what the label would teach, and change nothing.

    The `previewed` messages take the place of the cluster's members, whichever cluster they are in by now.
    """
    state = model.state
    label, clusterer, ledger = state.classifier.label_rules.accept(label), state.clusterer, state.ledger
    if not clusterer or (previewed is None and cluster not in clusterer.mixture.ids):
        raise Refusal("unknown_id", f"the model has no cluster {cluster}")
    actions = clusterer.labellings.get(cluster, [])
    earlier = _taught_with_cluster(model, cluster, actions)
    if previewed is None:
        members = {member.key: member for member in clusterer.confident_members(cluster)[::-1]}
    else:
        keys = set(previewed.tolist())
        members = {member.key: member for member in reversed(clusterer.members) if member.key in keys}
    unlabelled, known = [], Counter[str]()
    for key, member in sorted(members.items(), key=lambda pair: pair[1].position):
        lesson = ledger.get(key) or _as_lesson(state, member)
        if lesson and lesson.label is None:
            unlabelled.append(lesson)
        elif lesson and key not in earlier:
            known[str(lesson.label)] += 1
    corrected = [lesson for lesson in earlier.values() if lesson.label != label]
    repeated, last_labelling = len(earlier) - len(corrected), actions[-1] if actions else 0
    return Labelling(label, len(members), unlabelled, corrected, repeated, known, last_labelling)


def overwriting_warning(fold: Fold, plan: Labelling, by: str) -> str | None:
    """Say whose labels for the cluster this teacher would replace, if they are another's."""
    others = Counter(
        (said.teacher, said.label)
        for each in plan.corrected
        if (said := each.in_force) and said.teacher != hash_name(by)
    )
    if not others:
        return None
    (((teacher, label), _),) = others.most_common(1)
    who = fold.teacher_names.get(teacher) or "someone else"
    return f"this cluster was labelled as {label} by {who}, and this replaces {others.total():,} of those labels"


def _as_lesson(state: ModelState, message: Member | Lesson) -> Lesson | None:
    """Return the message as this ledger has it or would have it, or None if it is too old to be taught."""
    if lesson := state.ledger.get(message.key):
        return lesson
    if message.position < state.oldest_teachable:
        return None
    if isinstance(message, Lesson):
        return message._replace(teachings=())
    hashes = message.key, message.id, message.alias, message.sender
    arrival = Arrival(in_milliseconds(message.time), 0, message.position)
    return Lesson(*hashes, message.position, message.text, arrival, message.cosenders, ())


def _taught_with_cluster(model: NamedModel, cluster: int, actions: list[int]) -> dict[int, Lesson]:
    """Return the lessons whose label in force came with the cluster: by one of its actions, or under its name."""
    ledger, teacher = model.state.ledger, hash_name(teacher_of(model.name, cluster))
    keys = [ledger.taught(teacher, 0, 0), *(ledger.taught(0, action, 0) for action in actions)]
    lessons = filter(None, (ledger.get(key) for each in keys for key in each.tolist()))
    return {
        lesson.key: lesson
        for lesson in lessons
        if (teaching := lesson.in_force)
        and teaching.label
        and (teaching.action in actions or teaching.teacher == teacher)
    }
