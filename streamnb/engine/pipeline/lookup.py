"""Which content does an id mean? Every late label is looked up here: in its own batch, the history and the ledgers."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.reviser import replayed_teaching
from streamnb.engine.fold.shadows import is_leftover, shadows_of
from streamnb.engine.history.batches import ALIAS, ID, KEY, SENDER, HistoryBatch
from streamnb.engine.pipeline.batch import Batch, BatchPart
from streamnb.engine.pipeline.extraction import completed_features
from streamnb.engine.storage.state import State
from streamnb.journal.entries import FORGET, FeaturesByExtractor, Messages, UserReport
from streamnb.journal.hashes import hash_alias, hash_name
from streamnb.journal.ledger import Teaching
from streamnb.messages.arrival import CLOCK_SKEW_SECONDS, LONG_AGO, Arrival, are_rivals, fits_better, in_milliseconds
from streamnb.messages.contents import StoredContent
from streamnb.messages.message import Message
from streamnb.messages.outcomes import ambiguous, unknown_id

FURTHER_BLOCKS = 100  # of the history, that are read for a better content once one has been found


class FoundMessage(NamedTuple):
    """This is the message that a late label refers to.

    Its `features` are empty if it came as a lesson. The ledger then knows where the journal has them.
    """

    model: str
    key: int
    id: int
    alias: int
    sender: int
    text: int
    cosenders: list[int]
    arrival: Arrival
    features: FeaturesByExtractor
    is_in_batch: bool = False
    report: UserReport | None = None  # with the user left empty
    stored: StoredContent | None = None  # what the history keeps of it, if that was read


class _Best:
    """This keeps each model's best content for one label. Without the label's arrival, that is the first offered."""

    def __init__(self, label: Arrival | None, history_begins: float, deadline: float) -> None:
        self._label, self._history_begins, self._deadline = label, in_milliseconds(history_begins), 1000 * deadline
        self.by_model: dict[str, tuple[Arrival, Callable[[], FoundMessage]]] = {}

    def offer(self, model: str, arrival: Arrival, load: Callable[[], FoundMessage]) -> None:
        label, held = self._label, self.by_model.get(model)
        if label and label.is_before(arrival) and arrival.milliseconds > self._latest_for(label):
            return
        if not held or (label and fits_better(arrival, held[0], label)):
            self.by_model[model] = arrival, load

    @property
    def has_earlier_content(self) -> bool:
        return any(not (self._label and self._label.is_before(arrival)) for arrival, _ in self.by_model.values())

    def is_final(self, models: set[str], recorded_by: float) -> bool:
        """Say whether none of these models can have a better content among those that were recorded by this time."""
        if not (label := self._label) or not self.by_model.keys() >= models:
            return self.by_model.keys() >= models
        arrivals = (arrival for arrival, _ in self.by_model.values())
        return all(not label.is_before(each) and each.milliseconds > in_milliseconds(recorded_by) for each in arrivals)

    def _latest_for(self, label: Arrival) -> float:
        """A label that is older than the history may well be for a content that has been dropped, and no later one."""
        is_old = label.milliseconds < self._history_begins
        return min(self._deadline, label.milliseconds + 1000 * CLOCK_SKEW_SECONDS if is_old else math.inf)


def find_by_id(state: State, batch: Batch, label: Message, model: str | None) -> FoundMessage:
    """Find the content that this label means by its id, or else by that Message-ID.

    It is refused if that leaves a choice of models. A leader's copy is preferred, since its shadows get the label too.
    """
    id, arrival = str(label.id), label.arrival
    deadline = state.fold.waiting.deadline(label.place or "", id, str(label.label))
    for hashes in _by_id_then_alias(id):
        best = _Best(arrival, state.history.oldest, deadline)
        _offer_batch(best, state, batch, model, *hashes)
        _offer_history(best, state, model, *hashes)
        _offer_ledgers(best, state, model, *hashes)
        by_family: dict[str, tuple[Arrival, Callable[[], FoundMessage]]] = {}
        for name in sorted(best.by_model, key=lambda name: bool(state.fold.model(name).leader)):
            by_family.setdefault(state.fold.model(name).family, best.by_model[name])
        if by_family:
            chosen, load = min(by_family.values(), key=lambda pair: bool(arrival and arrival.is_before(pair[0])))
            rivals = [name for name, (own, _) in by_family.items() if not arrival or are_rivals(own, chosen, arrival)]
            if len(rivals) > 1:
                raise ambiguous(rivals)
            return load()
    raise unknown_id()


def find_by_key(state: State, id: str, model: str | None, key: int) -> FoundMessage:
    """Find one particular message among those with this id, as when it was picked in the console."""
    named, found = state.fold.model(model), None
    with closing(state.history.batches_with(hash_name(id), _needs_texts(state))) as batches:
        for recorded in batches:
            if recorded.model == model and len(rows := recorded.rows_of(hash_name(id), 0, key)):
                found = _from_history(recorded, rows.item(-1))
                break
    if named.state.ledger.get(key):
        return _from_ledger(named, key)._replace(report=found.report if found else None)
    if not found:
        raise unknown_id()
    return found


def find_replayed(state: State, label: Message, model: str | None, is_feed: bool) -> FoundMessage | None:
    """Find the lesson that got this very label when its place was first read, whatever its id has meant since."""
    place, teacher = hash_name(label.place), hash_name(label.by or label.user)
    for named in sorted(_models(state, model), key=lambda named: bool(named.leader)) if place else ():
        ledger = named.state.ledger
        for lesson in ledger.taught_at(place, hash_name(label.id), hash_alias(label.id)):
            teaching = Teaching(named.state.classifier.label_rules.spell(str(label.label)), teacher, 0, place, 0.0)
            if replayed_teaching(ledger, lesson, teaching, is_feed):
                return _from_ledger(named, lesson.key)
    return None


def with_model_that_can_learn(state: State, found: FoundMessage) -> FoundMessage | None:
    """Name the model that has this message's features: its own, or after a promotion, one that is a shadow now."""
    family = state.fold.model(found.model), *shadows_of(state.fold.models, found.model)
    if found.features:
        found = found._replace(features=completed_features(found.features, found.stored, family))
    for model in family:
        if model.settings.extractor in found.features:
            return found._replace(model=model.name)
        if found.is_in_batch or model.state.ledger.get(found.key):
            return found._replace(model=model.name, features={})
    return None


