"""From a batch of messages to the entries that they give rise to. Nothing here changes a model."""

import logging
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Keys
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import shadows_of
from streamnb.engine.pipeline.batch import Batch, BatchPart, report_of
from streamnb.engine.pipeline.extraction import extract, extract_for_shadow, read_content
from streamnb.engine.pipeline.late_labels import Recalled, for_a_model_that_can, recall, recall_by_key
from streamnb.engine.storage.state import State
from streamnb.errors import Refusal
from streamnb.journal.entries import (
    FORGET,
    NO_LABEL,
    FeaturesByExtractor,
    ForgetId,
    Hashes,
    Messages,
    UserReport,
    WaitingLabel,
)
from streamnb.journal.hashes import hash_alias, hash_lesson, hash_name, hash_sender
from streamnb.journal.waiting import MOST_WAITING
from streamnb.messages.contents import excerpt
from streamnb.messages.labels import twin_warning
from streamnb.messages.message import DEFAULT_MODELS, Message
from streamnb.messages.outcomes import unknown_id
from streamnb.reading.mail.parsed import ParsedMail

log = logging.getLogger(__name__)

SAMPLE_RATE = 0.1  # by default, after a model's first messages
ALL_SAMPLED, ALL_SAMPLED_ON_KAFKA = 10_000, 3000  # every replica folds the sample, so it limits how far they scale


class Origin(NamedTuple):
    """Where a batch comes from."""

    action: int = 0  # the request or command, by which its lessons can be undone together
    is_feed: bool = False
    is_sampled: bool = True  # not if its messages have been here before
    label_wait: float = 0.0  # seconds for which a label may wait for its message


