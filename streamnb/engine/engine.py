"""The engine: a state with its pipeline and its views, and the actions of an operator."""

import asyncio
import time
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

from streamnb.engine.actions import configuration, requests
from streamnb.engine.fold.cluster_labels import plan_labelling, teacher_of
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import check_promotion, what_is_lost
from streamnb.engine.history import search
from streamnb.engine.pipeline.pipeline import Pipeline
from streamnb.engine.storage.local_journal import LocalJournal
from streamnb.engine.storage.state import State
from streamnb.engine.views.views import Views
from streamnb.errors import Failure, Refusal
from streamnb.journal import entries
from streamnb.journal.hashes import hash_alias, hash_name, hash_sender, hash_user
from streamnb.messages.outcomes import Answer, Outcome
from streamnb.reading.mail.parsed import address_in

T = TypeVar("T")

NOBODY = 1  # in place of an empty name or an action of zeros, since 0 would undo everyone's


class Engine:
    """`troubles` are the reasons for not being ready, by the part that has one."""

    def __init__(
        self, folder: Path | None, write: bool, default_model: str | None = None, history: dict[str, Any] | None = None
    ) -> None:
        self.troubles: dict[str, str] = {}
        self.state = State(folder, write, history)
        self.journal = LocalJournal(self.state, self.troubles)
        self.pipeline = Pipeline(self.state, self.journal, default_model)
        self.views = Views(self.state, self.journal, self.pipeline)
        self._loop: asyncio.AbstractEventLoop | None = None

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """For callers without an event loop."""

        async def finish() -> T:
            try:
                return await work
            finally:
                await self.journal.idle()

        self._loop = self._loop or asyncio.new_event_loop()
        return self._loop.run_until_complete(finish())

    def close(self) -> None:
        if self._loop:
            self._loop.run_until_complete(self._loop.shutdown_default_executor())
            self._loop.close()
        self.state.close()

    def configuration(self, models: dict[str, dict[str, Any]], ledger_entries: int | None) -> entries.Configure | None:
        """The entry that puts these explicit settings in force, unless they are."""
        fold, entry = self.state.fold, configuration.wishing(models, ledger_entries)
        try:
            changes = configuration.changes(fold.models, entry)
        except Refusal as refusal:
            raise Failure(str(refusal)) from None
        return entry if changes or ledger_entries not in (None, fold.rules.ledger_entries) else None

    def configure(self, models: dict[str, dict[str, Any]], ledger_entries: int | None = None) -> None:
        """Before anything else uses an embedded state. A reader's changes stay in memory."""
        if entry := self.configuration(models, ledger_entries):
            self.state.write(entry) if self.state.store.write else self.state.fold.configure(entry)

    async def act(self, action: requests.ActionRequest) -> Answer:
        match action:
            case requests.UndoRequest():
                return await self._undo(action)
            case requests.EraseRequest():
                return await self._erase(action)
            case requests.LabelClusterRequest():
                return await self._label_cluster(action)
            case requests.PromoteRequest():
                return await self._promote(action)
            case requests.RenameRequest():
                return await self._rename(action)
            case requests.EndOfInputRequest():
                return await self._settle(action)
        raise TypeError(action)

    async def bound_journal(self, most_bytes: int) -> None:
        """Let the oldest lessons go, if their features on this disk are over the size."""
        await self.journal.trimmed()
        before = await self.journal.alone(lambda: self.state.oldest_within(most_bytes))
        await self.expire(before)

    async def expire(self, before: int) -> None:
        if any(served.ledger.floor < before for served in self.state.fold.models.values()):
            await self.pipeline.journal.act(entries.Expire(time=time.time(), before=before))

    async def _undo(self, undo: requests.UndoRequest) -> Answer:
        """Users teach under their names in lower case."""
        if undo.model:
            self.state.fold.model(undo.model)
        spellings = dict.fromkeys((undo.by, undo.by and undo.by.lower()))
        return {"lessons": sum([await self._undo_by(by, undo) for by in spellings])}

    async def _undo_by(self, by: str | None, undo: requests.UndoRequest) -> int:
        entry = entries.Undo(
            time=time.time(),
            model=undo.model or None,
            teacher=0 if by is None else hash_name(by) or NOBODY,
            since=undo.since.timestamp() if undo.since else 0.0,
            action=0 if undo.action is None else int(undo.action, 16) or NOBODY,
        )
        if undo.dry_run:
            return await self.journal.alone(lambda: self.state.fold.taught(entry))
        return (await self._journalled(entry)).lessons

    async def _erase(self, erase: requests.EraseRequest) -> Answer:
        id, alias, user = hash_name(erase.id), hash_alias(erase.id), hash_user(erase.user)
        sender = hash_sender(address_in(erase.address or ""))
        if not (id or sender or user):
            raise Refusal("invalid", "address: give one such as ann@example.com")
        with self.state.store.errors():
            messages = await asyncio.to_thread(search.count, self.state.history.folder, id, alias, sender, user)
        outcome = await self._journalled(entries.Erase(time=time.time(), id=id, alias=alias, sender=sender, user=user))
        if self.state.must_scrub:
            raise Refusal(
                "unavailable", "the lessons are taken back, but the files couldn't be scrubbed yet: erase again"
            )
        return _with_warning({"lessons": outcome.lessons, "messages": messages}, outcome.warning)

    async def _label_cluster(self, request: requests.LabelClusterRequest) -> Answer:
        served, action = self.state.fold.model(request.model), requests.new_action_id()
        label, by = (
            served.model.label_rules.spell(request.label),
            request.by or teacher_of(request.model, request.cluster),
        )
        if request.dry_run:
            plan = await self.journal.alone(lambda: plan_labelling(served, request.cluster, label))
            counts = {
                "lessons": plan.lessons,
                "corrected": len(plan.corrected),
                "labels": dict(plan.known.most_common()),
            }
            return _with_warning(counts | {"label": plan.label}, plan.warning)
        entry = entries.LabelCluster(
            time=time.time(),
            model=request.model,
            cluster=request.cluster,
            label=label,
            teacher=hash_name(by),
            action=int(action, 16),
        )
        outcome = await self._journalled(entry)
        return _with_warning({"lessons": outcome.lessons, "label": label, "by": by, "action": action}, outcome.warning)

    async def _promote(self, request: requests.PromoteRequest) -> Answer:
        shadow = self.state.fold.model(request.model)
        leader = check_promotion(shadow)
        warning = what_is_lost(self.state.fold.model(leader), shadow)
        await self._journalled(entries.Promote(time=time.time(), model=request.model))
        return _with_warning({"model": leader, "section": shadow.section, "shadow": request.model}, warning)

    async def _rename(self, request: requests.RenameRequest) -> Answer:
        served = self.state.fold.model(request.model) if request.model else self._model_with(request.old)
        old, new = served.model.label_rules.spell(request.old), served.model.label_rules.spell(request.new)
        outcome = await self._journalled(entries.Rename(time=time.time(), model=served.name, old=old, new=new))
        return {"model": served.name, "old": old, "new": new, "lessons": outcome.lessons}

    def _model_with(self, label: str) -> NamedModel:
        leaders = (served for served in self.state.fold.models.values() if not served.leader)
        having = [served for served in leaders if served.model.label_rules.spell(label) in served.model.classes]
        if len(having) > 1:
            raise Refusal("label", f"more than one model has the class {label!a}: name the model")
        if not having:
            raise Refusal("label", f"no model has the class {label!a}")
        return having[0]

    async def _settle(self, settle: requests.EndOfInputRequest) -> Answer:
        clusterers = filter(None, (served.clusterer for served in self.state.fold.models.values()))
        if settle.blocks or any(clusterer.mixture.is_stale for clusterer in clusterers):
            outcome = await self._journalled(entries.EndOfInput(time=time.time(), blocks=settle.blocks))
            return _with_warning({"lessons": 0}, outcome.warning)
        return {"lessons": 0}

    async def _journalled(self, entry: entries.Entry) -> Outcome:
        outcome = await self.pipeline.journal.act(entry)
        if outcome.refusal:
            raise outcome.refusal
        return outcome


def _with_warning(answer: Answer, warning: str | None) -> Answer:
    return answer | {"warning": warning} if warning else answer
