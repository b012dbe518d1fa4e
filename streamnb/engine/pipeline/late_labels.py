"""Finding the message that a label without content is for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamnb.engine.fold.shadows import shadows_of
from streamnb.engine.history.batches import ALIAS, ID, KEY, SENDER
from streamnb.engine.pipeline.batch import Batch, report_of
from streamnb.engine.storage.state import State
from streamnb.journal.entries import FORGET, FeaturesByExtractor, Messages, UserReport
from streamnb.journal.hashes import hash_alias, hash_name
from streamnb.messages.outcomes import unknown_id


class Recalled(NamedTuple):
    """Without `features` if it came as a lesson, which the ledger then has to know."""

    model: str
    key: int
    id: int
    alias: int
    sender: int
    features: FeaturesByExtractor
    is_in_batch: bool = False
    report: UserReport | None = None  # without its user


def recall(state: State, batch: Batch, id: str, model: str | None) -> Recalled:
    """The latest content that had this id, or else this Message-ID. A shadow gets it through its model if it can."""
    if not (found := next(filter(None, _candidates(state, batch, id, model)), None)):
        raise unknown_id()
    if not model and (leader := state.fold.model(found.model).leader):
        return next(filter(None, _candidates(state, batch, id, leader)), found)
    return found


def recall_by_key(state: State, id: str, model: str | None, key: int) -> Recalled:
    served = state.fold.model(model)
    if lesson := served.ledger.get(key):
        return Recalled(served.name, key, lesson.id, lesson.alias, lesson.sender, {})
    if not (found := _in_history(state, model, hash_name(id), 0, key)):
        raise unknown_id()
    return found


def for_a_model_that_can(state: State, found: Recalled) -> Recalled:
    """A message from before a promotion may be known only to the model that is the shadow now."""
    for served in (state.fold.model(found.model), *shadows_of(state.fold.models, found.model)):
        if served.settings.extractor in found.features:
            return found._replace(model=served.name)
        if found.is_in_batch or served.ledger.get(found.key):
            return found._replace(model=served.name, features={})
    raise unknown_id()


def _candidates(state: State, batch: Batch, id: str, model: str | None) -> Iterator[Recalled | None]:
    for names in ((hash_name(id), 0), (0, hash_alias(id))):
        if any(names):
            yield _in_batch(batch, model, *names, state.history.settings.text)
            yield _in_history(state, model, *names)
            if names[0] and (recent := state.store.recall_of_release_1(id, model)):
                yield Recalled(recent.model, recent.key, names[0], 0, 0, recent.features)
            yield _in_ledger(state, model, *names)


def _in_batch(batch: Batch, model: str | None, id: int, alias: int, keeps_text: bool) -> Recalled | None:
    for run in reversed(batch.runs):
        entry = run.entry
        if not run.contents or not isinstance(entry, Messages) or model not in (None, entry.model):
            continue
        names = entry.names
        for row in np.flatnonzero((names.id if id else names.alias) == np.uint64(id or alias))[::-1].tolist():
            if run.places[row] not in batch.refusals and entry.labels[row] != FORGET:
                features = {} if entry.labels[row] >= 0 else {name: x.row(row) for name, x in entry.features.items()}
                key, id, alias, sender = (
                    column.item(row) for column in (names.key, names.id, names.alias, names.sender)
                )
                report = report_of(run.contents[row], "", keeps_text)
                return Recalled(entry.model, key, id, alias, sender, features, True, report)
    return None


def _in_history(state: State, model: str | None, id: int, alias: int, key: int = 0) -> Recalled | None:
    is_personal = any(served.policy.is_personal for served in state.fold.models.values())
    if not (found := state.history.latest(model, id, alias, key, with_texts=is_personal)):
        return None
    record, row = found
    features = {} if record.was_taught[row] else record.select(np.array([row])).features
    key, id, alias, sender = (record.names.item(name, row) for name in (KEY, ID, ALIAS, SENDER))
    report = record.texts.reports[row] if record.texts.reports else None
    return Recalled(record.model, key, id, alias, sender, features, report=report and UserReport(*report))


def _in_ledger(state: State, model: str | None, id: int, alias: int) -> Recalled | None:
    models = [state.fold.model(model)] if model else state.fold.models.values()
    latest = [(served, lesson) for served in models for lesson in served.ledger.named(id, alias)[:1]]
    if not latest:
        return None
    served, lesson = max(latest, key=lambda pair: pair[1].teachings[-1].time)
    return Recalled(served.name, lesson.key, lesson.id, lesson.alias, lesson.sender, {})
