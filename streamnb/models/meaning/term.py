"""This module keeps the Gaussian model's state around its kernel, and decides when it is fitted again."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from streamnb.arrays.dense import unit_rows
from streamnb.arrays.types import Dump, Floats, Ints, Vectors
from streamnb.models.meaning import em, kernel, sums, whitening
from streamnb.models.meaning.kernel import CHANGES, NO_MEAN, Geometry, MeaningScores
from streamnb.models.meaning.priors import VectorsByLabel, class_priors, weight_of_names
from streamnb.models.meaning.sums import VectorSums

REFIT_SHARE = 3  # a refit is due when the lessons, or the classes, have grown by one part in so many
MOST_CHANGES = 2000


class MeaningTerm:
    """This is a Gaussian model of vectors that all have this `length`. Its classes are in the margin learner's order.

    `sums` depends on the lessons alone. `geometry` follows from them, from the descriptions and names, and from the
    unlabelled `sample`, as they were at the last refit. Only counts decide when that is, so replicas agree.
    """

    def __init__(self, length: int, labels: Sequence[Any]) -> None:
        self.length, self.labels = length, list(labels)
        self.sums = VectorSums.blank(length, len(labels))
        self.descriptions: dict[Any, Vectors] = {}
        self.names: dict[Any, Vectors] = {}
        self.name_weight = 0.0
        self.sample: Vectors = np.zeros((0, length), np.int8)
        self.generation = 0  # of the mixture that the sample was taken from
        self.geometry: Geometry
        self.refit()

    def score_and_add(
        self, vectors: Vectors | None, class_indices: Ints, weights: Floats, decay: float
    ) -> MeaningScores:
        """Score each message, and add it to its class before the next. Each lesson fades the others by `decay`."""
        rows, done = len(class_indices), 0
        vectors = np.zeros((rows, self.length), np.int8) if vectors is None else vectors
        scores = MeaningScores.blank(rows, len(self.labels))
        while done < rows:
            rest = vectors[done:], class_indices[done:], weights[done:], decay
            unscored = MeaningScores._make(column[done:] for column in scores)
            done += kernel.score_and_add(self.sums, self.priors, self.geometry, *rest, unscored)
            self.refit_if_due()
        return scores

    def subtract(self, vector: Vectors, class_index: int, weight: float, comes_back: bool) -> None:
        """Take back a lesson's vector, whose weight has faded to this. One that `comes_back` hastens no refit."""
        sums.count(self.sums, vector, class_index, weight, -1)
        self.geometry.until_refit[CHANGES] += 1 if comes_back else -1
        kernel.update_means(self.sums, self.priors, self.geometry, class_index)

    def set_classes(self, labels: Sequence[Any], dropped: int | None = None) -> None:
        """Follow the learner's classes, after some were added at the end, or the one at an index was `dropped`."""

        def fitted(array: Any, axis: int = 0, each: int = 1, blank: float = 0.0) -> Any:
            if dropped is not None:
                return np.ascontiguousarray(np.delete(array, range(each * dropped, each * (dropped + 1)), axis))
            widths = [(0, each * len(labels) - size if at == axis else 0) for at, size in enumerate(array.shape)]
            return np.pad(array, widths, constant_values=blank)

        self.labels, counted, geometry = list(labels), self.sums, self.geometry
        self.sums = counted._replace(
            by_class=fitted(counted.by_class), weights=fitted(counted.weights), lessons=fitted(counted.lessons)
        )
        self.geometry = geometry._replace(
            unlabelled=em.Unlabelled._make(map(fitted, geometry.unlabelled)),
            biases=fitted(geometry.biases),
            directions=fitted(geometry.directions, axis=1, each=2),
            lengths=fitted(geometry.lengths, each=2, blank=NO_MEAN),
        )
        self._set_priors()

    def rename(self, old: Any, new: Any) -> None:
        """A class keeps its description. Its new name comes with its next lesson."""
        self.labels = [new if label == old else label for label in self.labels]
        if old in self.descriptions:
            self.descriptions.setdefault(new, self.descriptions.pop(old))
        self.names.pop(old, None)
        self.refit()

    def merge(self, old: Any, into: Any) -> None:
        """Add one class's sums to another's, which keeps its own description if it has one. `old` is dropped next."""
        source, target = self.labels.index(old), self.labels.index(into)
        for sums_by_class in (self.sums.by_class, self.sums.weights, self.sums.lessons):
            sums_by_class[target] += sums_by_class[source]
        if old in self.descriptions:
            self.descriptions.setdefault(into, self.descriptions.pop(old))

    def unnamed(self, labels: Iterable[Any]) -> list[Any]:
        """Return those of the labels that have neither a description nor a name's vector."""
        return [label for label in labels if label not in self.names and label not in self.descriptions]

    def add_name(self, label: Any, vector: Vectors) -> None:
        """Take the vector of a label that is about to be learned."""
        self.names[label] = vector
        self._set_priors()

    def follow(self, generation: int, unlabelled: Callable[[], Vectors | None]) -> None:
        """Take the clusterer's unlabelled messages anew whenever its clusters have been replaced."""
        if generation != self.generation:
            sample = unlabelled()
            self.generation, self.sample = generation, self.sample[:0] if sample is None else sample
            if self.geometry.unlabelled.weights.any() or self._needs_sample:
                self.refit()

    def purge(self) -> None:
        """Drop what is left of lessons that were taken back: their classes' names, and their part in the geometry."""
        self.names = {label: self.names[label] for label in self.labels if label in self.names}
        self.refit()

    def refit_if_due(self) -> None:
        if kernel.is_due(self.geometry):
            self.refit()

    def refit(self) -> None:
        """Work out the whitening and every class's means from the sums, the priors and the sample."""
        counted, classes, width = self.sums, len(self.labels), self.sums.by_class.shape[1]
        named = [c for c, label in enumerate(self.labels) if label in self.names and counted.weights[c] > 0]
        names = np.array([self.names[self.labels[c]] for c in named], np.int8)
        self.name_weight = weight_of_names(names, counted.by_class[named, : self.length] / counted.weights[named, None])
        self._set_priors()
        having = self._having_means
        until_refit = [min(counted.lessons.sum() // REFIT_SHARE, MOST_CHANGES), len(having) // REFIT_SHARE]
        self.geometry = Geometry(
            whitening=whitening.fit(counted, self.length),
            centres=np.zeros((2, width), np.float32),
            unlabelled=em.Unlabelled.blank(classes, width),
            directions=np.zeros((width, 2 * classes), np.float32),
            lengths=np.full(2 * classes, NO_MEAN),
            biases=np.zeros(classes),
            until_refit=np.maximum(until_refit, 1),
        )
        if self._needs_sample:
            self._fit_unlabelled(having)
        if len(having):
            means = [kernel.both_means(counted, self.priors, self.geometry, c)[:2] for c in having.tolist()]
            self.geometry.centres[:] = np.mean(means, axis=0)
        for c in having.tolist():
            kernel.update_means(counted, self.priors, self.geometry, c)

    def dump(self) -> Dump:
        by_label = {"descriptions": self.descriptions, "names": self.names}
        return {
            "length": self.length,
            "sums": self.sums._asdict(),
            "geometry": self.geometry._asdict() | {"unlabelled": self.geometry.unlabelled._asdict()},
            **{key: {"labels": list(each), "vectors": self._stacked(each)} for key, each in by_label.items()},
            "name_weight": self.name_weight,
            "sample": self.sample,
            "generation": self.generation,
        }

    @classmethod
    def from_dump(cls, state: Dump, labels: Sequence[Any]) -> "MeaningTerm":
        term = cls.__new__(cls)
        term.length, term.labels, term.name_weight = state["length"], list(labels), state["name_weight"]
        geometry = state["geometry"] | {"unlabelled": em.Unlabelled(**state["geometry"]["unlabelled"])}
        term.sums, term.geometry = VectorSums(**state["sums"]), Geometry(**geometry)
        term.descriptions, term.names = (
            dict(zip(state[key]["labels"], state[key]["vectors"], strict=True)) for key in ("descriptions", "names")
        )
        term.sample, term.generation = state["sample"], state["generation"]
        term._set_priors()
        return term

    @property
    def _having_means(self) -> Ints:
        """The indices of the classes that have a lesson with a vector, or a description."""
        return np.flatnonzero((self.sums.weights * self.sums.scale > 0) | (self.priors.is_description > 0))

    @property
    def _needs_sample(self) -> bool:
        """Whether there are unlabelled messages, and a class that has too few lessons to do without them."""
        lessons = self.sums.weights[self._having_means] * self.sums.scale
        return len(lessons) > 1 and len(self.sample) > 0 and em.reliance(lessons.min()) > 0

    def _stacked(self, vectors: VectorsByLabel) -> Vectors:
        return np.array(list(vectors.values()), np.int8).reshape(len(vectors), self.length)

    def _set_priors(self) -> None:
        self.priors = class_priors(self.labels, self.descriptions, self.names, self.name_weight, self.length)

    def _fit_unlabelled(self, having: Ints) -> None:
        """Share the sample out among the classes that have a mean."""
        geometry, lessons = self.geometry, self.sums.weights[having] * self.sums.scale
        firsts = [kernel.first_mean(self.sums, self.priors, geometry.whitening, c) for c in having.tolist()]
        means, weights = map(np.array, zip(*firsts, strict=True))
        sample = whitening.whiten_rows(geometry.whitening, unit_rows(self.sample))
        whole, found = geometry.unlabelled, em.fit(sample, means, weights, lessons, self.length)
        whole.means[having], whole.weights[having], whole.log_shares[having] = found
