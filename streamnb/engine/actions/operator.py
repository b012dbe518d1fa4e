"""The operator turns each request into a journal entry, and the entry's outcome into an answer."""

import asyncio
import time

from streamnb.engine.actions import requests
from streamnb.engine.fold.long_entries.cluster_labels import plan_labelling, teacher_of
from streamnb.engine.fold.long_entries.undo import count_undone
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import check_promotion, promotion_warning
from streamnb.engine.history import search
from streamnb.engine.pipeline.pipeline import Pipeline
from streamnb.engine.storage.state import State
from streamnb.engine.storage.writer import JournalWriter
from streamnb.errors import Refusal
from streamnb.journal import entries
from streamnb.journal.hashes import hash_alias, hash_name, hash_sender, hash_user
from streamnb.messages.labels import canonical
from streamnb.messages.message import DEFAULT_MODELS
from streamnb.messages.outcomes import Answer, Outcome
from streamnb.reading.mail.parsed import address_in

NOBODY = 1  # in place of an empty name or an action of zeros, since 0 would undo everyone's
ERASED_ELSEWHERE = "this replica had none of it. The others erase what their histories have, which isn't counted here"


class Operator:
    """An operator carries out requests. It changes nothing itself: it journals an entry, which the fold applies."""

    def __init__(self, state: State, writer: JournalWriter, pipeline: Pipeline) -> None:
        self._state, self._writer, self._pipeline = state, writer, pipeline

    async def act(self, request: requests.ActionRequest) -> Answer:
        """Carry out the request, or raise a Refusal."""
        match request:
            case requests.UndoRequest():
                return await self._undo(request)
            case requests.EraseRequest():
                return await self._erase(request)
            case requests.LabelClusterRequest():
                return await self._label_cluster(request)
            case requests.PromoteRequest():
                return await self._promote(request)
            case requests.RenameRequest():
                return await self._rename(request)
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
        return {"lessons": sum([await self._undo_by(by, request) for by in spellings])}

    async def _undo_by(self, by: str | None, request: requests.UndoRequest) -> int:
        entry = entries.Undo(
            time=time.time(),
            model=request.model or None,
            teacher=0 if by is None else hash_name(by) or NOBODY,
            since=request.since.timestamp() if request.since else 0.0,
            action=0 if request.action is None else int(request.action, 16) or NOBODY,
        )
        if request.dry_run:
            return await self._writer.in_background(lambda: count_undone(self._state.fold, entry))
        return (await self._journalled(entry)).lessons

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
        outcome = await self._journalled(entry)
        if self._state.snapshotter.must_scrub:
            text = "the lessons are taken back, but the files couldn't be scrubbed yet: erase again"
            raise Refusal("unavailable", text)
        is_unknown = self._state.is_replica and not (outcome.lessons or outcome.messages)
        warning = outcome.warning or (ERASED_ELSEWHERE if is_unknown else None)
        return _with_warning({"lessons": outcome.lessons, "messages": outcome.messages}, warning)

    async def _label_cluster(self, request: requests.LabelClusterRequest) -> Answer:
        model, action = self._state.fold.model(request.model), requests.new_action_id()
        label, by = _spelled(model, request.label), request.by or teacher_of(request.model, request.cluster)
        if request.dry_run:
            plan = await self._writer.in_background(lambda: plan_labelling(model, request.cluster, label))
            counts = {"lessons": plan.lessons, "corrected": len(plan.corrected)}
            return _with_warning(counts | {"labels": dict(plan.known.most_common()), "label": plan.label}, plan.warning)
        entry = entries.LabelCluster(
            time=time.time(),
            model=request.model,
            cluster=request.cluster,
            teacher_name=by if self._state.history.settings.text else None,
            label=label,
            teacher=hash_name(by),
            action=int(action, 16),
        )
        outcome = await self._journalled(entry)
        return _with_warning({"lessons": outcome.lessons, "label": label, "by": by, "action": action}, outcome.warning)

    async def _promote(self, request: requests.PromoteRequest) -> Answer:
        shadow = self._state.fold.model(request.model)
        leader = check_promotion(shadow)
        warning = promotion_warning(self._state.fold.model(leader), shadow)
        await self._journalled(entries.Promote(time=time.time(), model=request.model))
        return _with_warning({"model": leader, "section": shadow.section, "shadow": request.model}, warning)

    async def _rename(self, request: requests.RenameRequest) -> Answer:
        model = self._state.fold.model(request.model) if request.model else self._model_with(request.old)
        old, new = _spelled(model, request.old), _spelled(model, request.new)
        new = canonical(request.new) if new == old else new  # only its letter case is to change
        outcome = await self._journalled(entries.Rename(time=time.time(), model=model.name, old=old, new=new))
        return {"model": model.name, "old": old, "new": new, "lessons": outcome.lessons}

    def _model_with(self, label: str) -> NamedModel:
        leaders = (model for model in self._state.fold.models.values() if not model.leader)
        having = [model for model in leaders if _spelled(model, label) in model.state.classifier.label_rules.known]
        if len(having) > 1:
            raise Refusal("label", f"more than one model has the class {label!a}: name the model")
        if not having:
            raise Refusal("label", f"no model has the class {label!a}")
        return having[0]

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
            await self._journalled(entries.EndOfInput(time=time.time()))
        return {"lessons": 0}

    async def _journalled(self, entry: entries.Entry) -> Outcome:
        outcome = await self._pipeline.journal.act(entry)
        if outcome.refusal:
            raise outcome.refusal
        return outcome


def _spelled(model: NamedModel, label: str) -> str:
    return model.state.classifier.label_rules.spell(label)


def _with_warning(answer: Answer, warning: str | None) -> Answer:
    return answer | {"warning": warning} if warning else answer
