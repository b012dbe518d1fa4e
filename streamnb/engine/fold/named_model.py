"""A model as the engine serves it: with its extractor, its clusterer, its ledger and its running figures."""

from typing import Any

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Ints
from streamnb.engine.fold.sorted_runs import SortedRun
from streamnb.engine.mail.rules import MailRules
from streamnb.engine.monitoring.quality import Quality
from streamnb.engine.monitoring.sure_threshold import SureThreshold
from streamnb.errors import Failure, Refusal
from streamnb.features.extractors import extractor_named
from streamnb.journal.ledger import Ledger
from streamnb.journal.opinions import Opinions
from streamnb.messages.predictions import ClusterPredictions
from streamnb.messages.scored import ScoredMessages
from streamnb.models.clusters.clusterer import Clusterer
from streamnb.models.clusters.mixture import Mixture
from streamnb.models.registry import KINDS
from streamnb.models.settings import ModelSettings


class NamedModel:
    """Long work replaces `model` or `clusterer` with a changed copy, so that scoring never meets half of it.

    `section` is the part of the config that made it, at the position `born`. It serves under `name`.
    """

    def __init__(self, section: str, settings: ModelSettings, born: int) -> None:
        self.name = self.section = section
        self.settings, self.born = settings, born
        self.extractor = extractor_named(settings.extractor)
        self.model = KINDS[settings.kind].build(settings)
        self.clusterer: Clusterer | None = None
        self.adopt(self._new_clusterer(self.model.cluster_input.mixture_kind(Features.empty())))
        self.ledger = Ledger(self.model.receipt_width)
        self.quality = Quality()
        self.assurance = SureThreshold(settings.precision)
        self.sorted_run = SortedRun()
        self.policy, self.opinions = MailRules(settings), Opinions()  # these stay with the name
        self.sampled = 0  # messages that have come for its sample
        self.last_label: float | None = None
        self.leader: str | None = None  # the model that it shadows
        self.skipped = 0  # labels that it couldn't take as a shadow
        self.failure: str | None = None  # what stopped it as a shadow

    @classmethod
    def from_state(cls, state: Dump) -> "NamedModel":
        stored = state["settings"]
        if stored["kind"] not in KINDS:
            raise Failure(f"a model is of the kind {stored['kind']!r}, which this release lacks: upgrade streamnb")
        extractor_named(stored["extractor"])
        served = cls(
            state["section"],
            KINDS[stored["kind"]].settings.model_validate(
                {k: v for k, v in stored.items() if k in KINDS[stored["kind"]].settings.model_fields}
            ),
            state["born"],
        )
        served.load(state)
        return served

    @property
    def is_taught(self) -> bool:
        return bool(self.model.classes or self.last_label)

    @property
    def reach(self) -> int:
        """The position from which a message in the sample can be taught with its cluster."""
        return max(self.ledger.floor, self.ledger.horizon, self.born)

    def score(self, x: Features, position: int) -> ScoredMessages:
        model, clusterer, rows = self.model, self.clusterer, len(x.ends)
        located = (
            clusterer.locate(model.cluster_input.features(x, clusterer.mixture))
            if clusterer
            else ClusterPredictions.nowhere(rows)
        )
        return ScoredMessages(self.assurance.mark(model.predict(x)), located, np.full(rows, position))

    def begin_sample(self, first: Features) -> None:
        """The first message of the sample decides whether words or records are clustered."""
        if self.clusterer and not self.clusterer.mixture.seen:
            self.adopt(self._new_clusterer(self.model.cluster_input.mixture_kind(first)))

    def adopt(self, clusterer: Clusterer | None) -> None:
        """Whenever the clusterer has been replaced, or may have found other classes."""
        self.model.cluster_input.follow(clusterer.mixture if clusterer else None)
        self.clusterer = clusterer

    def rename(self, old: str, new: str) -> None:
        if old not in self.model.classes:
            raise Refusal("label", f"the {self.name} model has no class {old!a}")
        if new in self.model.classes:
            raise Refusal("label", f"the {self.name} model already has a class {new!a}, and two can't be merged")
        self.model.rename_class(old, new)
        self.model.classes[new] = self.model.classes.pop(old)
        self.ledger.rename(old, new)
        self.quality.rename(old, new)

    def needed(self) -> Ints:
        """The positions whose features may be read again."""
        members = self.clusterer.members if self.clusterer else ()
        sampled = np.array([member.position for member in members if member.weight], np.int64)
        return np.concatenate([self.ledger.positions(), sampled[sampled >= self.reach]])

    def status(self) -> dict[str, Any]:
        model = self.model
        return {
            "kind": self.settings.kind,
            "section": self.section,
            "shadows": self.leader,
            "skipped": self.skipped,
            "failure": self.failure,
            "reads": list(self.extractor.reads),
            "settings": self.settings.model_dump(),
            "classes": dict(sorted(model.classes.items())),
            "ledger_lessons": len(self.ledger),
            "sorted_lessons": dict(self.sorted_run.labels),
            "gives_verdicts": self.settings.gives_verdicts,
            "ready": model.not_ready_reason() is None,
            "note": model.not_ready_reason(),
            "clusters": len(self.clusterer.mixture.ids) if self.clusterer else 0,
            "quality": self.quality.figures(model.label_rules.positive)
            | {"sure": self.assurance.share, "feed_accuracy": self.assurance.accuracy},
        } | model.figures()

    def dump(self) -> Dump:
        return {
            "section": self.section,
            "born": self.born,
            "settings": self.settings.model_dump(),
            "classes": dict(self.model.classes),
            "model": self.model.dump(),
            "clusters": self.clusterer.dump() if self.clusterer else None,
            "quality": self.quality.dump(),
            "assurance": self.assurance.dump(),
            "sorted_run": self.sorted_run.dump(),
            "opinions": self.opinions.dump(),
            "last_label": self.last_label,
            "sampled": self.sampled,
            "skipped": self.skipped,
            "failure": self.failure,
            "ledger": self.ledger.dump(),
        }

    def load(self, state: Dump) -> None:
        self.model.classes.update(state["classes"])
        self.model.load(state["model"])
        if state["clusters"] and (clusterer := self._new_clusterer(state["clusters"]["kind"])):
            clusterer.load(state["clusters"])
            if state["settings"]["clusters"] != self.settings.clusters:
                clusterer.mixture.start_over()
            self.clusterer = clusterer
        self.adopt(self.clusterer)
        self.quality.load(state["quality"])
        if "assurance" in state:  # release 1 had none of these
            self.sampled = state["sampled"]
            self.opinions.load(state["opinions"])
            self.assurance.load(state["assurance"])
            self.sorted_run.load(state["sorted_run"])
        self.born, self.last_label = state["born"], state["last_label"]
        self.skipped, self.failure = state["skipped"], state["failure"]
        self.ledger.load(state["ledger"])

    def _new_clusterer(self, kind: str) -> Clusterer | None:
        settings = self.settings
        if not settings.clusters:
            return None
        classes = None if settings.clusters == "auto" else settings.clusters
        return Clusterer(Mixture(kind, classes, None, settings.seed, self.model.cluster_input.patience))
