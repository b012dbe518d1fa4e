"""The planner turns a batch's messages into journal entries. Nothing here changes a model."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from streamnb.arrays.types import Floats, Ints, Keys, Vectors
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import shadows_of
from streamnb.engine.mail.rules import MailRules
from streamnb.engine.pipeline.attribute_checks import check_attributes
from streamnb.engine.pipeline.batch import Batch, BatchPart, Origin
from streamnb.engine.pipeline.entry_maker import EntryMaker, as_keys, teacher_names, teachers_and_places, user_reports
from streamnb.engine.pipeline.extraction import extract, extract_for_shadow, read_content, text_checksum, with_vector
from streamnb.engine.pipeline.late_labels import LateLabelPlanner
from streamnb.engine.pipeline.partial_updates import completed
from streamnb.engine.pipeline.sent_mail import sent_entry
from streamnb.engine.pipeline.vectors import VectorFinder, keep_vectors_out_of_the_journal
from streamnb.engine.storage.state import State
from streamnb.errors import Refusal, Skipped
from streamnb.journal.entries import FORGET, NO_LABEL, FeaturesByExtractor, Hashes, Messages
from streamnb.journal.hashes import ANY_TEXT, hash_alias, hash_lesson, hash_name, hash_sender, hash_user
from streamnb.messages.contents import Content, excerpt
from streamnb.messages.message import DEFAULT_MODELS, Message
from streamnb.messages.outcomes import ERASED_WARNING
from streamnb.messages.record import Record
from streamnb.reading.mail.parsed import ParsedMail

SAMPLE_RATE = 0.1  # by default, after a model's first messages
ALL_SAMPLED, ALL_SAMPLED_ON_KAFKA = 10_000, 3000  # every replica folds the sample, so it limits how far they scale


class _ReadMessages(NamedTuple):
    """These are the messages of one part, with their indices in the batch and what was read of each."""

    indices: list[int]
    messages: list[Message]
    contents: list[Content]
    checksums: list[str]
    own_vectors: list[Vectors | None]


class Planner:
    """A planner fills one `batch` with parts. Without an `origin` the batch is only scored, and labels are ignored.

    It plans the messages that have content itself, and passes those without to a LateLabelPlanner. `label_wait` is None
    unless the journal is shared.
    """

    def __init__(
        self, state: State, default_model: str | None, origin: Origin | None, label_wait: float | None, encodes: bool
    ) -> None:
        self.batch = Batch()
        self._state, self._default_model, self._origin = state, default_model, origin
        self._entries = EntryMaker(self.batch, origin, is_shared=label_wait is not None)
        self._late_labels = LateLabelPlanner(
            state, self.batch, self._entries, default_model, origin or Origin(), label_wait
        )
        self._vectors = VectorFinder(encodes)
        self._offered = Counter[str]()  # by model: how many of this batch were offered to the sample

    async def add(self, messages: Sequence[Message | Refusal]) -> None:
        """Plan the batch's next messages. A partial update is completed once those before it are planned."""
        run: list[Message | Refusal] = []
        for message in messages:
            if isinstance(message, Message) and message.is_partial:
                await self._add_run(run)
                run, message = [], completed(self._state, self.batch, message, self._default_model)
            run.append(message)
        await self._add_run(run)

    async def add_name_vectors(self) -> None:
        """Once all messages are planned, have their new labels encoded for the models that have an encoder."""
        fold = self._state.fold
        for part in self.batch.parts:
            if isinstance(part.entry, Messages) and part.entry.spellings:
                models = [fold.model(part.entry.model), *shadows_of(fold.models, part.entry.model)]
                if vectors := await self._vectors.names(models, part.entry.spellings):
                    part.entry = replace(part.entry, name_vectors=vectors)

    async def _add_run(self, messages: Sequence[Message | Refusal]) -> None:
        """Consecutive messages for the same models make one part."""
        first, self.batch.size = self.batch.size, self.batch.size + len(messages)
        valid = {index: each for index, each in enumerate(messages, first) if isinstance(each, Message)}
        self.batch.refusals |= {
            at: (None, each) for at, each in enumerate(messages, first) if isinstance(each, Refusal)
        }
        while valid:
            valid = await self._add_groups(valid)

    async def _add_groups(self, messages: dict[int, Message]) -> dict[int, Message]:
        """Plan these messages. If the models change while some are encoded, return those and the rest."""
        routes, routed_by = self._routes(messages), self._state.fold.models
        for (models, is_sent), indices in groupby(routes, lambda index: (routes[index], messages[index].sent)):
            group = {index: messages[index] for index in indices}
            if is_sent:
                self._add_sent(models[0], group)
            elif not models:
                self._late_labels.add(group)
            elif (read := self._read(models[0], group)).indices:
                vectors = await self._vectors.vectors(models, read.contents, read.own_vectors)
                if self._state.fold.models is not routed_by:
                    return {
                        at: messages[at] for at in routes if at >= read.indices[0] and at not in self.batch.refusals
                    }
                self._add_part(models, read, vectors)
        return {}

    def _routes(self, messages: dict[int, Message]) -> dict[int, list[NamedModel]]:
        """Return the models for each message, by its index, and refuse the invalid ones. A late label has none yet."""
        models_for, routes = cache(self._models_for), {}
        for index, message in messages.items():
            try:
                message.check()
                if not (message.kind or self._origin):
                    raise message.explained(Refusal("invalid", "there is no content to score"))
                if message.sent and not self._origin:
                    raise Skipped("sent mail isn't scored")
                routes[index] = models_for(message.model, message.kind) if message.kind else []
            except Refusal as refusal:
                self._refuse(index, message, refusal)
        return routes

    def _refuse(self, index: int, message: Message, refusal: Refusal) -> None:
        self.batch.refusals[index] = message.id and message.id[:200], refusal

    def _models_for(self, name: str | None, kind: str) -> list[NamedModel]:
        """Return the model for this kind of content, and then those of its shadows that can read it."""
        model = self._state.fold.model(name or self._default_model or DEFAULT_MODELS[kind])
        shadows = shadows_of(self._state.fold.models, model.name) if self._origin else []
        return [model, *(shadow for shadow in shadows if kind in shadow.extractor.reads)]

    def _add_sent(self, model: NamedModel, group: dict[int, Message]) -> None:
        for index, message in group.items():
            try:
                id, entry = sent_entry(self._state.fold, model, message)
            except Refusal as refusal:
                self._refuse(index, message, refusal)
            else:
                self.batch.parts.append(BatchPart(model, entry, [index], [id]))

    def _read(self, model: NamedModel, group: dict[int, Message]) -> _ReadMessages:
        """Read these messages' contents and vectors, and refuse those that the model can't read."""
        read = _ReadMessages([], [], [], [], [])
        for index, message in group.items():
            try:
                content, checksum = read_content(model, message)
                vector = None if message.vector is None else self._vectors.own_vector(model, message)
            except Refusal as refusal:
                self._refuse(index, message, refusal)
            else:
                read.indices.append(index)
                read.messages.append(message)
                read.contents.append(content)
                read.checksums.append(checksum)
                read.own_vectors.append(vector)
        return read

    def _add_part(self, models: list[NamedModel], read: _ReadMessages, vectors: FeaturesByExtractor) -> None:
        indices, messages, contents, checksums, _ = read
        model, keeps_text = models[0], self._state.history.settings.text
        rules = MailRules(self._state.fold, model)
        ids = [
            message.id or (checksum if message.kind == "email" else message.place or os.urandom(12).hex())
            for message, checksum in zip(messages, checksums, strict=True)
        ]
        features, unreadable = _features(models, contents)
        self.batch.refusals |= {indices[row]: (ids[row], refusal) for row, refusal in unreadable.items()}
        doubts = check_attributes(
            model, contents, features[model.settings.extractor], self._state.history.new_attributes
        )
        self.batch.warnings |= {indices[row]: doubt for row, doubt in doubts.items()}
        spellings, labels = self._entries.check_labels(model, indices, ids, messages)
        hashes, cosenders = _hashes(ids, read), _cosenders(contents)
        erased = self._erased_rows(messages, hashes, cosenders)

        sample_weights, excerpts = self._sample_weights(model, hashes.key), []
        sample_weights[labels == FORGET] = 0.0
        for row in erased:
            if labels[row] >= 0:
                self.batch.warnings[indices[row]] = ERASED_WARNING
            labels[row], sample_weights[row] = NO_LABEL, 0.0
        if self.batch.refusals:
            sample_weights[[index in self.batch.refusals for index in indices]] = 0.0
        if not keeps_text:
            keep_vectors_out_of_the_journal(model, vectors, labels, sample_weights)
        if model.state.clusterer and keeps_text and sample_weights.any():
            sampled = zip(contents, sample_weights.tolist(), strict=True)
            excerpts = [excerpt(content) if weight else None for content, weight in sampled]

        has_reports = rules.is_personal and any(message.user and message.teaches for message in messages)
        reports = (rules.report_of(content, keeps_text) for content in contents)
        entry = self._entries.entry(
            model,
            hashes=hashes,
            features=features | vectors,
            spellings=spellings,
            labels=labels,
            sample_weights=sample_weights,
            arrivals=_arrivals(messages),
            excerpts=excerpts,
            cosenders=cosenders,
            reports=user_reports(self._state.history, messages, reports, hashes.id) if has_reports else (),
            teachers=teacher_names(messages, keeps_text),
            unauthenticated=rules.unauthenticated(contents) if self._origin and not erased else (),
        )
        self.batch.parts.append(BatchPart(model, entry, indices, ids, messages, contents, rules, erased=erased))

    def _erased_rows(self, messages: list[Message], hashes: Hashes, cosenders: list[list[int]]) -> frozenset[int]:
        """Find the messages that were erased, and are being read again from a file or a topic."""
        if not (self._origin and (erasures := self._state.fold.erasures)):
            return frozenset()
        columns = (column.tolist() for column in (hashes.key, hashes.id, hashes.alias, hashes.sender, hashes.user))
        now = time.time()
        return frozenset(
            row
            for row, (message, key, *own) in enumerate(zip(messages, *columns, strict=True))
            if message.written and erasures.cover(own + cosenders[row] if cosenders else own, key, message.written, now)
        )

    def _sample_weights(self, model: NamedModel, keys: Keys) -> Floats:
        """Return how many messages each stands for in the sample, or 0. Its key decides, and neither time nor load."""
        settings = model.settings
        if not (self._origin and self._origin.is_sampled and (model.state.clusterer or settings.needs_sample)):
            return np.zeros(len(keys))
        rates = np.full(len(keys), settings.sample_rate or SAMPLE_RATE)
        if not settings.sample_rate:
            first = ALL_SAMPLED_ON_KAFKA if self._state.is_replica else ALL_SAMPLED
            rates[: max(first - model.state.sampled - self._offered[model.name], 0)] = 1.0
            self._offered[model.name] += len(keys)
        return np.where((keys >> np.uint64(11)) < rates * 2**53, 1 / rates, 0.0)


