"""The view `teachers` says who taught how much, and how often against a confident prediction."""

import time
from collections import defaultdict
from datetime import UTC, datetime

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.named_model import NamedModel
from streamnb.journal.hashes import hash_name
from streamnb.journal.ledger import TeacherCounts
from streamnb.messages.outcomes import Answer


def list_teachers(fold: Fold, since: float, model: str | None) -> list[Answer]:
    """List the teachers of one model or of all, with those first who are most often against it."""
    models = [fold.model(model)] if model else [each for each in fold.models.values() if not each.leader]
    rows = [row for each in models for row in _teachers_of(fold, each, since)]
    return sorted(rows, key=lambda row: (-row["over_allowance"], -row["against"], -row["lessons"] - row["opinions"]))


def _teachers_of(fold: Fold, model: NamedModel, since: float) -> list[Answer]:
    """A report that became both an opinion and a lesson counts as the lesson."""
    ledger, nothing = model.state.ledger, TeacherCounts(0, 0, 0.0)
    shared, personal = ledger.teachers(since), defaultdict[int, TeacherCounts](lambda: nothing)
    over = model.users.allowances.users_over(time.time())
    over_allowance = set(map(hash_name, over))
    for opinion in model.users.opinions.all:
        said = opinion.teaching
        if not said.label or said.is_undone or said.time < since:
            continue
        lesson = ledger.get(opinion.key)
        if not any(
            (each.teacher, each.time) == (said.teacher, said.time) for each in (lesson.teachings if lesson else ())
        ):
            labels, against, last = personal[said.teacher]
            personal[said.teacher] = TeacherCounts(labels + 1, against + said.is_against, max(last, said.time))
        if opinion.report.user in over:
            over_allowance.add(said.teacher)
    rows = []
    for teacher in dict.fromkeys([*shared, *personal, *sorted(over_allowance)]):
        lessons, opinions = shared.get(teacher, nothing), personal[teacher]
        last = max(lessons.last, opinions.last)  # none for a user who has only taken lessons back
        rows.append(
            {
                "teacher": fold.teacher_names.get(teacher),
                "model": model.name,
                "lessons": lessons.labels,
                "opinions": opinions.labels,
                "against": lessons.against + opinions.against,
                "over_allowance": teacher in over_allowance,
                "last": datetime.fromtimestamp(last, UTC).isoformat(timespec="seconds") if last else None,
            }
        )
    return rows
