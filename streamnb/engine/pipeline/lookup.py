"""A late label has only an id, so its message is looked up: in its own batch, then the history, then the ledgers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamnb.engine.fold.shadows import shadows_of
from streamnb.engine.history.batches import ALIAS, ID, KEY, SENDER
from streamnb.engine.mail.rules import is_personal, report_of
from streamnb.engine.pipeline.batch import Batch
from streamnb.engine.storage.state import State
from streamnb.journal.entries import FORGET, FeaturesByExtractor, Messages, UserReport
from streamnb.journal.hashes import hash_alias, hash_name
from streamnb.messages.outcomes import unknown_id


class FoundMessage(NamedTuple):
    """This is the message that a late label refers to.

    Its `features` are empty if it came as a lesson. The ledger then knows where the journal has them.
    """

    model: str
    key: int
    id: int
    alias: int
    sender: int
    features: FeaturesByExtractor
    is_in_batch: bool = False
    report: UserReport | None = None  # with the user left empty


def find_by_id(state: State, batch: Batch, id: str, model: str | None) -> FoundMessage:
    """Find the latest content that had this id, or else this Message-ID.

    If only a shadow's copy is found at first, its leader's is preferred, since the shadow then gets the label too.
    """
    if not (found := next(filter(None, _candidates(state, batch, id, model)), None)):
        raise unknown_id()
    if not model and (leader := state.fold.model(found.model).leader):
        return next(filter(None, _candidates(state, batch, id, leader)), found)
    return found


def find_by_key(state: State, id: str, model: str | None, key: int) -> FoundMessage:
    """Find one particular message among those with this id, as when it was picked in the console."""
    named = state.fold.model(model)
    if lesson := named.state.ledger.get(key):
        return FoundMessage(named.name, key, lesson.id, lesson.alias, lesson.sender, {})
    if not (found := _in_history(state, model, hash_name(id), 0, key)):
        raise unknown_id()
    return found


def with_model_that_can_learn(state: State, found: FoundMessage) -> FoundMessage:
    """Name the model that has this message's features: its own, or after a promotion, one that is a shadow now."""
    for model in (state.fold.model(found.model), *shadows_of(state.fold.models, found.model)):
        if model.settings.extractor in found.features:
            return found._replace(model=model.name)
        if found.is_in_batch or model.state.ledger.get(found.key):
            return found._replace(model=model.name, features={})
    raise unknown_id()


def _candidates(state: State, batch: Batch, id: str, model: str | None) -> Iterator[FoundMessage | None]:
    for id_and_alias in ((hash_name(id), 0), (0, hash_alias(id))):
        if any(id_and_alias):
            yield _in_batch(batch, model, *id_and_alias, state.history.settings.text)
            yield _in_history(state, model, *id_and_alias)
            yield _in_ledger(state, model, *id_and_alias)


def _in_batch(batch: Batch, model: str | None, id: int, alias: int, keeps_text: bool) -> FoundMessage | None:
    for part in reversed(batch.parts):
        entry = part.entry
        if not part.contents or not isinstance(entry, Messages) or model not in (None, entry.model):
            continue
        hashes = entry.hashes
        for row in np.flatnonzero((hashes.id if id else hashes.alias) == np.uint64(id or alias))[::-1].tolist():
            if part.indices[row] not in batch.refusals and entry.labels[row] != FORGET:
                features = {} if entry.labels[row] >= 0 else {name: x.row(row) for name, x in entry.features.items()}
                key, id, alias, sender, *_ = (column.item(row) for column in hashes)
                report = report_of(part.contents[row], keeps_text)
                return FoundMessage(entry.model, key, id, alias, sender, features, True, report)
    return None


def _in_history(state: State, model: str | None, id: int, alias: int, key: int = 0) -> FoundMessage | None:
    needs_report = any(is_personal(each.settings) for each in state.fold.models.values())
    if not (found := state.history.latest(model, id, alias, key, with_texts=needs_report)):
        return None
    recorded, row = found
    features = {} if recorded.was_taught[row] else recorded.select(np.array([row])).features
    key, id, alias, sender = (recorded.hashes.item(which, row) for which in (KEY, ID, ALIAS, SENDER))
    report = recorded.texts.reports[row] if recorded.texts.reports else None
    return FoundMessage(recorded.model, key, id, alias, sender, features, report=report and UserReport(*report))


def _in_ledger(state: State, name: str | None, id: int, alias: int) -> FoundMessage | None:
    models = [state.fold.model(name)] if name else state.fold.models.values()
    latest = [(model, lesson) for model in models for lesson in model.state.ledger.matching(id, alias)[:1]]
    if not latest:
        return None
    model, lesson = max(latest, key=lambda pair: pair[1].teachings[-1].time)
    return FoundMessage(model.name, lesson.key, lesson.id, lesson.alias, lesson.sender, {})
