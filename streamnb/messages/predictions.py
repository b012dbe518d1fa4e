"""These types hold what a model says of messages, and why."""

from collections.abc import Mapping, Sequence
from operator import ne
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Flags, Floats, Ints, Keys

VERDICTS = ("ham", "unsure", "spam")


class Predictions(NamedTuple):
    """Predictions have a row for each message. Those of a model that has learned nothing have no `labels`."""

    labels: Sequence[str]
    probabilities: Floats  # a column for each label
    best: Ints  # the column of the label that is predicted
    scores: Floats
    verdicts: Ints | None = None  # indices into VERDICTS, from a model that gives them
    evidence: Features | None = None  # the features that counted most, with their parts of the score
    sure: Flags | None = None  # the engine fills this in, unless there are verdicts
    flagged: Flags | None = None  # and this, if the model has a positive class
    familiarities: Floats | None = None  # the share of each message's features that the model knows, if it can tell
    distances: Floats | None = None  # of each message's vector from the nearest class, or negative without one

    @classmethod
    def blank(cls, rows: int) -> "Predictions":
        """Return the predictions of a model that has learned nothing."""
        return cls((), np.zeros((rows, 0)), np.zeros(rows, np.int64), np.zeros(rows))

    @classmethod
    def join(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Concatenate parts that have the same labels, and neither verdicts nor evidence."""
        familiarities = [part.familiarities for part in parts if part.familiarities is not None]
        return cls(
            parts[0].labels,
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.best for part in parts]),
            np.concatenate([part.scores for part in parts]),
            familiarities=np.concatenate(familiarities) if familiarities else None,
        )

    def select(self, rows: Ints) -> "Predictions":
        return Predictions(
            self.labels,
            self.probabilities[rows],
            self.best[rows],
            self.scores[rows],
            None if self.verdicts is None else self.verdicts[rows],
            None if self.evidence is None else self.evidence.select(rows),
            None if self.sure is None else self.sure[rows],
            None if self.flagged is None else self.flagged[rows],
            None if self.familiarities is None else self.familiarities[rows],
            None if self.distances is None else self.distances[rows],
        )

    def predicted(self) -> list[str | None]:
        """Return the label that is predicted for each message, or None where the model has no labels."""
        labels: Sequence[str | None] = self.labels or [None]
        return list(map(labels.__getitem__, self.best.tolist()))

    def are_against(self, labels: Sequence[str | None]) -> Flags:
        """Say which predictions are confident of another label than these: by their verdicts, or by being sure."""
        confident = self.sure if self.verdicts is None else self.verdicts != VERDICTS.index("unsure")
        differ = np.array(list(map(ne, self.predicted(), labels)), np.bool_)
        return differ & (False if confident is None else confident)

    def named_verdicts(self) -> list[str | None]:
        """Return each message's verdict by name, or None where the model gives no verdicts."""
        if self.verdicts is None:
            return [None] * len(self.scores)
        return list(map(VERDICTS.__getitem__, self.verdicts.tolist()))


class ClusterPredictions(NamedTuple):
    """Cluster predictions give each message's cluster id, or -1 while there is none, and that cluster's probability."""

    ids: Ints
    probabilities: Floats
    novelties: Floats  # how many standard deviations worse than usual it fits

    @classmethod
    def nowhere(cls, rows: int) -> "ClusterPredictions":
        """Return the predictions for messages that are in no cluster."""
        return cls(np.full(rows, -1), np.zeros(rows), np.zeros(rows))

    def select(self, rows: Ints | slice) -> "ClusterPredictions":
        return ClusterPredictions(self.ids[rows], self.probabilities[rows], self.novelties[rows])


class Explanation(NamedTuple):
    """An explanation says why a message leans to `label` rather than `against`.

    `baseline` plus all the terms is `score`. The baseline is what an empty message would score. Terms are in order of
    size, and positive ones count for `label`.
    """

    label: Any
    against: Any
    score: float
    baseline: float
    terms: list[tuple[str, float]]


def named_terms(keys: Keys, weights: Floats, names: Mapping[int, str]) -> list[tuple[str, float]]:
    """Return the name and the weight of each feature whose weight isn't zero, with the largest in size first."""
    terms = ((names.get(key, "?"), weight) for key, weight in zip(keys.tolist(), weights.tolist(), strict=True))
    return sorted((term for term in terms if term[1]), key=lambda term: -abs(term[1]))
