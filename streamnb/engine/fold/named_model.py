"""A named model is what messages are sent to: a model's state and live figures, under a name."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump
from streamnb.engine.fold.model_state import ModelState
from streamnb.engine.fold.users.mail_users import MailUsers
from streamnb.engine.monitoring.comparison import Comparison
from streamnb.engine.monitoring.figures import LiveFigures
from streamnb.engine.monitoring.health import Health
from streamnb.engine.monitoring.sure_threshold import knows_two_classes
from streamnb.errors import Failure, StorageFailure
from streamnb.features.extractors import Extractor, extractor_named
from streamnb.messages.predictions import ClusterPredictions
from streamnb.messages.scored import ScoredMessages
from streamnb.models.registry import KINDS
from streamnb.models.settings import ModelSettings

log = logging.getLogger(__name__)


class Seeding(NamedTuple):
    """A new shadow is seeded with its leader's lessons from `before` this position. There were `offered` many."""

    before: int
    offered: int
    taken: int = 0


class NamedModel:
    """The model that the config's `section` made answers under `name`. The two differ after a promotion.

    Long work replaces `state`, `figures` or a part of `users` whole, so that scoring never meets half of it.
    """

    def __init__(self, section: str, settings: ModelSettings, born: int) -> None:
        self.name = self.section = section
        self.state = ModelState(settings, born)
        self.figures = LiveFigures(settings)
        self.users = MailUsers()
        self.leader: str | None = None  # the name of the model that it shadows
        self.seeding: Seeding | None = None
        self.comparison = Comparison()  # with its leader
        self.may_swap_back = False  # whether it has followed its leader ever since that took its place
        self.skipped = 0  # how many labels it couldn't take as a shadow
        self.failure: str | None = None  # the exception that stopped it as a shadow

    @classmethod
    def from_dump(cls, dump: Dump) -> "NamedModel":
        stored = dump["state"]["settings"]
        if stored["kind"] not in KINDS:
            raise Failure(f"a model is of the kind {stored['kind']!r}, which this release lacks: upgrade streamnb")
        extractor_named(stored["extractor"])  # which fails in the same way
        model = cls(dump["section"], KINDS[stored["kind"]].settings.model_validate(stored), born=0)
        model.load(dump)
        return model

    @property
    def settings(self) -> ModelSettings:
        return self.state.classifier.settings

    @property
    def family(self) -> str:
        """The name that its messages are sent to: its leader's if it is a shadow, or else its own."""
        return self.leader or self.name

    @property
    def positive(self) -> str | None:
        """The class that the settings call positive, under its present name."""
        return self.settings.positive and self.state.classifier.label_rules.positive

    @property
    def health(self) -> Health:
        return Health.of(self.figures, self.state.classifier.classes, self.state.classifier.label_rules.retired)

    @property
    def extractor(self) -> Extractor:
        return extractor_named(self.settings.extractor)

    def score(self, x: Features, position: int) -> ScoredMessages:
        """Predict these messages' classes and clusters, and change nothing. `position` is the fold's."""
        classifier, clusterer, rows = self.state.classifier, self.state.clusterer, len(x.ends)
        if clusterer:
            clusters = clusterer.locate(classifier.cluster_input.features(x, clusterer.mixture))
        else:
            clusters = ClusterPredictions.nowhere(rows)
        too_early = 0 if knows_two_classes(classifier.classes) else rows
        return ScoredMessages(self.figures.mark(classifier.predict(x), too_early), clusters, np.full(rows, position))

    def follow_names(self, former_names: Mapping[str, str], retired: Iterable[str]) -> None:
        """Take over a leader's former names and retired classes."""
        self.state.check_owner()
        self.state.ledger.renamed = {**self.state.ledger.renamed, **former_names}
        self.state.use_label_rules(retired)
        self.figures.use_positive(self.positive)

    def follow_rename(self, old: str, new: str, is_merge: bool) -> None:
        """Have the figures follow the state, in which a class has been renamed, or merged into another."""
        self.state.check_owner()
        self.figures.rename(old, new, is_merge)
        self.figures.use_positive(self.positive)
        self.comparison.rename(old, new)

    def use_state(self, state: ModelState) -> None:
        """Take over a private copy that long work has finished with."""
        self.state.check_owner()
        state.claim()
        self.state = state

    def use_users(self, **parts: Any) -> None:
        """Take over these parts of `users`."""
        self.state.check_owner()
        self.users = replace(self.users, **parts)

    def is_stopped_by(self, error: Exception) -> bool:
        """Say whether this error should stop only this model, which is so for a shadow's own faults.

        A fault of the disk or of memory is not the shadow's own: it wouldn't be the same on every replica.
        """
        return bool(self.leader) and not isinstance(error, StorageFailure | MemoryError)

    def stop(self, error: Exception) -> None:
        """Have this shadow learn no more."""
        self.state.check_owner()
        self.failure = type(error).__name__
        log.error("the shadow %s has failed, and learns no more", self.name, exc_info=error)

    def dump(self) -> Dump:
        return {
            "section": self.section,
            "state": self.state.dump(),
            "figures": self.figures.dump(),
            "users": self.users.dump(),
            "seeding": self.seeding,
            "comparison": self.comparison.dump(),
            "may_swap_back": self.may_swap_back,
            "skipped": self.skipped,
            "failure": self.failure,
        }

    def load(self, dump: Dump) -> None:
        self.state.load(dump["state"])
        self.figures.load(dump["figures"])
        self.figures.use_positive(self.positive)
        self.seeding = Seeding(*dump["seeding"]) if dump["seeding"] else None
        self.comparison.load(dump["comparison"])
        self.may_swap_back = dump["may_swap_back"]
        self.users = MailUsers.from_dump(dump["users"])
        self.skipped, self.failure = dump["skipped"], dump["failure"]
