"""The way of a message: content, features, prediction, and the journal entry that it gives rise to."""

import os
import random
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from streamnb.engine.content import DEFAULT_MODELS, Content, read_content
from streamnb.engine.entry import SCORED, Entry, Outcome
from streamnb.engine.errors import Failure, Refusal
from streamnb.engine.fold import unknown_id
from streamnb.engine.message import Incoming
from streamnb.engine.model import FilterModel, Model
from streamnb.engine.quality import Judgement
from streamnb.engine.settings import with_defaults
from streamnb.engine.state import DurableFold
from streamnb.engine.store import Recent, Store
from streamnb.features.sparse import Features
from streamnb.models.mixture import SAMPLE

KAFKA_SAMPLE_RATE = 0.1  # every replica folds the sample, so it limits how far they scale


@dataclass(slots=True)
class Result:
    """What became of one message. Its outcome is `scored` until its entry, if it has one, is folded."""

    id: str | None = None
    model: str | None = None
    outcome: Outcome = SCORED
    prediction: dict[str, Any] | None = None
    entry: Entry | None = None
    content: Content | None = None
    judgement: Judgement | None = None

    def to_json(self) -> dict[str, Any]:
        if refusal := self.outcome.refusal:
            return {"id": self.id, "outcome": "refused", "cause": refusal.cause, "error": str(refusal)}
        return (self.prediction or {"id": self.id, "model": self.model}) | {"outcome": self.outcome.name}


@dataclass(slots=True)
class Draft:
    """What a batch has planned so far. A batch that may yet be aborted must leave no trace in the store."""

    recent: dict[str, list[Recent]] = field(default_factory=dict)
    new_labels: dict[str, list[str]] = field(default_factory=dict)


