"""A label for a cluster can be previewed first, and then teaches just what the preview showed."""

import time
from dataclasses import replace
from typing import NamedTuple

from streamnb.arrays.types import Keys
from streamnb.engine.actions.answers import journalled, with_warning
from streamnb.engine.actions.requests import LabelClusterRequest, new_action_id
from streamnb.engine.fold.long_entries.cluster_labels import overwriting_warning, plan_labelling, teacher_of
from streamnb.engine.pipeline.pipeline import Pipeline
from streamnb.engine.storage.state import State
from streamnb.engine.storage.writer import JournalWriter
from streamnb.errors import Refusal
from streamnb.journal.entries import LabelCluster
from streamnb.journal.hashes import hash_name
from streamnb.messages.outcomes import Answer

MOST_PREVIEWS = 200


class _Preview(NamedTuple):
    target: tuple[str, int, str]  # the model's section, the cluster and the label
    keys: Keys
    last_labelling: int


class ClusterLabeller:
    """A labeller remembers its latest previews, for as long as this process runs."""

    def __init__(self, state: State, writer: JournalWriter, pipeline: Pipeline) -> None:
        self._state, self._writer, self._pipeline = state, writer, pipeline
        self._previews: dict[str, _Preview] = {}  # the oldest first

    async def label(self, request: LabelClusterRequest) -> Answer:
        model, action = self._state.fold.model(request.model), new_action_id()
        label, by = model.state.class_named(request.label), request.by or teacher_of(request.model, request.cluster)
        if request.dry_run:
            return await self._preview(request, label, by)
        entry = LabelCluster(
            time=time.time(),
            model=request.model,
            cluster=request.cluster,
            teacher_name=by if self._state.history.settings.text else None,
            label=label,
            teacher=hash_name(by),
            action=int(action, 16),
        )
        if request.preview:
            preview = self._previews.get(request.preview)
            if not preview or preview.target != (model.section, request.cluster, label):
                raise Refusal("invalid", "nothing was taught, since this preview is out of date")
            entry = replace(entry, keys=preview.keys, last_labelling=preview.last_labelling)
        outcome = await journalled(self._pipeline, entry)
        return with_warning({"lessons": outcome.lessons, "label": label, "by": by, "action": action}, outcome.warning)

    async def _preview(self, request: LabelClusterRequest, label: str, by: str) -> Answer:
        model, id = self._state.fold.model(request.model), new_action_id()
        plan = await self._writer.in_background(lambda: plan_labelling(model, request.cluster, label))
        self._previews[id] = _Preview((model.section, request.cluster, label), plan.keys, plan.last_labelling)
        if len(self._previews) > MOST_PREVIEWS:
            del self._previews[next(iter(self._previews))]
        answer = {"lessons": plan.lessons, "corrected": len(plan.corrected), "labels": dict(plan.known.most_common())}
        overwriting = overwriting_warning(self._state.fold, plan, by)
        return with_warning(answer | {"label": plan.label, "preview": id}, overwriting, plan.warning)
