"""A model as the engine serves it: with its extractor, its clusterer, its ledger and its running figures."""

from collections.abc import Collection
from typing import Any

import numpy as np

from streamnb.engine.labels import settle
from streamnb.engine.quality import Quality
from streamnb.engine.scored import Scored
from streamnb.errors import Failure
from streamnb.features.extractors import extractor_named
from streamnb.features.sparse import Features, Ints
from streamnb.journal.ledger import Ledger
from streamnb.models.clusters.clusterer import Clusterer
from streamnb.models.clusters.mixture import Located
from streamnb.models.registry import KINDS
from streamnb.models.settings import ModelSettings
from streamnb.models.table import State


class Served:
    """Long work replaces `model` or `clusterer` with a changed copy, so that scoring never meets half of it."""

    def __init__(self, name: str, settings: ModelSettings) -> None:
        self.name, self.settings = name, settings
        self.extractor = extractor_named(settings.extractor)
        self.model = settings.build()
        classes = None if settings.clusters == "auto" else settings.clusters
        self.clusterer = Clusterer(self.model.new_mixture(classes)) if settings.clusters else None
        self.ledger = Ledger(self.model.receipt_width)
        self.quality = Quality()
        self.last_label: float | None = None

    @classmethod
    def from_state(cls, name: str, state: State) -> "Served":
        stored = state["settings"]
        if stored["kind"] not in KINDS:
            raise Failure(f"a model is of the kind {stored['kind']!r}, which this release lacks: upgrade streamnb")
        extractor_named(stored["extractor"])
        served = cls(name, KINDS[stored["kind"]].model_validate(stored))
        served.load(state)
        return served

    @property
    def is_taught(self) -> bool:
        return bool(self.model.classes or self.last_label)

    @property
    def reach(self) -> int:
        """The position from which a message in the sample can be taught with its cluster."""
        return max(self.ledger.floor, self.ledger.horizon)

    def spell(self, label: str, coming: Collection[str] = ()) -> str:
        """The label as it is journalled. The classes that the settings name count as known."""
        if label in self.model.classes:
            return label
        prior = self.settings.prior
        named = prior if isinstance(prior, dict) else ()
        return settle(label, [*self.model.classes, *coming, self.model.positive, *named])

    def score(self, x: Features, position: int) -> Scored:
        model, clusterer, rows = self.model, self.clusterer, len(x.ends)
        located = clusterer.locate(model.clustered(x)) if clusterer else Located.nowhere(rows)
        return Scored(model.predict(x), located, np.full(rows, position))

    def needed(self) -> Ints:
        """The positions whose features may be read again."""
        members = self.clusterer.members if self.clusterer else ()
        sampled = np.array([member.position for member in members if member.weight], np.int64)
        return np.concatenate([self.ledger.positions(), sampled[sampled >= self.reach]])

    def status(self) -> dict[str, Any]:
        model = self.model
        return {
            "kind": self.settings.kind,
            "reads": list(self.extractor.reads),
            "settings": self.settings.model_dump(),
            "classes": dict(sorted(model.classes.items())),
            "ready": model.shortcoming() is None,
            "note": model.shortcoming(),
            "clusters": len(self.clusterer.mixture.ids) if self.clusterer else 0,
            "quality": self.quality.figures(model.positive),
        } | model.figures()

    def dump(self) -> State:
        return {
            "settings": self.settings.model_dump(),
            "classes": dict(self.model.classes),
            "model": self.model.dump(),
            "clusters": self.clusterer.dump() if self.clusterer else None,
            "quality": self.quality.dump(),
            "last_label": self.last_label,
            "ledger": self.ledger.dump(),
        }

    def load(self, state: State) -> None:
        self.model.classes.update(state["classes"])
        self.model.load(state["model"])
        if self.clusterer and state["clusters"]:
            self.clusterer.load(state["clusters"])
            if state["settings"]["clusters"] != self.settings.clusters:
                self.clusterer.mixture.start_over()
        self.quality.load(state["quality"])
        self.last_label = state["last_label"]
        self.ledger.load(state["ledger"])
