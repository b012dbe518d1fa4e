"""The labels of a batch are checked here, and each part's entry is made once all of it is known."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np

from streamnb.arrays.types import Keys
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.history.history import History
from streamnb.engine.pipeline.batch import Batch, Origin
from streamnb.errors import Refusal
from streamnb.journal.entries import FORGET, NO_LABEL, LabelNumbers, Messages, UserReport
from streamnb.journal.hashes import hash_name, hash_user
from streamnb.messages.labels import twin_warning
from streamnb.messages.message import Message
from streamnb.messages.scored import RULES

MOST_BATCHES = 10  # of the history, that are read for a reported mail


class EntryMaker:
    """An entry maker serves one batch. Without an origin the batch is only scored, and its labels are ignored.

    With a journal that `is_shared`, the fold's refusal would come too late, so `max_classes` is checked here too.
    """

    def __init__(self, batch: Batch, origin: Origin | None, is_shared: bool) -> None:
        self._batch, self._origin, self._is_shared = batch, origin, is_shared
        self._new_labels: defaultdict[str, list[str]] = defaultdict(list)  # of this batch, by model

    def check_labels(
        self, model: NamedModel, indices: list[int], ids: list[str], messages: list[Message]
    ) -> tuple[list[str], LabelNumbers]:
        """Return the distinct labels, and each message's number among them. A bad label's message is refused."""
        if not self._origin:
            return [], np.full(len(messages), NO_LABEL, np.int32)
        refusals, numbers = self._batch.refusals, dict[str | None, int]({None: NO_LABEL})
        spellings, labels = list[str](), []
        for index, id, message in zip(indices, ids, messages, strict=True):
            if message.label not in numbers and not message.forget and index not in refusals:
                try:
                    spellings.append(self._accept(model, str(message.label), index))
                    numbers[message.label] = len(spellings) - 1
                except Refusal as refusal:
                    refusals[index] = id, refusal
            labels.append(NO_LABEL if index in refusals else FORGET if message.forget else numbers[message.label])
        return spellings, np.array(labels, np.int32)

    def entry(self, model: NamedModel, **columns: Any) -> Messages:
        """Make the entry that has these columns, with the batch's time and origin."""
        origin = self._origin or Origin()
        columns.setdefault("time", time.time())
        return Messages(model=model.name, action=origin.action, is_feed=origin.is_feed, **columns)

    def _accept(self, model: NamedModel, label: str, index: int) -> str:
        """Return the label as it is journalled, and warn of a new class that looks like a misspelling.

        In a journal that isn't shared, a correction may yet make room for a class, so there the fold decides on that.
        """
        classifier, coming, most = model.state.classifier, self._new_labels[model.name], model.settings.max_classes
        label = model.state.class_named(label, coming)
        label = classifier.label_rules.accept(label, coming if self._is_shared else [label])
        if label not in classifier.classes and label not in coming:
            if warning := twin_warning(label, [*classifier.classes, *coming[:most]]):
                self._batch.warnings[index] = warning
            if len(coming) < most:
                coming.append(label)
        return label


def as_keys(hashes: Iterable[int]) -> Keys:
    return np.array(list(hashes), np.uint64)


def teachers_and_places(messages: list[Message]) -> tuple[Keys, Keys]:
    """Hash who taught each message, and where it was read."""
    teachers = [message.teacher for message in messages]
    hashed = {teacher: hash_name(teacher) for teacher in set(teachers)}
    return as_keys(map(hashed.__getitem__, teachers)), as_keys([hash_name(message.place) for message in messages])


def teacher_names(messages: list[Message], keeps_text: bool) -> list[str | None]:
    """Return the name of whoever gave each label. The result is empty if none is named, or if no text is kept."""
    names = [each.teacher if each.teaches else None for each in messages] if keeps_text else []
    return names if any(names) else []


def user_reports(
    history: History, messages: list[Message], reports: Iterable[UserReport | None], ids: Keys
) -> Sequence[UserReport | None]:
    """Complete each mail's report with its user and its verdict. A message that has no user or no label makes none."""
    return [
        _with_delivery(report._replace(user=message.user), history, id)
        if report and message.user and message.teaches
        else None
        for message, report, id in zip(messages, reports, ids.tolist(), strict=True)
    ]


def _with_delivery(report: UserReport, history: History, id: int) -> UserReport:
    """Add the verdict or the rule with which this mail was delivered: to this user, or else to another."""
    with closing(history.batches_with(id, with_texts=False)) as batches:
        for batch in islice(batches, MOST_BATCHES):
            rows = np.flatnonzero(batch.matching(id) & ~batch.was_taught)
            own = rows[batch.matching(user=hash_user(report.user))[rows]]
            if batch.scored and len(rows):
                scored = batch.scored.select((own if len(own) else rows)[-1:])
                rule = RULES[0 if scored.rules is None else scored.rules[0]]
                report = report._replace(rule=rule, verdict=None if rule else scored.predictions.named_verdicts()[0])
                if len(own):
                    break
    return report
