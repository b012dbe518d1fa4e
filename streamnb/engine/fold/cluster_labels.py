"""What a label for a cluster would teach, and what speaks against it. Nothing here changes a model."""

from collections import Counter
from typing import NamedTuple

from streamnb.engine.fold.named_model import NamedModel
from streamnb.errors import Refusal
from streamnb.journal.hashes import hash_name
from streamnb.journal.ledger import Lesson
from streamnb.models.clusters.clusterer import Member

AGREEMENT = 0.8  # with less than this share of the known labels, a label gets a warning


class Labelling(NamedTuple):
    label: str
    members: int  # that are confident
    unlabelled: list[Lesson]
    corrected: list[Lesson]  # that have another label from an earlier labelling of the cluster
    repeated: int  # that have this label from one
    known: Counter[str]  # the members' labels from anywhere else

    @property
    def lessons(self) -> int:
        return len(self.unlabelled) + len(self.corrected)

    @property
    def warning(self) -> str | None:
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
    """Unless a person is named."""
    return f"cluster:{model}:{cluster}"


def plan_labelling(served: NamedModel, cluster: int, label: str, corrects: bool = True) -> Labelling:
    label, clusterer, ledger = served.model.label_rules.accept(label), served.clusterer, served.ledger
    if not clusterer or cluster not in clusterer.mixture.ids:
        raise Refusal("unknown_id", f"the model has no cluster {cluster}")
    earlier = _taught_with_cluster(served, cluster, clusterer.labellings.get(cluster, [])) if corrects else {}
    members = {member.key: member for member in clusterer.confident_members(cluster)[::-1]}
    unlabelled, known = [], Counter[str]()
    for key, member in sorted(members.items(), key=lambda pair: pair[1].position):
        lesson = ledger.get(key) or as_lesson_of(served, member)
        if lesson and lesson.label is None:
            unlabelled.append(lesson)
        elif lesson and key not in earlier:
            known[str(lesson.label)] += 1
    corrected = [lesson for lesson in earlier.values() if lesson.label != label]
    return Labelling(label, len(members), unlabelled, corrected, len(earlier) - len(corrected), known)


def as_lesson_of(served: NamedModel, message: Member | Lesson) -> Lesson | None:
    """As this model's ledger has it, or would. None if its features may be gone."""
    if lesson := served.ledger.get(message.key):
        return lesson
    if message.position < served.reach:
        return None
    return Lesson(message.key, message.id, message.alias, message.sender, message.position, ())


def _taught_with_cluster(served: NamedModel, cluster: int, actions: list[int]) -> dict[int, Lesson]:
    """The lessons whose label in force came with the cluster. Release 1 named no action."""
    ledger, teacher = served.ledger, hash_name(teacher_of(served.name, cluster))
    keys = [ledger.taught(teacher, 0, 0), *(ledger.taught(0, action, 0) for action in actions)]
    lessons = filter(None, (ledger.get(key) for each in keys for key in each.tolist()))
    return {
        lesson.key: lesson
        for lesson in lessons
        if (said := lesson.in_force) and said.label and (said.action in actions or said.teacher == teacher)
    }
