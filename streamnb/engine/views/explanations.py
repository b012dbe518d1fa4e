"""An explanation says why a message gets its prediction now, or why it got the one that the history has."""

import asyncio
from collections.abc import Iterable
from itertools import filterfalse

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import shadows_of
from streamnb.engine.history import search
from streamnb.engine.history.batches import KEY, HistoryBatch
from streamnb.engine.history.query import HistoryRow
from streamnb.engine.mail.rules import EarlierMail, MailRules
from streamnb.engine.pipeline.extraction import completed_features
from streamnb.engine.pipeline.pipeline import Pipeline
from streamnb.engine.storage.state import State
from streamnb.engine.views.similar import similar_lessons
from streamnb.errors import Refusal
from streamnb.features.extractors import extractor_named
from streamnb.journal.entries import UserReport, is_vectors_name
from streamnb.messages.contents import Content, from_stored
from streamnb.messages.message import Message
from streamnb.messages.outcomes import Answer
from streamnb.reading.mail.addresses import read_addresses


class Explanations:
    """These views explain one message at a time."""

    def __init__(self, state: State, pipeline: Pipeline) -> None:
        self._state, self._pipeline = state, pipeline

    async def of_message(self, message: Message | Refusal) -> Answer:
        """Score a message, and say what counted for and against its prediction."""
        batch = await self._pipeline.classify([message])
        (answer,) = batch.answers()
        if batch.refusals:
            return answer
        (part,) = batch.parts
        names = part.model.extractor.names(part.contents[0])
        return answer | {"explanation": await self._explanation(part.model, part.x, names, key=0)}

    async def of_earlier_message(self, id: str, model: str | None, row: HistoryRow | None = None) -> Answer:
        """Explain a message of the history as the model sees it now, and under `then` as it did at the time."""
        history, fold = self._state.history, self._state.fold
        with self._state.store.errors():
            id = self._state.stored_ids(id)[0]
            batch = await asyncio.to_thread(search.decided, history.folder, id, model, history.oldest, row)
        if not batch:
            raise Refusal("unknown_id", "no message in the history has this id or Message-ID")
        family = [fold.model(batch.model), *shadows_of(fold.models, batch.model)]  # it may have been promoted since
        stored = batch.texts.kept[0] if batch.texts.kept else None
        features = completed_features(batch.features, stored, family[:1])
        if not (named_model := next((each for each in family if each.settings.extractor in features), None)):
            raise Refusal("unknown_id", "the model that scored this message has been replaced")
        x = named_model.state.features_in(features)
        assert x
        names = {} if stored is None else _names(from_stored(stored), features)
        (now,) = named_model.score(x, fold.position).to_json(named_model.name, batch.texts.ids)
        explanation = await self._explanation(named_model, x, names, batch.hashes.item(KEY, 0))
        then = _then(batch, names)
        if "verdict" in now:
            now["next_mail"] = _next_mail(MailRules(fold, family[0]), batch, then, now["verdict"])
        return now | {"outcome": "scored", "explanation": explanation, "then": then}

    async def _explanation(self, model: NamedModel, x: Features, names: dict[int, str], key: int) -> Answer:
        """Explain a message. If it has a vector, add the most similar lessons, other than the one with this key."""
        explanation = model.state.classifier.explain(x, names)._asdict()
        if x.has_vector.any():
            with self._state.store.errors():
                explanation["similar"] = await similar_lessons(self._state.history, model, x, key)
        return explanation


def _names(content: Content, extractors: Iterable[str]) -> dict[int, str]:
    extractors = filterfalse(is_vectors_name, extractors)
    return {key: name for each in extractors for key, name in extractor_named(each).names(content).items()}


def _then(batch: HistoryBatch, names: dict[int, str]) -> Answer:
    (then,) = batch.to_json()
    if batch.scored and batch.scored.predictions.evidence:
        explanation = batch.scored.predictions.explanation(names)
        then |= {"terms": explanation.terms, "explanation": explanation._asdict()}
    return then


def _next_mail(rules: MailRules, batch: HistoryBatch, then: Answer, verdict_by_score: str) -> Answer:
    """Say which verdict another mail like this one would get now, from the same sender and for the same user."""
    stored = batch.texts.reports[0] if batch.texts.reports else None
    earlier = EarlierMail(
        read_addresses(then.get("from", "")).found, stored and UserReport(*stored), then.get("rule", "")
    )
    rule, verdict = rules.for_next_mail(earlier, then.get("user")) or (None, verdict_by_score)
    sender = (earlier.report and earlier.report.source_name) or next(iter(earlier.addresses), None)
    held = rules.opinion_of(earlier.report, then.get("user"))
    opinion = held and {"label": held.teaching.label, "needs_authentication": bool(held.report.voucher)}
    return {"verdict": verdict, "rule": rule, "sender": sender, "opinion": opinion}
