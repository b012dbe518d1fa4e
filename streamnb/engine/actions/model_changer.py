"""These requests change a model's classes, or put a shadow in its place."""

import time

from streamnb.engine.actions.answers import journalled, with_warning
from streamnb.engine.actions.requests import MergeRequest, PromoteRequest, RenameRequest, RetireRequest
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import check_promotion, compared, promotion_warning
from streamnb.engine.monitoring.comparison import ENOUGH, ENOUGH_OF_OTHERS
from streamnb.engine.pipeline.pipeline import Pipeline
from streamnb.engine.storage.state import State
from streamnb.errors import Refusal
from streamnb.journal.entries import Merge, Promote, Rename, Retire
from streamnb.messages.labels import canonical
from streamnb.messages.outcomes import Answer
from streamnb.messages.path_check import nearest


class ModelChanger:
    """This spells a request's labels and finds its model. The fold checks the change, since that may have moved on."""

    def __init__(self, state: State, pipeline: Pipeline) -> None:
        self._state, self._pipeline = state, pipeline

    async def promote(self, request: PromoteRequest) -> Answer:
        shadow = self._state.fold.model(request.model)
        leader = self._state.fold.model(name := check_promotion(shadow))
        if not request.force and (objection := self._objection(shadow, leader)):
            raise Refusal("invalid", f"{shadow.name} {objection}; to promote it all the same, give --force")
        warning = promotion_warning(leader, shadow)
        await journalled(self._pipeline, Promote(time=time.time(), model=request.model))
        return with_warning({"model": name, "section": shadow.section, "shadow": request.model}, warning)

    async def rename(self, request: RenameRequest) -> Answer:
        model = self._model_with(request.model, request.old)
        old, new = _spelled(model, request.old), _spelled(model, request.new)
        new = canonical(request.new) if new == old else new  # only its letter case is to change
        return await self._change(Rename(time=time.time(), model=model.name, old=old, new=new), old=old, new=new)

    async def merge(self, request: MergeRequest) -> Answer:
        model = self._model_with(request.model, request.old, request.into)
        old, into = _spelled(model, request.old), _spelled(model, request.into)
        return await self._change(Merge(time=time.time(), model=model.name, old=old, into=into), old=old, into=into)

    async def retire(self, request: RetireRequest) -> Answer:
        model = self._model_with(request.model, request.label)
        label = _spelled(model, request.label)
        entry = Retire(time=time.time(), model=model.name, label=label, is_retired=not request.undo)
        return await self._change(entry, label=label, retired=entry.is_retired)

    async def _change(self, entry: Rename | Merge | Retire, **details: object) -> Answer:
        """Carry out a change of classes, and answer with these details of it and the class's lessons."""
        outcome = await journalled(self._pipeline, entry)
        return with_warning({"model": entry.model, **details, "lessons": outcome.lessons}, outcome.warning)

    def _objection(self, shadow: NamedModel, leader: NamedModel) -> str | None:
        """Say what speaks against a promotion. One can be taken back at once, unless the old model is clearly worse."""
        if self._state.is_seeding(shadow):
            return f"is still learning the lessons of {leader.name}"
        found, name = compared(shadow, leader), leader.name
        if found.verdict == "worse":
            shares = f"{found.shadow_accuracy:.1%} against {found.leader_accuracy:.1%}"
            assumed = f", if {name} was right wherever nobody reported it" if found.counts_unreported else ""
            return f"is clearly worse than {name}: {shares} on the same {found.messages:,} messages{assumed}"
        if shadow.may_swap_back or found.verdict in ("close", "better"):
            return None
        if found.verdict == "undecided":
            return f"can't be judged, since labels come mostly for the mistakes of {name}: label what review asks for"
        if found.messages < ENOUGH:
            return f"has been compared with {name} on only {found.messages:,} messages, and it takes {ENOUGH}"
        return f"has been compared with {name} on fewer than {ENOUGH_OF_OTHERS} messages outside their commonest class"

    def _model_with(self, name: str | None, *labels: str) -> NamedModel:
        """Return the named model, or else the one that has these classes, or at least the first, under any name."""
        if name and (leader := self._state.fold.model(name).leader):
            raise Refusal("invalid", f"{name} is a shadow, whose classes follow those of {leader}: name that model")
        if name:
            return self._state.fold.model(name)
        leaders = [model for model in self._state.fold.models.values() if not model.leader]
        having = [model for model in leaders if _has(model, labels[0])]
        having = [model for model in having if _has(model, labels[-1])] or having
        if len(having) > 1:
            names = ", ".join(model.name for model in having)
            raise Refusal("label", f"more than one model has the class {labels[0]!a}: name the model, one of {names}")
        if not having:
            known = [label for model in leaders for label in model.state.classifier.label_rules.known]
            raise Refusal("label", f"no model has the class {labels[0]!a}{nearest(labels[0], known)}")
        return having[0]


def _spelled(model: NamedModel, label: str) -> str:
    return model.state.classifier.label_rules.spell(label)


def _has(model: NamedModel, label: str) -> bool:
    return model.state.class_named(label) in model.state.classifier.label_rules.known
