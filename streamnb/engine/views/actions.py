"""This view lists the latest actions that could be undone: requests, commands and labels for clusters."""

import asyncio
from datetime import UTC, datetime
from itertools import takewhile

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.history import search
from streamnb.engine.history.segments import Segment
from streamnb.engine.storage.state import State
from streamnb.journal.hashes import hash_name
from streamnb.journal.ledger import ActionLessons, Lesson, Teaching
from streamnb.messages.outcomes import Answer

NAMED_LABELS = 5


async def latest_actions(state: State, by: str | None, most: int) -> list[Answer]:
    """List the actions of this teacher, or of everyone, the newest first."""
    fold, found = state.fold, dict[int, tuple[Answer, Lesson | None]]()
    for model in sorted(fold.models.values(), key=lambda model: bool(model.leader)):  # a shadow has its leader's too
        for action in model.state.ledger.actions(hash_name(by), most):
            found.setdefault(action.action, _of_lessons(fold, model, action))
        for id, described in _of_opinions(fold, model, hash_name(by), most).items():
            found.setdefault(id, (described, None))
    latest = sorted(found.values(), key=lambda pair: pair[0]["time"], reverse=True)[:most]

    def with_messages() -> list[Answer]:
        segments, oldest = Segment.all_in(state.history.folder), state.history.oldest
        batches = (lesson and search.last_scored(segments, lesson.id, lesson.key, oldest) for _, lesson in latest)
        return [
            each | {"message": batch and batch.to_json()[0]} for (each, _), batch in zip(latest, batches, strict=True)
        ]

    with state.store.errors():
        return await asyncio.to_thread(with_messages)


def _of_lessons(fold: Fold, model: NamedModel, action: ActionLessons) -> tuple[Answer, Lesson | None]:
    """Describe an action, and return its lesson too if it has only one."""
    lesson, labellings = action.lesson, model.state.clusterer.labellings if model.state.clusterer else {}
    said = next(teaching for teaching in lesson.teachings if teaching.action == action.action)
    described = _described(fold, model, said._replace(time=action.time)) | {
        "lessons": action.labels.total(),
        "labels": [label for label, _ in action.labels.most_common(NAMED_LABELS)],
        "has_other_labels": len(action.labels) > NAMED_LABELS,
        "cluster": next((id for id, actions in labellings.items() if action.action in actions), None),
    }
    if action.labels.total() > 1:
        return described, None
    earlier = takewhile(lambda teaching: teaching.action != action.action, lesson.teachings)
    return described | {"was": lesson._replace(teachings=tuple(earlier)).label}, lesson


def _of_opinions(fold: Fold, model: NamedModel, teacher: int, most: int) -> dict[int, Answer]:
    """Describe the latest actions that gave or withdrew users' opinions, by their ids."""
    found: dict[int, Answer] = {}
    for report, said, *_ in reversed(model.users.opinions.all):
        if said.action and not said.is_undone and teacher in (0, said.teacher):
            if said.action not in found and len(found) == most:
                break
            opinion = {"user": report.user, "sender": report.source_name or None}
            first = _described(fold, model, said) | {"lessons": 0, "labels": [said.label], "opinion": opinion}
            found.setdefault(said.action, first)["lessons"] += 1
    return found


def _described(fold: Fold, model: NamedModel, said: Teaching) -> Answer:
    time = datetime.fromtimestamp(said.time, UTC).isoformat(timespec="microseconds")
    by = fold.teacher_names.get(said.teacher)
    return {"action": f"{said.action:016x}", "time": time, "model": model.name, "by": by, "cluster": None}
