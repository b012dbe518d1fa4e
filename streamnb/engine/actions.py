"""What an operator can ask of the fold besides lessons."""

import time
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from typing import Any, ClassVar

from pydantic import AwareDatetime, Field

from streamnb.engine.entry import Entry, Outcome
from streamnb.engine.fold import Fold
from streamnb.engine.message import LONGEST_NAMES
from streamnb.engine.settings import Section


class Action(Section, ABC):
    route: ClassVar[str]

    @abstractmethod
    def entry(self, fold: Fold) -> Entry | Outcome:
        """The entry to journal, or the outcome if there is nothing to journal."""

    def answer(self, outcome: Outcome) -> dict[str, Any]:
        return {"lessons": outcome.lessons}


class Undo(Action):
    """Take back what one teacher taught since a time. A correction gives way to the label before it."""

    route = "/v1/undo"
    by: str = Field(max_length=LONGEST_NAMES["by"])
    since: AwareDatetime = datetime.fromtimestamp(0, UTC)
    model: str | None = Field(None, max_length=LONGEST_NAMES["model"])
    dry_run: bool = False

    def entry(self, fold: Fold) -> Entry | Outcome:
        if self.model:
            fold.model(self.model)
        if self.dry_run:
            return Outcome("done", lessons=len(fold.undoable(self.model, self.by, self.since.timestamp())))
        return Entry("undo", time.time(), self.model, by=self.by, detail=self.since.timestamp())


class LabelCluster(Action):
    """Teach a cluster's recent confident members, under a teacher's name that undoes them together."""

    route = "/v1/clusters/label"
    model: str = Field(max_length=LONGEST_NAMES["model"])
    cluster: int = Field(ge=0, lt=2**62)
    label: str = Field(min_length=1, max_length=LONGEST_NAMES["label"])

    @property
    def by(self) -> str:
        return f"cluster:{self.model}:{self.cluster}"

    def entry(self, fold: Fold) -> Entry:
        label = fold.model(self.model).spell(self.label)
        return Entry("label_cluster", time.time(), self.model, label=label, by=self.by, detail=self.cluster)

    def answer(self, outcome: Outcome) -> dict[str, Any]:
        return super().answer(outcome) | {"by": self.by}


class Settle(Action):
    """The end of a file. `blocks` counts its lessons, by model and label, if they came sorted by class."""

    route = "/settle"
    blocks: dict[str, dict[str, int]] = Field(default_factory=dict)

    def entry(self, fold: Fold) -> Entry | Outcome:
        mixtures = [model.clusters.mixture for model in fold.models.values() if model.clusters]
        if self.blocks or any(mixture.is_stale for mixture in mixtures):
            return Entry("settle", time.time(), detail=self.blocks)
        return Outcome("done")