class Engine(DurableFold):
    """Only `append` changes a model. Everything here scores, and says what should be appended."""

    def __init__(self, store: Store, default_model: str | None = None) -> None:
        super().__init__(store)
        self.default_model = default_model
        self._chance = random.Random(self.fold.position)

    def configuration(self, models: dict[str, dict[str, Any]], ledger_entries: int | None) -> Entry | None:
        """The entry that puts these explicit settings in force, unless they are."""
        wanted = {name: (with_defaults(name, keys).model_dump(), keys) for name, keys in models.items()}
        detail = {"models": wanted, "ledger_entries": ledger_entries}
        try:
            changes = self.fold.changes(detail)
        except Refusal as refusal:
            raise Failure(str(refusal)) from None
        if changes or ledger_entries not in (None, self.fold.ledger_entries):
            return Entry("configure", time.time(), detail=detail)
        return None

    def process(self, message: Incoming | Refusal) -> Result:
        """Score, then journal and fold at once."""
        result = self.plan([message])[0]
        if result.entry:
            result.outcome = self.append(result.entry, result.judgement)
        return result

    def plan(
        self, messages: Sequence[Incoming | Refusal], learn: bool = True, draft: Draft | None = None
    ) -> list[Result]:
        """Score messages with the models as they are. With `learn`, also make their entries.

        A caller that brings a draft has to `keep` it.
        """
        results: list[Result] = []
        scorable: dict[str, list[Result]] = {}
        planned = draft or Draft()
        for message in messages:
            try:
                result = self._read(message, learn, planned)
            except Refusal as refusal:
                id = message.id[:200] if isinstance(message, Incoming) and message.id else None
                result = Result(id, None, Outcome("refused", refusal))
            results.append(result)
            if result.content and result.model:
                scorable.setdefault(result.model, []).append(result)
        for name, group in scorable.items():
            self._predict(self.fold.models[name], group)
        if not draft:
            self.keep(planned)
        return results

    def keep(self, draft: Draft) -> None:
        for id, contents in draft.recent.items():
            for recent in contents:
                self.store.remember(id, recent)

    def reread(self, messages: Sequence[Incoming | Refusal], draft: Draft) -> None:
        """Only note the content, for late labels: another replica has dealt with these."""
        for message in messages:
            with suppress(Refusal):
                self._read(message, True, draft)

    def explain(self, message: Incoming | Refusal) -> dict[str, Any]:
        result = self.plan([message], learn=False)[0]
        if not result.content:
            return result.to_json()
        model = self.fold.model(result.model)
        names = model.bayes.events.names(result.content.source)
        explanation = model.bayes.explain(result.content.features, names, model.settings.positive)
        return result.to_json() | {"explanation": explanation._asdict()}

    def clusters(self) -> dict[str, Any]:
        def describe(name: str, model: Model) -> list[dict[str, Any]]:
            def label_of(member: Any) -> str | None:
                lesson = self.fold.ledger.get(name, member.id, member.content)
                return lesson.label if lesson else None

            return model.clusters.describe(model.bayes.events.names, label_of) if model.clusters else []

        return {"models": {name: {"clusters": describe(name, model)} for name, model in self.fold.models.items()}}

    def _read(self, message: Incoming | Refusal, learn: bool, draft: Draft) -> Result:
        if isinstance(message, Refusal):
            raise message
        message.check()
        name = message.model or self.default_model
        if message.kind is None:
            if not learn:
                raise Refusal("invalid", "there is no content to score")
            return self._feedback(message, name, draft)
        name = name or DEFAULT_MODELS[message.kind]
        model = self.fold.model(name)
        content = read_content(model, message.kind, message.content)
        id = message.id or (content.hash if message.kind == "email" else message.place or os.urandom(12).hex())
        result = Result(id, name, content=content)
        if not learn:
            return result
        if message.forget:
            result.entry = Entry("forget", time.time(), name, id, content.hash, None, message.by)
            return result
        label = message.label
        if label is not None:
            pending = draft.new_labels.setdefault(name, [])
            label = model.accept(label, pending)
            if label not in model.classes and label not in pending:
                pending.append(label)
        draft.recent.setdefault(id, []).append((name, content.hash, None if label else content.features.to_bytes()))
        sample = self._sample_weight(model)
        if label or sample:
            excerpt = content.excerpt() if sample and model.clusters else None
            result.entry = Entry(
                "message", time.time(), name, id, content.hash, label, message.by, sample, excerpt, content.features
            )
        return result

    def _feedback(self, message: Incoming, name: str | None, draft: Draft) -> Result:
        """A label or a forgetting by id alone."""
        id = str(message.id)
        if name:
            self.fold.model(name)
        drafted = (recent for recent in reversed(draft.recent.get(id, ())) if name in (None, recent[0]))
        learned = ((lesson.model, lesson.content, None) for lesson in self.fold.ledger.with_id(id, name))
        if not (latest := next(drafted, None) or self.store.recall(id, name) or next(learned, None)):
            raise unknown_id()
        model, content, features = latest
        if message.forget:
            return Result(id, model, entry=Entry("forget", time.time(), name, id, by=message.by))
        label = self.fold.model(model).accept(str(message.label))
        x = Features.from_bytes(features) if features else None
        return Result(id, model, entry=Entry("message", time.time(), model, id, content, label, message.by, features=x))

    def _sample_weight(self, model: Model) -> float:
        """How many messages this one stands for in the sample, or 0. A filter's calibration needs one too."""
        if not model.clusters and not isinstance(model, FilterModel):
            return 0.0
        rate = model.settings.sample_rate or (KAFKA_SAMPLE_RATE if self.is_replica else 1.0)
        if rate == 1 or (model.clusters and model.clusters.mixture.seen < SAMPLE and not model.settings.sample_rate):
            return 1.0
        return 1 / rate if self._chance.random() < rate else 0.0

    def _predict(self, model: Model, results: list[Result]) -> None:
        xs = [result.content.features for result in results if result.content]
        clusters: Any = [(None, None, None)] * len(xs)
        if model.clusters and model.clusters.mixture.ids:
            clusters = model.clusters.mixture.locate(model.topic(Features.stack(xs)))
        for result, judgement, (cluster, probability, novelty) in zip(results, model.judge(xs), clusters, strict=True):
            result.judgement = judgement
            result.prediction = prediction = {
                "id": result.id,
                "model": result.model,
                "label": judgement.label,
                "probabilities": judgement.probabilities,
                "score": judgement.score,
                "verdict": judgement.verdict,
                "cluster": cluster,
                "cluster_probability": probability,
                "novelty": novelty,
                "position": self.fold.position,
            }
            if not judgement.verdict:
                del prediction["verdict"]
