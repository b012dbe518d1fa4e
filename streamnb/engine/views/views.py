"""The views are all that transports and metrics may read of the engine. Nothing here changes it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from itertools import chain, zip_longest
from statistics import fmean
from threading import Event
from typing import Any, NamedTuple

from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.history import search
from streamnb.engine.history.query import HistoryQuery, ReviewQuery, TeachersQuery
from streamnb.engine.pipeline.pipeline import Pipeline
from streamnb.engine.storage.state import State
from streamnb.engine.storage.writer import JournalWriter
from streamnb.engine.views import review
from streamnb.engine.views.actions import latest_actions
from streamnb.engine.views.explanations import Explanations
from streamnb.engine.views.preview import preview
from streamnb.engine.views.status import status_of
from streamnb.engine.views.teacher_views import TeacherViews
from streamnb.engine.views.teachers import list_teachers
from streamnb.errors import Refusal
from streamnb.messages.contents import StoredContent, from_stored, shown
from streamnb.messages.message import DEFAULT_MODELS, Message
from streamnb.messages.outcomes import Answer
from streamnb.models.clusters.clusterer import Member


class JournalFigures(NamedTuple):
    """These figures of the journal and the history go into the metrics."""

    position: int
    outcomes: dict[str, int]
    ledger_lessons: int
    entries_since_snapshot: int
    snapshot_time: float | None
    history_seconds: float
    history_bytes: int
    waiting_labels: int


class ClusterFigures(NamedTuple):
    """These figures of one model's clusters go into the metrics."""

    living: int
    born: int
    fit: float | None
    arrivals: int
    growing: dict[int, float]


class Views:
    """Views run on the owner's thread. A slow one does its work on a worker thread, so that scoring goes on."""

    def __init__(self, state: State, writer: JournalWriter, pipeline: Pipeline) -> None:
        self._state, self._writer, self._pipeline = state, writer, pipeline
        self.teaching = TeacherViews(state, writer, pipeline.default_model)
        explanations = Explanations(state, pipeline)
        self.explain, self.explain_id = explanations.of_message, explanations.of_earlier_message
        self._search_thread = ThreadPoolExecutor(1, "history")

    @property
    def has_models(self) -> bool:
        return bool(self._state.fold.models)

    @property
    def is_replica(self) -> bool:
        return self._state.is_replica

    @property
    def keeps_text(self) -> bool:
        return self._state.history.settings.text

    @property
    def default_filter(self) -> str:
        """The model for mail that needs a verdict: the default model if that is a filter, or else `mail`."""
        model = self._state.fold.models.get(self._pipeline.default_model or "")
        return model.name if model and model.settings.gives_verdicts else DEFAULT_MODELS["email"]

    def status(self) -> Answer:
        fold = self._state.fold
        models = {
            name: status_of(named_model, self._state)
            | {"position": fold.position, "digest": named_model.state.classifier.digest()}
            for name, named_model in fold.models.items()
        }
        return {
            "position": fold.position,
            "journal": "kafka" if self._state.is_replica else "embedded",
            "ledger_entries": fold.ledger_entries,
            "default_filter": self.default_filter,
            "models": models,
        }

    def models(self) -> dict[str, Answer]:
        """Return the models as in `status`, with the time of the last label in place of the digest, which is slow."""
        models = self._state.fold.models
        return {
            name: status_of(named_model, self._state) | {"last_label": named_model.state.last_label}
            for name, named_model in models.items()
        }

    async def preview(self, message: Message | Refusal) -> Answer:
        return await preview(message, self._state, self._pipeline.default_model)

    def figures(self, model: str) -> Answer:
        """Return the figures that this model's kind gives, such as a filter's cut-off."""
        return self._state.fold.model(model).state.classifier.figures()

    def journal(self) -> JournalFigures:
        state, fold = self._state, self._state.fold
        return JournalFigures(
            fold.position,
            dict(fold.outcomes),
            sum(len(named_model.state.ledger) for named_model in fold.models.values() if not named_model.leader),
            fold.position - state.snapshotter.position,
            state.snapshotter.time,
            state.history.seconds,
            state.history.bytes,
            fold.waiting.count,
        )

    def cluster_figures(self) -> dict[str, ClusterFigures]:
        clusterers = {
            name: named_model.state.clusterer
            for name, named_model in self._state.fold.models.items()
            if named_model.state.clusterer
        }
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
            return {name: {"clusters": _clusters(named_model)} for name, named_model in self._state.fold.models.items()}

        return {"models": await self._writer.in_background(describe)}

    async def opinions(self, user: str | None) -> Answer:
        def listed() -> list[Answer]:
            return [
                {
                    "user": each.report.user,
                    "sender": each.report.source_name or None,
                    "source": f"{each.report.source:016x}",
                    "label": each.teaching.label,
                    "model": name,
                    "time": datetime.fromtimestamp(each.teaching.time, UTC).isoformat(timespec="seconds"),
                    "action": f"{each.teaching.action:016x}" if each.teaching.action else None,
                }
                for name, named_model in self._state.fold.models.items()
                for each in named_model.users.opinions.listed()
                if not user or each.report.user == user.strip().lower()
            ]

        return {"opinions": await self._writer.in_background(listed)}

    async def teachers(self, query: TeachersQuery) -> Answer:
        listed = partial(list_teachers, self._state.fold, query.since.timestamp(), query.model)
        return {"teachers": await self._writer.in_background(listed)}

    async def actions(self, by: str | None, most: int) -> list[Answer]:
        return await latest_actions(self._state, by, most)

    async def history(self, query: HistoryQuery) -> Answer:
        """Return a page of the history. Searches for a text take turns on one thread, and end when cancelled."""
        history, cancelled, loop = self._state.history, Event(), asyncio.get_running_loop()
        if query.model:
            self._state.fold.model(query.model)
        query = query.model_copy(update={"id": query.id and self._state.stored_ids(query.id)[0]})
        thread = self._search_thread if query.search else None
        try:
            with self._state.store.errors():
                return await loop.run_in_executor(thread, search.page, history.folder, query, history.oldest, cancelled)
        finally:
            cancelled.set()

    async def review(self, request: ReviewQuery) -> Answer:
        """List the messages to label next. If no model is named, the models take turns."""
        history, fold = self._state.history, self._state.fold
        asked = [fold.model(request.model)] if request.model else fold.models.values()
        models = {
            named_model.leader or named_model.name: named_model
            for named_model in asked
            if request.model or not named_model.leader
        }
        extractors = {name: named_model.settings.extractor for name, named_model in models.items()}
        with self._state.store.errors():
            batches = await asyncio.to_thread(review.unlabelled, history.folder, history.oldest, extractors)
        queues = await self._writer.in_background(
            lambda: [review.queue(each, batches[name], request.limit, fold.position) for name, each in models.items()]
        )
        return {"messages": list(filter(None, chain(*zip_longest(*queues))))[: request.limit]}


def _clusters(named_model: NamedModel) -> list[dict[str, Any]]:
    def label_of(member: Member) -> str | None:
        return lesson.label if (lesson := named_model.state.ledger.get(member.key)) else None

    def names(excerpt: StoredContent) -> dict[int, str]:
        return named_model.extractor.names(from_stored(excerpt))

    described = named_model.state.clusterer.describe(names, label_of) if named_model.state.clusterer else []
    return [cluster | {"typical": list(map(shown, cluster["typical"]))} for cluster in described]
