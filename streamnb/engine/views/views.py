"""What transports and metrics may read of the engine. Nothing here changes it."""

import asyncio
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import chain, zip_longest
from statistics import fmean
from typing import Any, NamedTuple

from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import shadows_of
from streamnb.engine.history import search
from streamnb.engine.history.batches import HistoryBatch
from streamnb.engine.history.query import HistoryQuery, ReviewQuery
from streamnb.engine.pipeline.pipeline import Pipeline
from streamnb.engine.storage.local_journal import LocalJournal
from streamnb.engine.storage.state import State
from streamnb.engine.views import review
from streamnb.engine.views.preview import preview
from streamnb.engine.views.teacher_views import TeacherViews
from streamnb.errors import Refusal
from streamnb.features.extractors import extractor_named
from streamnb.messages.contents import Content, StoredContent, from_stored, shown
from streamnb.messages.message import Message
from streamnb.messages.outcomes import Answer
from streamnb.messages.predictions import named_terms
from streamnb.models.clusters.clusterer import Member


class JournalFigures(NamedTuple):
    position: int
    outcomes: dict[str, int]
    ledger_lessons: int
    entries_since_snapshot: int
    snapshot_time: float | None
    history_seconds: float
    history_bytes: int
    waiting_labels: int


class ClusterFigures(NamedTuple):
    living: int
    born: int
    fit: float | None
    arrivals: int
    growing: dict[int, float]


class Views:
    def __init__(self, state: State, journal: LocalJournal, pipeline: Pipeline) -> None:
        self._state, self._journal, self._pipeline = state, journal, pipeline
        self.taught = TeacherViews(state, journal, pipeline.default_model)

    @property
    def has_models(self) -> bool:
        return bool(self._state.fold.models)

    @property
    def is_replica(self) -> bool:
        return self._state.is_replica

    @property
    def keeps_text(self) -> bool:
        return self._state.history.settings.text

    def status(self) -> Answer:
        fold = self._state.fold
        models = {
            name: served.status() | {"position": fold.position, "digest": served.model.digest()}
            for name, served in fold.models.items()
        }
        return {
            "position": fold.position,
            "journal": "kafka" if self._state.is_replica else "embedded",
            "ledger_entries": fold.rules.ledger_entries,
            "models": models,
        }

    def models(self) -> dict[str, Answer]:
        """As in `status`, with the time of the last label in place of the digest, which takes long."""
        models = self._state.fold.models
        return {name: served.status() | {"last_label": served.last_label} for name, served in models.items()}

    def preview(self, message: Message | Refusal) -> Answer:
        return preview(message, self._state, self._pipeline.default_model)

    def figures(self, model: str) -> Answer:
        """What the model says of itself."""
        return self._state.fold.model(model).model.figures()

    def journal(self) -> JournalFigures:
        state, fold = self._state, self._state.fold
        return JournalFigures(
            fold.position,
            dict(fold.outcomes),
            sum(len(served.ledger) for served in fold.models.values() if not served.leader),
            fold.position - state.snapshot_position,
            state.snapshot_time,
            state.history.seconds,
            state.history.bytes,
            len(fold.waiting.labels),
        )

    def cluster_figures(self) -> dict[str, ClusterFigures]:
        clusterers = {name: served.clusterer for name, served in self._state.fold.models.items() if served.clusterer}
        return {
            name: ClusterFigures(
                len(each.mixture.ids),
                each.mixture.born,
                fmean(each.fits) if each.fits else None,
                each.arrivals,
                each.growing(),
            )
            for name, each in clusterers.items()
        }

    async def clusters(self) -> Answer:
        def describe() -> Answer:
            return {name: {"clusters": _clusters(served)} for name, served in self._state.fold.models.items()}

        return {"models": await self._journal.alone(describe)}

    async def opinions(self, user: str | None) -> Answer:
        def listed() -> list[Answer]:
            return [
                {
                    "user": each.report.user,
                    "sender": each.report.source_name or None,
                    "label": each.said.label,
                    "model": name,
                    "time": datetime.fromtimestamp(each.said.time, UTC).isoformat(timespec="seconds"),
                    "action": f"{each.said.action:016x}" if each.said.action else None,
                }
                for name, served in self._state.fold.models.items()
                for each in served.opinions.listed()
                if not user or each.report.user == user.strip().lower()
            ]

        return {"opinions": await self._journal.alone(listed)}

    async def history(self, query: HistoryQuery) -> Answer:
        history = self._state.history
        if query.model:
            self._state.fold.model(query.model)
        with self._state.store.errors():
            return await asyncio.to_thread(search.page, history.folder, query, history.oldest)

    async def review(self, request: ReviewQuery) -> Answer:
        """Without a model, the models take turns."""
        history, fold = self._state.history, self._state.fold
        named = [fold.model(request.model)] if request.model else fold.models.values()
        models = {served.leader or served.name: served for served in named if request.model or not served.leader}
        extractors = {name: served.settings.extractor for name, served in models.items()}
        with self._state.store.errors():
            records = await asyncio.to_thread(review.unlabelled, history.folder, history.oldest, extractors)
        queues = await self._journal.alone(
            lambda: [review.queue(each, records[name], request.limit, fold.position) for name, each in models.items()]
        )
        return {"messages": list(filter(None, chain(*zip_longest(*queues))))[: request.limit]}

    async def explain(self, message: Message | Refusal) -> Answer:
        results = await self._pipeline.classify([message])
        (answer,) = results.answers()
        if results.refusals:
            return answer
        (run,) = results.runs
        explanation = run.served.model.explain(run.x, run.served.extractor.names(run.contents[0]))
        return answer | {"explanation": explanation._asdict()}

    async def explain_id(self, id: str, model: str | None, key: int = 0) -> Answer:
        """What the model makes of a message of the history now, and under `then`, what it made of it at the time."""
        history, fold = self._state.history, self._state.fold
        with self._state.store.errors():
            record = await asyncio.to_thread(search.latest, history.folder, id, model, history.oldest, key)
        if not record:
            raise Refusal("unknown_id", "no message in the history has this id or Message-ID")
        family = [fold.model(record.model), *shadows_of(fold.models, record.model)]  # it may have been promoted since
        if not (served := next((each for each in family if each.settings.extractor in record.features), None)):
            raise Refusal("unknown_id", "the model that scored this message has been replaced")
        x = record.features[served.settings.extractor]
        names = _names(from_stored(record.texts.kept[0]), record.features) if record.texts.kept else {}
        (now,) = served.score(x, fold.position).to_json(served.name, record.texts.ids)
        explanation = served.model.explain(x, names)._asdict()
        return now | {"outcome": "scored", "explanation": explanation, "then": _then(record, names)}


def _names(content: Content, extractors: Iterable[str]) -> dict[int, str]:
    return {key: name for each in extractors for key, name in extractor_named(each).names(content).items()}


def _then(record: HistoryBatch, names: dict[int, str]) -> Answer:
    (then,) = record.to_json()
    if record.scored and (evidence := record.scored.predictions.evidence):
        then["terms"] = named_terms(evidence.keys, evidence.values, names)
    return then


def _clusters(served: NamedModel) -> list[dict[str, Any]]:
    def label_of(member: Member) -> str | None:
        return lesson.label if (lesson := served.ledger.get(member.key)) else None

    def names(excerpt: StoredContent) -> dict[int, str]:
        return served.extractor.names(from_stored(excerpt))

    described = served.clusterer.describe(names, label_of) if served.clusterer else []
    return [cluster | {"typical": list(map(shown, cluster["typical"]))} for cluster in described]