class Planner:
    """For one batch. Without an `origin` it is only scored, and its labels are ignored.

    A journal that `is_shared` can't report a refusal in time, so all that can be refused is refused here.
    """

    def __init__(self, state: State, default_model: str | None, origin: Origin | None, is_shared: bool) -> None:
        self.state, self.default_model, self.origin, self.is_shared = state, default_model, origin, is_shared
        self.results = Batch(0)
        self._coming: defaultdict[str, list[str]] = defaultdict(list)  # new labels, by model
        self._sampled = Counter[str]()  # by model: how many of this batch were offered to the sample
        self._waiting: set[str] = set()  # the ids of this batch's labels that wait

    def add(self, messages: Sequence[Message | Refusal]) -> None:
        first, self.results.size = self.results.size, self.results.size + len(messages)
        for readers, group in groupby(self._read(messages, first), itemgetter(0)):
            _, places, given, contents, hashes = map(list, zip(*group, strict=True))
            if readers:
                self._add_contents(readers, places, given, contents, hashes)
            else:
                self._add_feedback(places, given)

    def _read(self, messages: Sequence[Message | Refusal], first: int) -> Iterator[tuple[Any, ...]]:
        """For each valid message: its readers, place, itself, content and hash. Feedback has no readers yet."""
        readers_of = cache(self._readers)
        for place, message in enumerate(messages, first):
            if isinstance(message, Refusal):
                self.results.refusals[place] = None, message
                continue
            try:
                message.check()
                if message.kind:
                    readers = readers_of(message.model, message.kind)
                    yield readers, place, message, *read_content(readers[0], message)
                elif self.origin:
                    yield None, place, message, None, None
                else:
                    raise message.explained(Refusal("invalid", "there is no content to score"))
            except Refusal as refusal:
                self.results.refusals[place] = message.id and message.id[:200], refusal

    def _readers(self, model: str | None, kind: str) -> list[NamedModel]:
        """The model, and then those of its shadows that can read this kind of content."""
        served = self.state.fold.model(model or self.default_model or DEFAULT_MODELS[kind])
        shadows = shadows_of(self.state.fold.models, served.name) if self.origin else []
        return [served, *(shadow for shadow in shadows if kind in shadow.extractor.reads)]

    def _add_contents(
        self,
        readers: list[NamedModel],
        places: list[int],
        messages: list[Message],
        contents: list[Any],
        hashes: list[str],
    ) -> None:
        served, *shadows = readers
        ids = [
            message.id or (hash if message.kind == "email" else message.place or os.urandom(12).hex())
            for message, hash in zip(messages, hashes, strict=True)
        ]
        x, refusals = extract(served.extractor, contents)
        for doubt in served.model.attribute_types.warnings(contents, x) if served.model.attribute_types else ():
            log.warning("%s", doubt)
        keys, aliases, senders = _keys(map(hash_lesson, ids, hashes)), *np.zeros((2, len(ids)), np.uint64)
        if ParsedMail in map(type, contents):
            aliases = _keys(hash_alias(each.message_id) if isinstance(each, ParsedMail) else 0 for each in contents)
            senders = _keys(hash_sender(each.sender) if isinstance(each, ParsedMail) else 0 for each in contents)
        names = Hashes(keys, _keys(map(hash_name, ids)), aliases, senders, *_teachers_and_places(messages))
        sample_weights, excerpts = self._sample(served, keys), []
        if served.clusterer and self.state.history.settings.text and sample_weights.any():
            sampled = zip(contents, sample_weights.tolist(), strict=True)
            excerpts = [excerpt(content) if weight else None for content, weight in sampled]
        features = {served.settings.extractor: x}
        for shadow in shadows:
            if shadow.settings.extractor not in features:
                features |= extract_for_shadow(shadow, contents)
        entry = self._entry(served, names, features, sample_weights, excerpts)
        users = [message.user for message in messages]
        run = BatchPart(served, places, ids, entry, contents, users if any(users) else [])
        kept = [message.kept for message in messages]
        run.top, run.kept = messages[0].top, kept if any(kept) else []
        if run.users and served.policy.is_personal:
            keeps_text = self.state.history.settings.text
            entry.reports.extend(map(_report, messages, (report_of(each, "", keeps_text) for each in contents)))
        for row, refusal in refusals.items():
            self.results.refuse(run, row, refusal)
        self._label(run, entry, messages)

    def _add_feedback(self, places: list[int], messages: list[Message]) -> None:
        def kind(row: tuple[int, Message, Recalled]) -> Any:
            place, message, found = row
            return place if message.forget else (found.model, list(found.features))

        for _, group in groupby(self._recalled(places, messages), kind):
            own_places, own_messages, found = map(list, zip(*group, strict=True))
            if own_messages[0].forget:
                self._add_forgetting(own_places[0], own_messages[0], found[0])
            else:
                self._add_labels(own_places, own_messages, found)

    def _recalled(self, places: list[int], messages: list[Message]) -> Iterator[tuple[int, Message, Recalled]]:
        for place, message in zip(places, messages, strict=True):
            try:
                if name := message.model or self.default_model:
                    self.state.fold.model(name)
                yield place, message, self._recall(message, name)
            except Refusal as refusal:
                if refusal.cause == "unknown_id" and self._may_wait(message):
                    self._add_wait(place, message)
                else:
                    self.results.refusals[place] = message.id, message.explained(refusal)

    def _recall(self, message: Message, model: str | None) -> Recalled:
        id, fold = str(message.id), self.state.fold
        if message.wait is None and (id in self._waiting or (fold.waiting.labels and fold.waiting.has(id))):
            if message.forget:
                return Recalled(model or next(iter(fold.models)), 0, hash_name(id), 0, 0, {})
            if self._may_wait(message):  # behind the earlier one, or that would replace it
                raise unknown_id()
        found = (
            recall_by_key(self.state, id, model, message.key)
            if message.key
            else recall(self.state, self.results, id, model)
        )
        return found if message.forget else for_a_model_that_can(self.state, found)

    def _may_wait(self, message: Message) -> bool:
        waiting = self.state.fold.waiting
        if not (self.origin and self.origin.label_wait) or message.forget:
            return False
        is_full = len(waiting.labels) + len(waiting.expired) + len(self._waiting) >= MOST_WAITING
        message.hint = f"it can't wait, since {MOST_WAITING:,} labels do already" if is_full else message.hint
        return not is_full

    def _add_wait(self, place: int, message: Message) -> None:
        assert self.origin
        entry = WaitingLabel(
            time=time.time(),
            id=str(message.id),
            label=str(message.label),
            by=message.by,
            user=message.user,
            model=message.model,
            place=str(message.place),
            until=time.time() + self.origin.label_wait,
            hint=message.hint,
        )
        self._waiting.add(entry.id)
        self.results.runs.append(BatchPart(next(iter(self.state.fold.models.values())), [place], [entry.id], entry))

    def _add_forgetting(self, place: int, message: Message, found: Recalled) -> None:
        assert self.origin
        entry = ForgetId(
            time=time.time(),
            model=message.model or self.default_model,
            id=found.id,
            teacher=hash_name(message.by or message.user),
            action=self.origin.action,
            place=hash_name(message.place),
            is_feed=self.origin.is_feed,
        )
        self.results.runs.append(BatchPart(self.state.fold.model(found.model), [place], [str(message.id)], entry))

    def _add_labels(self, places: list[int], messages: list[Message], found: list[Recalled]) -> None:
        served = self.state.fold.model(found[0].model)
        key, id, alias, sender = np.array(
            [(one.key, one.id, one.alias, one.sender) for one in found], np.uint64
        ).T.copy()
        names = Hashes(key, id, alias, sender, *_teachers_and_places(messages))
        features = {name: Features.stack([one.features[name] for one in found]) for name in found[0].features}
        entry = self._entry(served, names, features, np.zeros(len(places)), [])
        if messages[0].wait is not None:
            entry.waits.extend(message.wait for message in messages)
        if served.policy.is_personal:
            entry.reports.extend(map(_report, messages, (one.report for one in found)))
        self._label(BatchPart(served, places, [str(message.id) for message in messages], entry), entry, messages)

    def _entry(
        self,
        served: NamedModel,
        names: Hashes,
        features: FeaturesByExtractor,
        sample_weights: Floats,
        excerpts: list[Any],
    ) -> Messages:
        """Without labels as yet."""
        origin = self.origin or Origin()
        return Messages(
            time=time.time(),
            model=served.name,
            names=names,
            features=features,
            spellings=[],
            labels=np.full(len(sample_weights), NO_LABEL, np.int32),
            sample_weights=sample_weights,
            excerpts=excerpts,
            action=origin.action,
            is_feed=origin.is_feed,
        )

    def _label(self, run: BatchPart, entry: Messages, messages: list[Message]) -> None:
        """Fill in the entry's labels, and add the run to the batch."""
        self.results.runs.append(run)
        if not self.origin:
            return
        refused, numbers, labels = self.results.refusals, dict[str | None, int]({None: NO_LABEL}), []
        for row, (place, message) in enumerate(zip(run.places, messages, strict=True)):
            if message.label not in numbers and not message.forget and place not in refused:
                try:
                    entry.spellings.append(self._accept(run.served, str(message.label), place))
                    numbers[message.label] = len(entry.spellings) - 1
                except Refusal as refusal:
                    self.results.refuse(run, row, refusal)
            labels.append(NO_LABEL if place in refused else FORGET if message.forget else numbers[message.label])
        entry.labels[:] = labels
        entry.sample_weights[entry.labels == FORGET] = 0.0

    def _accept(self, served: NamedModel, label: str, place: int) -> str:
        """In a journal of its own, a correction may yet make room for a class, so there the fold decides on that."""
        model, coming = served.model, self._coming[served.name]
        label = served.model.label_rules.spell(label, coming)
        label = model.label_rules.accept(label, coming if self.is_shared else [label])
        if label not in model.classes and label not in coming:
            if warning := twin_warning(label, [*model.classes, *coming[: served.settings.max_classes]]):
                self.results.warnings[place] = warning
            if len(coming) < served.settings.max_classes:
                coming.append(label)
        return label

    def _sample(self, served: NamedModel, keys: Keys) -> Floats:
        """How many messages each stands for in the sample, or 0. Its key decides, so neither time nor load does."""
        if not (self.origin and self.origin.is_sampled and (served.clusterer or served.settings.needs_sample)):
            return np.zeros(len(keys))
        rates = np.full(len(keys), served.settings.sample_rate or SAMPLE_RATE)
        if not served.settings.sample_rate:
            first = ALL_SAMPLED_ON_KAFKA if self.state.is_replica else ALL_SAMPLED
            rates[: max(first - served.sampled - self._sampled[served.name], 0)] = 1.0
            self._sampled[served.name] += len(keys)
        return np.where((keys >> np.uint64(11)) < rates * 2**53, 1 / rates, 0.0)


def _report(message: Message, report: UserReport | None) -> UserReport | None:
    return report._replace(user=message.user) if report and message.user and (message.label or message.forget) else None


def _keys(hashes: Iterable[int]) -> Keys:
    return np.array(list(hashes), np.uint64)


def _teachers_and_places(messages: list[Message]) -> tuple[Keys, Keys]:
    teachers = [message.by or message.user for message in messages]
    hashed = {teacher: hash_name(teacher) for teacher in set(teachers)}
    return _keys(map(hashed.__getitem__, teachers)), _keys([hash_name(message.place) for message in messages])
