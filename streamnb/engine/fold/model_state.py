"""A model's state is all that it has learned: its classifier, its clusterer and its ledger."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from copy import copy, deepcopy

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Ints, Vectors
from streamnb.engine.fold.rehearsal_log import RehearsalLog
from streamnb.errors import MissingFeatures
from streamnb.journal.entries import FeaturesAt, FeaturesByExtractor, features_for, vectors_name
from streamnb.journal.ledger import Ledger
from streamnb.models.clusters.clusterer import Clusterer
from streamnb.models.clusters.mixture import Mixture
from streamnb.models.registry import KINDS
from streamnb.models.rehearsal import LessonOrder
from streamnb.models.settings import ModelSettings
from streamnb.ownership import Owned


class ModelState(Owned):
    """The classifier has counted every label that is in force in the ledger, and the ledger has its receipt for each.

    The classifier always follows the clusterer's current mixture. `born` is the position at which the model was made.
    """

    def __init__(self, settings: ModelSettings, born: int) -> None:
        super().__init__()
        self.born = born
        self.classifier = KINDS[settings.kind].build(settings)
        self.ledger = Ledger(self.classifier.receipt_width)
        self.clusterer: Clusterer | None = None
        self.order, self.rehearsals = LessonOrder(), RehearsalLog()
        self.sampled = 0  # how many messages have come for its sample
        self.last_label: float | None = None  # a time
        self.begin_sample(Features.empty())

    @property
    def is_taught(self) -> bool:
        """Whether it has ever had a lesson."""
        return bool(self.classifier.classes or self.last_label)

    @property
    def oldest_teachable(self) -> int:
        """The position from which a sampled message can be taught with its cluster.

        An earlier one may have lost its features, or may be a lesson that has left the ledger.
        """
        return max(self.ledger.floor, self.ledger.horizon, self.born)

    @property
    def vector_length(self) -> int:
        """The length of its vectors, or 0 while it has neither an encoder nor a first vector."""
        return meaning.length if (meaning := self.classifier.meaning) else 0

    @property
    def vectors_name(self) -> str | None:
        """The name under which the journal and the history have its vectors, if it takes any."""
        length = self.vector_length
        return vectors_name(self.classifier.settings.encoder_checksum, length) if length else None

    def features_in(self, features: FeaturesByExtractor) -> Features | None:
        """Pick this model's features, with its vectors."""
        x = features_for(self.classifier.settings.extractor, features)
        dense = features.get(name) if (name := self.vectors_name) else None
        return x._replace(vectors=dense.vectors) if x and dense else x

    def features_at(self, read: FeaturesAt, position: int) -> Features:
        """Read the features that this model has for the message at a position of the journal, with any vector."""
        x = read(self.classifier.settings.extractor, position)
        if name := self.vectors_name:
            with suppress(MissingFeatures):  # it had no vector
                return x._replace(vectors=read(name, position).vectors)
        return x

    def unnamed(self, labels: Iterable[str]) -> list[str]:
        """Return those of these labels whose names the model would take as vectors."""
        return meaning.unnamed(labels) if (meaning := self.classifier.meaning) else []

    def begin_vectors(self, length: int) -> None:
        """Take vectors of this length from now on."""
        self.check_owner()
        self.classifier.begin_vectors(length)
        self.use_clusterer(self.clusterer)

    def end_unused_vectors(self) -> None:
        """Let the next vector fix the length anew, if the model has no encoder and no message's vector is left."""
        self.check_owner()
        meaning, sample = self.classifier.meaning, self.clusterer.mixture.sample if self.clusterer else ()
        if not meaning or self.classifier.settings.encoder or meaning.sums.lessons.any():
            return
        if not any(x.has_vector.any() for x in sample):
            self.classifier.end_vectors()

    def describe(self, vectors: Vectors) -> None:
        """Take the vectors of the settings' descriptions. Even an empty array has the encoder's length."""
        self.check_owner()
        if not self.vector_length:
            self.begin_vectors(vectors.shape[1])
        self.classifier.label_rules.described = ()  # or a description would keep the spelling that it had
        described, rules = dict[str, Vectors](), self.classifier.label_rules
        for name, vector in zip(self.classifier.settings.descriptions, vectors, strict=True):
            label = self.class_named(name)
            if label not in described or label == rules.spell(name):  # a merged class keeps its own
                described[label] = vector
        self.classifier.describe(described)

    def class_named(self, label: str, coming: Collection[str] = ()) -> str:
        """Return the class that a label means, in any spelling of its name or of a former one."""
        if label in self.classifier.classes:
            return label
        rules = self.classifier.label_rules
        return rules.present_name(rules.spell(label, [*coming, *self.ledger.renamed]))

    def open_classes(self) -> Counter[str]:
        """Count the lessons of each class that isn't retired."""
        classes = self.classifier.classes.copy()
        for label in self.classifier.label_rules.retired:
            del classes[label]
        return classes

    def needed_positions(self) -> Ints:
        """Return the positions whose features may be read again."""
        members = self.clusterer.members if self.clusterer else ()
        sampled = np.array([member.position for member in members if member.weight], np.int64)
        return np.concatenate([self.ledger.positions(), sampled[sampled >= self.oldest_teachable]])

    def copy(self) -> "ModelState":
        """Return a private copy, which belongs to the calling thread.

        Its clusterer may search, erase and be labelled. It mustn't learn, since it shares the original's counts.
        """
        twin = copy(self)
        twin.classifier, twin.ledger = self.classifier.copy(), self.ledger.copy()
        twin.order, twin.rehearsals = deepcopy(self.order), self.rehearsals.copy()
        twin.claim()
        twin.use_clusterer(self.clusterer and self.clusterer.copy())
        return twin

    def claim(self) -> None:
        super().claim()
        self.ledger.claim()

    def begin_sample(self, first: Features) -> None:
        """Make the clusterer anew for the sample's first message, which decides whether it is for words or records."""
        self.use_clusterer(self._new_clusterer(self.classifier.cluster_input.mixture_kind(first)))

    def use_clusterer(self, clusterer: Clusterer | None) -> None:
        """Take this clusterer, and point the classifier at its mixture. Call this after every search too."""
        self.check_owner()
        self.classifier.cluster_input.follow(clusterer.mixture if clusterer else None)
        self.clusterer = clusterer
        if meaning := self.classifier.meaning:
            meaning.follow(clusterer.mixture.generation if clusterer else 0, self._unlabelled_vectors)

    def use_label_rules(self, retired: Iterable[str]) -> None:
        """Give the classifier these retired classes, and the former names as the ledger has them now."""
        self.check_owner()
        self.classifier.follow_labels(self.ledger.renamed, retired)

    def take_sample(self, other: "ModelState") -> None:
        """Start from the clusters of a model that has the same features, so that its unlabelled messages count too."""
        if other.vector_length and not self.vector_length:
            self.begin_vectors(other.vector_length)
        self.born, self.sampled = other.oldest_teachable, other.sampled
        if other.clusterer:
            self._load_clusterer(
                deepcopy(other.clusterer.dump()) | {"labellings": []}, other.classifier.settings.clusters
            )
            self.use_clusterer(self.clusterer)

    def dump(self) -> Dump:
        return {
            "settings": self.classifier.settings.model_dump(),
            "born": self.born,
            "classes": dict(self.classifier.classes),
            "retired": sorted(self.classifier.label_rules.retired),
            "classifier": self.classifier.dump(),
            "clusters": self.clusterer.dump() if self.clusterer else None,
            "ledger": self.ledger.dump(),
            "order": self.order.dump(),
            "rehearsals": self.rehearsals.dump(),
            "sampled": self.sampled,
            "last_label": self.last_label,
        }

    def load(self, dump: Dump) -> None:
        """Take over what was learned, perhaps under other settings than this state's."""
        self.classifier.classes.update(dump["classes"])
        self.classifier.load(dump["classifier"])
        if dump["clusters"]:
            self._load_clusterer(dump["clusters"], dump["settings"]["clusters"])
        self.ledger.load(dump["ledger"])
        self.use_label_rules(dump["retired"])
        self.use_clusterer(self.clusterer)
        self.order.load(dump["order"])
        self.rehearsals.load(dump["rehearsals"])
        self.born, self.sampled, self.last_label = dump["born"], dump["sampled"], dump["last_label"]

    def _load_clusterer(self, dump: Dump, clusters_then: int | str) -> None:
        if clusterer := self._new_clusterer(dump["kind"]):
            clusterer.load(dump)
            if clusters_then != self.classifier.settings.clusters:
                clusterer.mixture.start_over()
            self.clusterer = clusterer

    def _unlabelled_vectors(self) -> Vectors | None:
        return self.clusterer.member_vectors(lambda keys: ~self.ledger.holds(keys)) if self.clusterer else None

    def _new_clusterer(self, kind: str) -> Clusterer | None:
        settings = self.classifier.settings
        if not settings.clusters:
            return None
        classes = None if settings.clusters == "auto" else settings.clusters
        return Clusterer(Mixture(kind, classes, None, settings.seed, self.classifier.cluster_input.patience))