def _features(models: list[NamedModel], contents: list[Content]) -> tuple[FeaturesByExtractor, dict[int, Refusal]]:
    """Extract the features for a model and its shadows, and say which rows the model can't take."""
    model, *shadows = models
    x, unreadable = extract(model.extractor, contents)
    features = {model.settings.extractor: x}
    for shadow in shadows:
        if shadow.settings.extractor not in features:
            features |= extract_for_shadow(shadow, contents)
    return features, unreadable


def _hashes(ids: list[str], read: _ReadMessages) -> Hashes:
    _, messages, contents, checksums, vectors = read
    aliases, senders = np.zeros((2, len(ids)), np.uint64)
    if ParsedMail in map(type, contents):
        aliases = as_keys(hash_alias(each.message_id) if isinstance(each, ParsedMail) else 0 for each in contents)
        senders = as_keys(hash_sender(each.sender) if isinstance(each, ParsedMail) else 0 for each in contents)
    has_vectors = np.ndarray in map(type, vectors)
    keys = texts = as_keys(map(hash_lesson, ids, map(with_vector, checksums, vectors) if has_vectors else checksums))
    if has_vectors or Record in map(type, contents):
        texts = as_keys(map(hash_lesson, ids, map(text_checksum, contents, checksums, vectors)))
    if any(are_updates := [message.is_update for message in messages]):
        texts = np.where(are_updates, np.uint64(ANY_TEXT), texts)
    users = [message.user for message in messages]
    hashed_users = as_keys(map(hash_user, users)) if any(users) else np.zeros(len(ids), np.uint64)
    names = as_keys(map(hash_name, ids))
    return Hashes(keys, names, aliases, senders, *teachers_and_places(messages), hashed_users, texts)


def _cosenders(contents: list[Content]) -> list[list[int]]:
    if ParsedMail not in map(type, contents):
        return []
    found = [list(map(hash_sender, each.cosenders)) if isinstance(each, ParsedMail) else [] for each in contents]
    return found if any(found) else []


def _arrivals(messages: list[Message]) -> Ints | None:
    if not messages[0].arrival:
        return None
    values = chain.from_iterable(message.arrival or () for message in messages)
    return np.fromiter(values, np.int64, 3 * len(messages)).reshape(-1, 3)
