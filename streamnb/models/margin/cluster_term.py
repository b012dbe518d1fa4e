"""What the clusters say of the classes, which is how a margin model learns from messages without labels.

The term of class y is log of the sum over clusters k of P(k | x) P(y | k) / P(y), where P(y | k) is counted over the
latest lessons, each in its likeliest cluster. They are kept, and sorted again whenever the clusters are replaced.
"""

import math
from copy import copy
from typing import NamedTuple

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Floats, Ints, Keys
from streamnb.features.roles import RAW, WORD, with_role
from streamnb.models.clusters.em import expect_gently
from streamnb.models.clusters.mixture import WORDS, Mixture

KEPT = 3000  # lessons
IMAGINED = 1.0  # lessons in each cluster, shared out as the classes are
TEMPERED = 20.0  # words that a text counts for at most, or it would be all in one cluster
NOWHERE = -1
_NO_SHARES = np.zeros((0, 0))


class Tally(NamedTuple):
    """The kept lessons take the slots in turn. A slot counts if it has both a cluster and a class's place."""

    counts: Floats  # a row for each cluster, and a column for each place
    clusters: Ints
    places: Ints
    added: Ints  # one number: how many lessons there have been


def clustered(x: Features, mixture: Mixture) -> Features:
    """A record's raw values, or a text's first words."""
    return with_role(x, RAW if mixture.kind == "mixed" else WORD).head(WORDS)


class Hints:
    def __init__(self) -> None:
        self.tally = Tally(np.zeros((0, 0)), np.full(KEPT, NOWHERE), np.full(KEPT, NOWHERE), np.zeros(1, np.int64))
        self.keys: Keys = np.zeros(KEPT, np.uint64)
        self.contents = [b""] * KEPT  # each lesson's features, as the clusterer sees them
        self.mixture: Mixture | None = None
        self.generation = 0

    def following(self, mixture: Mixture | None) -> "Hints":
        """These hints for those clusters. Scoring may go on with the old ones meanwhile."""
        twin = copy(self)
        twin.mixture, twin.generation = mixture, mixture.generation if mixture else 0
        if twin.generation != self.generation:
            x = self._features()
            shares = twin.shares(x)
            clusters = (
                np.where(x.lengths > 0, shares.argmax(axis=1), NOWHERE) if shares.size else np.full(KEPT, NOWHERE)
            )
            twin.tally = self.tally._replace(clusters=clusters)
            twin._recount(shares.shape[1], self.tally.counts.shape[1])
        return twin

    def view(self, x: Features) -> Features:
        return clustered(x, self.mixture) if self.mixture else x.head(0)

    def shares(self, x: Features) -> Floats:
        """P(k | x), with no columns while there are no clusters."""
        if not self.mixture or not self.mixture.ids:
            return np.zeros((len(x.ends), 0))
        events = self.mixture.events
        return expect_gently(events, x, _NO_SHARES, TEMPERED if events.width == 1 else math.inf)

    def keep(self, x: Features, keys: Keys) -> None:
        """The contents of the lessons that were tallied last."""
        slots = (self.tally.added[0] - len(keys) + np.arange(len(keys))) % KEPT
        self.keys[slots[-KEPT:]] = keys[-KEPT:]
        for slot, content in zip(slots.tolist(), _packed(x), strict=True):
            self.contents[slot] = content

    def forget(self, key: int) -> None:
        for slot in np.flatnonzero(self.keys == np.uint64(key)).tolist():
            _vacate(self.tally, slot)
            self.keys[slot], self.contents[slot] = 0, b""

    def set_places(self, places: int, dropped: int | None = None) -> None:
        """After classes were added, or one was `dropped` and the later ones moved up."""
        if dropped is not None:
            self.tally.places[self.tally.places == dropped] = NOWHERE
            self.tally.places[self.tally.places > dropped] -= 1
        self._recount(len(self.tally.counts), places)

    def dump(self) -> Dump:
        x = self._features()
        return {
            "counts": self.tally.counts,
            "clusters": self.tally.clusters,
            "places": self.tally.places,
            "added": self.tally.added,
            "keys": self.keys,
            "generation": self.generation,
            "features": {"keys": x.keys, "values": x.values, "ends": x.ends},
        }

    def load(self, state: Dump) -> None:
        self.tally = Tally(state["counts"], state["clusters"], state["places"], state["added"])
        self.generation, features = state["generation"], state["features"]
        self.keys, self.contents = (
            state["keys"],
            _packed(Features(features["keys"], features["values"], features["ends"])),
        )

    def _features(self) -> Features:
        keys, values = np.frombuffer(b"".join(self.contents), np.uint64).reshape(-1, 2).T
        return Features(keys.copy(), values.copy().view(np.float64), np.cumsum(list(map(len, self.contents))) // 16)

    def _recount(self, clusters: int, places: int) -> None:
        tally = self.tally._replace(counts=np.zeros((clusters, places)))
        is_counted = (tally.clusters != NOWHERE) & (tally.places != NOWHERE)
        np.add.at(tally.counts, (tally.clusters[is_counted], tally.places[is_counted]), 1)
        self.tally = tally


def _packed(x: Features) -> list[bytes]:
    """Each message as pairs of a key and a value."""
    pairs, ends = np.column_stack([x.keys, x.values.view(np.uint64)]).tobytes(), (16 * x.ends).tolist()
    return [pairs[start:stop] for start, stop in zip([0, *ends], ends, strict=False)]


@kernel
def fill_term(tally: Tally, shares: Floats, sizes: Floats, term: Floats) -> None:
    """`sizes` are the classes' lessons."""
    term[:] = 0.0
    alike = 0.0  # the part that is the same for all classes
    for k in range(len(shares)):
        if shares[k] > 1e-4:
            weight = shares[k] / (tally.counts[k].sum() + IMAGINED)
            alike += weight * IMAGINED
            for c in range(len(sizes)):
                term[c] += weight * tally.counts[k, c]
    lessons = sizes.sum()
    for c in range(len(sizes)):
        if term[c]:
            term[c] = math.log(1 + term[c] * lessons / (max(sizes[c], 1.0) * alike))


@kernel
def tally_lesson(tally: Tally, shares: Floats, place: int) -> None:
    slot = tally.added[0] % KEPT
    _vacate(tally, slot)
    tally.added[0] += 1
    tally.places[slot] = place
    if len(shares):
        tally.clusters[slot] = shares.argmax()
        tally.counts[tally.clusters[slot], place] += 1


@kernel
def _vacate(tally: Tally, slot: int) -> None:
    if tally.clusters[slot] != NOWHERE and tally.places[slot] != NOWHERE:
        tally.counts[tally.clusters[slot], tally.places[slot]] -= 1
    tally.clusters[slot] = tally.places[slot] = NOWHERE
