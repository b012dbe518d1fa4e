"""The way of a message: content, features, prediction, and the journal entry that it gives rise to."""

import os
import random
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from streamnb.engine.content import DEFAULT_MODELS, Content, read_content
from streamnb.engine.entry import Entry, Outcome
from streamnb.engine.fold import unknown_id
from streamnb.engine.labels import twin_warning
from streamnb.engine.message import Message
from streamnb.engine.model import FilterModel, Model
from streamnb.engine.result import Result
from streamnb.engine.settings import with_defaults
from streamnb.engine.state import DurableFold
from streamnb.engine.store import Recent, Store
from streamnb.errors import Failure, Refusal
from streamnb.features.sparse import Features
from streamnb.models.clusters.mixture import SAMPLE

KAFKA_SAMPLE_RATE = 0.1  # every replica folds the sample, so it limits how far they scale


@dataclass(slots=True)
class Draft:
    """What a batch has planned so far. A batch may yet be aborted, so it leaves no trace in the store until `keep`."""

    recent: dict[str, list[Recent]] = field(default_factory=dict)
    new_labels: dict[str, list[str]] = field(default_factory=dict)
    warning: str | None = None  # for the message in hand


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

    def process(self, messages: Sequence[Message | Refusal]) -> list[Result]:
        """Score each message, then journal and fold it at once, so that the next one meets the changed model.

        What no lesson affects is done for all of them together, which is much faster.
        """
        results = list(map(self._read, messages))
        self._locate(results)
        for number, (message, result) in enumerate(zip(messages, results, strict=True)):
            draft = Draft()
            self._enter(message, result, draft)
            self.keep(draft)
            self._judge([result])
            if result.entry:
                clusters = result.model and self.fold.models[result.model].clusters
                before = clusters and clusters.mixture.changes
                result.outcome = self.append(result.entry, result.judgement)
                if clusters and clusters.mixture.changes != before:
                    self._locate(results[number + 1 :])
        return results

    def plan(self, messages: Sequence[Message | Refusal], draft: Draft | None = None) -> list[Result]:
        """Score messages with the models as they are. With a draft, also make their entries."""
        results = list(map(self._read, messages))
        for message, result in zip(messages, results, strict=True):
            if draft:
                self._enter(message, result, draft)
            elif not result.content and not result.outcome.refusal:
                result.outcome = Outcome.refused("invalid", "there is no content to score")
        self._locate(results)
        self._judge(results)
        return results

    def keep(self, draft: Draft) -> None:
        for id, contents in draft.recent.items():
            for recent in contents:
                self.store.remember(id, recent)

    def reread(self, messages: Sequence[Message | Refusal], draft: Draft) -> None:
        """Only note the content, for late labels: another replica has dealt with these."""
        for message in messages:
            self._enter(message, self._read(message), draft)

    def explain(self, message: Message | Refusal) -> dict[str, Any]:
        result = self.plan([message])[0]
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

    def _read(self, message: Message | Refusal) -> Result:
        """Check the message, and make features of its content."""
        if isinstance(message, Refusal):
            return Result(outcome=Outcome("refused", message))
        try:
            message.check()
            name = message.model or self.default_model
            if message.kind is None:
                return Result(message.id, name)
            name = name or DEFAULT_MODELS[message.kind]
            content = read_content(self.fold.model(name), message.kind, message.content)
        except Refusal as refusal:
            return Result(message.id and message.id[:200], outcome=Outcome("refused", refusal))
        id = message.id or (content.hash if message.kind == "email" else message.place or os.urandom(12).hex())
        return Result(id, name, content=content)

    def _enter(self, message: Message | Refusal, result: Result, draft: Draft) -> None:
        """Give the result its journal entry, if it needs one."""
        if isinstance(message, Refusal) or result.outcome.refusal:
            return
        try:
            if result.content:
                result.entry = self._entry(message, str(result.model), str(result.id), result.content, draft)
            else:
                result.model, result.entry = self._feedback(message, result.model, draft)
            result.warning, draft.warning = draft.warning, None
        except Refusal as refusal:
            result.model, result.content, result.outcome = None, None, Outcome("refused", refusal)

    def _entry(self, message: Message, name: str, id: str, content: Content, draft: Draft) -> Entry | None:
        if message.forget:
            return Entry("forget", time.time(), name, id, content.hash, None, message.by)
        model, label = self.fold.models[name], message.label and self._accept(name, message.label, draft)
        kept = None if label else b"%b %b" % (model.settings.kind.encode(), content.features.to_bytes())
        draft.recent.setdefault(id, []).append((name, content.hash, kept))
        sample = self._sample_weight(model)
        if not label and not sample:
            return None
        excerpt = content.excerpt() if sample and model.clusters else None
        return Entry(
            "message", time.time(), name, id, content.hash, label, message.by, sample, excerpt, content.features
        )

    def _feedback(self, message: Message, name: str | None, draft: Draft) -> tuple[str, Entry]:
        """A label or a forgetting by id alone, and the model that it turns out to be for."""
        id = str(message.id)
        if name:
            self.fold.model(name)
        drafted = (recent for recent in reversed(draft.recent.get(id, ())) if name in (None, recent[0]))
        learned = ((lesson.model, lesson.content, None) for lesson in self.fold.ledger.with_id(id, name))
        if not (latest := next(drafted, None) or self.store.recall(id, name) or next(learned, None)):
            raise unknown_id()
        model, content, kept = latest
        if message.forget:
            return model, Entry("forget", time.time(), name, id, by=message.by)
        kind, _, features = (kept or b"").partition(b" ")  # a model's kind may change until it is taught
        x = Features.from_bytes(features) if kind.decode() == self.fold.model(model).settings.kind else None
        if not (x or id in draft.recent or self.fold.ledger.get(model, id, content)):
            raise unknown_id()  # the fold would too, but by then a Kafka batch can't get its dead letter
        label = self._accept(model, str(message.label), draft)
        return model, Entry("message", time.time(), model, id, content, label, message.by, features=x)

    def _accept(self, name: str, label: str, draft: Draft) -> str:
        model, pending = self.fold.models[name], draft.new_labels.setdefault(name, [])
        label = model.accept(model.spell(label, pending), pending)
        if label not in model.classes and label not in pending:
            draft.warning = twin_warning(label, [*model.classes, *pending])
            pending.append(label)
        return label

    def _sample_weight(self, model: Model) -> float:
        """How many messages this one stands for in the sample, or 0. A filter's calibration needs one too."""
        if not model.clusters and not isinstance(model, FilterModel):
            return 0.0
        rate = model.settings.sample_rate or (KAFKA_SAMPLE_RATE if self.is_replica else 1.0)
        if rate == 1 or (model.clusters and model.clusters.mixture.seen < SAMPLE and not model.settings.sample_rate):
            return 1.0
        return 1 / rate if self._chance.random() < rate else 0.0

    def _judge(self, results: list[Result]) -> None:
        for model, group, xs in self._by_model(results):
            for result, judgement in zip(group, model.judge(xs), strict=True):
                result.judgement, result.position = judgement, self.fold.position

    def _locate(self, results: list[Result]) -> None:
        for model, group, xs in self._by_model(results):
            if model.clusters and model.clusters.mixture.ids:
                located = model.clusters.mixture.locate(model.topic(Features.stack(xs)))
                for result, cluster in zip(group, located, strict=True):
                    result.cluster = cluster

    def _by_model(self, results: list[Result]) -> Iterable[tuple[Model, list[Result], list[Features]]]:
        groups: dict[str, tuple[Model, list[Result], list[Features]]] = {}
        for result in results:
            if result.content and result.model:
                if result.model not in groups:
                    groups[result.model] = self.fold.models[result.model], [], []
                groups[result.model][1].append(result)
                groups[result.model][2].append(result.content.features)
        return groups.values()
