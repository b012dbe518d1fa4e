"""The operator turns each request into a journal entry, and the entry's outcome into an answer."""

import asyncio
import time

from streamnb.engine.actions import requests
from streamnb.engine.actions.answers import journalled, with_warning
from streamnb.engine.actions.cluster_labeller import ClusterLabeller
from streamnb.engine.actions.model_changer import ModelChanger
from streamnb.engine.fold.long_entries.undo import count_undone
from streamnb.engine.history import search
from streamnb.engine.pipeline.pipeline import Pipeline
from streamnb.engine.storage.state import State
from streamnb.engine.storage.writer import JournalWriter
from streamnb.errors import Refusal
from streamnb.journal import entries
from streamnb.journal.hashes import hash_alias, hash_name, hash_sender, hash_user
from streamnb.messages.message import DEFAULT_MODELS, as_user
from streamnb.messages.outcomes import Answer, Outcome
from streamnb.reading.mail.parsed import address_in

NOBODY = 1  # in place of an empty name or an action of zeros, since 0 would undo everyone's
ERASED_ELSEWHERE = "this replica had none of it. The others erase what their histories have, which isn't counted here"


class Operator:
    """An operator carries out requests. It changes nothing itself: it journals an entry, which the fold applies."""

    def __init__(self, state: State, writer: JournalWriter, pipeline: Pipeline) -> None:
        self._state, self._writer, self._pipeline = state, writer, pipeline
        self._clusters, self._models = ClusterLabeller(state, writer, pipeline), ModelChanger(state, pipeline)

    async def act(self, request: requests.ActionRequest) -> Answer:
        """Carry out the request, or raise a Refusal."""
        match request:
            case requests.UndoRequest():
                return await self._undo(request)
            case requests.EraseRequest():
                return await self._erase(request)
            case requests.LabelClusterRequest():
                return await self._clusters.label(request)
            case requests.PromoteRequest():
                return await self._models.promote(request)
            case requests.RenameRequest():
                return await self._models.rename(request)
            case requests.MergeRequest():
                return await self._models.merge(request)
            case requests.RetireRequest():
                return await self._models.retire(request)
            case requests.WithdrawOpinionRequest():
                return await self._withdraw_opinion(request)
            case requests.EndOfInputRequest():
                return await self._end_input()
            case requests.ColumnTypesRequest():
                return self._column_types(request)
        raise TypeError(request)

    async def bound_journal(self, most_bytes: int) -> None:
        """Let the oldest lessons go, if their features on this disk are over the size."""

        def oldest_within() -> int:
            self._state.snapshotter.finish_trimming()  # half trimmed, the features may seem too large
            return self._state.store.oldest_within(most_bytes)

        await self._writer.finish_trimming()
        before = await self._writer.in_background(oldest_within)
        if self._state.fold.has_lessons_before(before):
            await self._pipeline.journal.act(entries.Expire(time=time.time(), before=before))

    async def _undo(self, request: requests.UndoRequest) -> Answer:
        """Undo the teacher's name in lower case too, since users teach under that."""
        if request.model:
            self._state.fold.model(request.model)
        spellings = dict.fromkeys((request.by, request.by and request.by.lower()))
        outcomes = [await self._undo_by(by, request) for by in spellings]
        lessons, unchanged = sum(each.lessons for each in outcomes), sum(each.unchanged for each in outcomes)
        return {"lessons": lessons} | ({"unchanged": unchanged} if unchanged else {})

    async def _undo_by(self, by: str | None, request: requests.UndoRequest) -> Outcome:
        entry = entries.Undo(
            time=time.time(),
            model=request.model or None,
            teacher=0 if by is None else hash_name(by) or NOBODY,
            since=request.since.timestamp() if request.since else 0.0,
            action=0 if request.action is None else int(request.action, 16) or NOBODY,
        )
        if request.dry_run:
            return await self._writer.in_background(lambda: count_undone(self._state.fold, entry))
        return await journalled(self._pipeline, entry)

    async def _erase(self, request: requests.EraseRequest) -> Answer:
        ids = self._state.stored_ids(request.id) if request.id else [None]
        answers = [await self._erase_one(request.model_copy(update={"id": id})) for id in ids]
        return answers[0] | {count: sum(answer[count] for answer in answers) for count in ("lessons", "messages")}

    async def _erase_one(self, request: requests.EraseRequest) -> Answer:
        id, alias, user = hash_name(request.id), hash_alias(request.id), hash_user(request.user)
        sender = hash_sender(address_in(request.address or ""))
        if not (id or sender or user):
            raise Refusal("invalid", "address: give one such as ann@example.com")
        with self._state.store.errors():
            count, keys, names = await asyncio.to_thread(
                search.recorded, self._state.history.folder, id, alias, sender, user
            )
        hashes = {"id": id, "alias": alias, "sender": sender, "user": user}
        entry = entries.Erase(time=time.time(), **hashes, recorded=count, keys=keys, names=names)
        outcome = await journalled(self._pipeline, entry)
        if self._state.snapshotter.must_scrub:
            text = "the lessons are taken back, but the files couldn't be scrubbed yet: erase again"
            raise Refusal("unavailable", text)
        is_unknown = self._state.is_replica and not (outcome.lessons or outcome.messages)
        warning = outcome.warning or (ERASED_ELSEWHERE if is_unknown else None)
        return with_warning({"lessons": outcome.lessons, "messages": outcome.messages}, warning)

    async def _withdraw_opinion(self, request: requests.WithdrawOpinionRequest) -> Answer:
        user, action = str(as_user(request.user)), requests.new_action_id()
        entry = entries.WithdrawOpinion(
            time=time.time(),
            model=request.model,
            user=user,
            source=int(request.source, 16),
            teacher=hash_name(request.by or user),
            teacher_name=request.by if self._state.history.settings.text else None,
            action=int(action, 16),
        )
        await journalled(self._pipeline, entry)
        return {"user": user, "action": action}

    def _column_types(self, request: requests.ColumnTypesRequest) -> Answer:
        """For a table that it has no note of, ask the model, provided that it knows most of the columns."""
        tables = self._state.history.table_types
        if request.types is not None:
            tables.put(request.model, request.columns, request.types)
        if noted := tables.get(request.model, request.columns):
            return {"types": noted}
        types = self._state.fold.model(request.model or DEFAULT_MODELS["features"]).state.classifier.attribute_types
        known = {name: [kind] for name in request.columns if types and (kind := types.type_of(name))}
        return {"types": known if 2 * len(known) > len(request.columns) else {}}

    async def _end_input(self) -> Answer:
        clusterers = filter(None, (model.state.clusterer for model in self._state.fold.models.values()))
        if any(clusterer.mixture.is_stale for clusterer in clusterers):
            await journalled(self._pipeline, entries.EndOfInput(time=time.time()))
        return {"lessons": 0}