def _by_id_then_alias(id: str) -> Iterator[tuple[int, int]]:
    return filter(any, ((hash_name(id), 0), (0, hash_alias(id))))


def _models(state: State, name: str | None) -> list[NamedModel]:
    return [state.fold.model(name)] if name else list(state.fold.models.values())


def _needs_texts(state: State) -> bool:
    """Say whether the history's texts, which are slow to read, may be needed: for a report, or for a later model."""
    return any(
        each.leader or each.section != each.name or (each.settings.gives_verdicts and each.state.classifier.classes)
        for each in state.fold.models.values()
    )


def _offer_batch(best: _Best, state: State, batch: Batch, model: str | None, id: int, alias: int) -> None:
    for part in reversed(batch.parts):
        entry = part.entry
        if not part.contents or not isinstance(entry, Messages) or model not in (None, entry.model):
            continue
        rows = np.flatnonzero((entry.hashes.id if id else entry.hashes.alias) == np.uint64(id or alias))
        for row in rows[::-1].tolist():
            if part.indices[row] not in batch.refusals and entry.labels[row] != FORGET and row not in part.erased:
                arrival = part.messages[row].arrival or LONG_AGO
                best.offer(entry.model, arrival, partial(_from_batch, part, row, arrival, state.history.settings.text))


def _offer_history(best: _Best, state: State, model: str | None, id: int, alias: int) -> None:
    """The blocks come latest first, and are read only for as long as one could have a better content."""
    wanted = {each.name for each in _models(state, model) if model or (not each.leader and state.is_used(each))}
    further = 0
    with closing(state.history.batches_with(id or alias, _needs_texts(state))) as batches:
        for recorded in batches:
            for row in recorded.rows_of(id, alias, 0)[::-1].tolist() if model in (None, recorded.model) else ():
                if recorded.model in state.fold.models:
                    best.offer(recorded.model, recorded.arrival(row), partial(_from_history, recorded, row))
            further += best.has_earlier_content
            if further > FURTHER_BLOCKS or (further and best.is_final(wanted, recorded.time)):
                return


def _offer_ledgers(best: _Best, state: State, model: str | None, id: int, alias: int) -> None:
    for named in _models(state, model):
        keys, arrivals = named.state.ledger.arrivals(id, alias)
        for row in np.lexsort((arrivals[:, 0], arrivals[:, 2]))[::-1].tolist() if len(keys) else ():
            if model or not is_leftover(state.fold.models, named, keys.item(row)):
                best.offer(named.name, Arrival(*arrivals[row].tolist()), partial(_from_ledger, named, keys.item(row)))


def _from_batch(part: BatchPart, row: int, arrival: Arrival, keeps_text: bool) -> FoundMessage:
    entry = part.entry
    assert isinstance(entry, Messages)
    key, id, alias, sender, *_, text = (column.item(row) for column in entry.hashes)
    features = {} if entry.labels[row] >= 0 else {name: x.row(row) for name, x in entry.features.items()}
    cosenders = list(entry.cosenders[row]) if entry.cosenders else []
    report = part.rules.report_of(part.contents[row], keeps_text) if part.rules else None
    return FoundMessage(entry.model, key, id, alias, sender, text, cosenders, arrival, features, True, report)


def _from_history(recorded: HistoryBatch, row: int) -> FoundMessage:
    key, id, alias, sender = (recorded.hashes.item(which, row) for which in (KEY, ID, ALIAS, SENDER))
    features = {} if recorded.was_taught[row] else {name: x.row(row) for name, x in recorded.features.items()}
    text, cosenders = recorded.text_hashes.item(row), list(recorded.cosenders[row]) if recorded.cosenders else []
    report = recorded.texts.reports[row] if recorded.texts.reports else None
    found = FoundMessage(recorded.model, key, id, alias, sender, text, cosenders, recorded.arrival(row), features)
    stored = recorded.texts.kept[row] if recorded.texts.kept else None
    return found._replace(report=report and UserReport(*report), stored=stored)


def _from_ledger(model: NamedModel, key: int) -> FoundMessage:
    lesson = model.state.ledger.get(key)
    assert lesson
    hashes = lesson.key, lesson.id, lesson.alias, lesson.sender, lesson.text
    return FoundMessage(model.name, *hashes, list(lesson.cosenders), lesson.arrival, {})
