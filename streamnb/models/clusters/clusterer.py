"""A model's clusterer, with what is needed to describe and to label its classes."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable
from copy import copy
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from streamnb.features.sparse import Features
from streamnb.models.clusters.mixture import BATCH, SAMPLE, Located, Mixture
from streamnb.models.table import MEAN, PARENT, VARIANCE, State

RECENT = 500  # messages behind a class's recent share
CONFIDENT = 0.9
TERMS = 10


class Member(NamedTuple):
    """A message in the sample. It stands for `weight` messages of the feed, or for none once it is erased."""

    position: int
    key: int
    id: int
    alias: int
    sender: int
    time: float
    weight: float
    excerpt: Any


class Clusterer:
    def __init__(self, mixture: Mixture) -> None:
        self.mixture = mixture
        self.members: deque[Member] = deque()  # the last of these is the last of the mixture's sample
        self.past: dict[int, tuple[float, float]] = {}  # size and first sighting, of members that left the sample
        self.fits: deque[float] = deque(maxlen=1000)  # held-out log-likelihood per feature
        self.fitted = 0

    def locate(self, x: Features) -> Located:
        return self.mixture.locate(self.mixture.view(x))

    def locate_and_learn(self, x: Features, rows: list[int], members: list[Member]) -> Located:
        """Locate each message as the classes are by its turn. The messages at `rows` are the `members`."""
        located, start, learned = [], 0, 0
        while start < len(x.ends):
            due = learned + self.mixture.room
            stop = rows[due - 1] + 1 if due <= len(rows) else len(x.ends)
            located.append(self.locate(x.rows(start, stop)))
            self.learn(x, rows[learned:due], members[learned:due])
            start, learned = stop, due
        return Located.join(located)

    def learn(self, x: Features, rows: list[int], members: list[Member]) -> None:
        sampled = self.mixture.view(x.select(np.array(rows, np.int64)))
        for features, member in zip(sampled.split(), members, strict=True):
            self.members.append(member)
            if held_out := self.mixture.learn(features):
                self.fits.extend(held_out.fits.tolist())
                self.fitted += len(held_out.fits)
            if len(self.members) == SAMPLE + BATCH:
                self._retire_oldest()

    def drop_excerpts(self, before: int) -> None:
        self.members = deque(each._replace(excerpt=None) if each.position < before else each for each in self.members)

    def erase(self, are_erased: list[bool]) -> None:
        """One flag for each member."""
        places = [place for place, is_erased in enumerate(are_erased, -len(self.members)) if is_erased]
        for place in places:
            member = self.members[place]
            self.members[place] = Member(member.position, 0, 0, 0, 0, member.time, 0.0, None)
        if places:
            self.mixture.erase(places)

    def copy(self) -> "Clusterer":
        twin = copy(self)
        twin.mixture, twin.members = self.mixture.copy(), self.members.copy()
        return twin

    def confident_members(self, cluster: int) -> list[Member]:
        return [member for id, p, member in self._assigned(len(self.members)) if id == cluster and p >= CONFIDENT]

    def describe(
        self, names: Callable[[Any], dict[int, str]], label_of: Callable[[Member], str | None]
    ) -> list[dict[str, Any]]:
        assigned = self._assigned(len(self.members))
        recent = Counter(id for id, _, _ in assigned[-RECENT:])
        described = []
        for column, cluster in enumerate(self.mixture.ids):
            members = [member for id, _, member in assigned if id == cluster]
            size, first = self.past.get(cluster, (0.0, members[0].time if members else None))
            excerpts = [member.excerpt for member in members[-40:] if member.excerpt]
            known = {key: name for excerpt in excerpts for key, name in names(excerpt).items()}
            described.append({
                "id": cluster,
                "size": round(size + sum(member.weight for member in members)),
                "recent_share": recent[cluster] / max(recent.total(), 1),
                "first_seen": first and datetime.fromtimestamp(first, UTC).isoformat(timespec="seconds"),
                "terms": self._telling(column, known),
                "labels": dict(Counter(filter(None, map(label_of, members))).most_common()),
            })  # fmt: skip
        return sorted(described, key=lambda description: -description["size"])

    def dump(self) -> State:
        return {
            "kind": self.mixture.kind,
            "mixture": self.mixture.dump(),
            "members": list(self.members),
            "past": list(self.past.items()),
            "fits": list(self.fits),
            "fitted": self.fitted,
        }

    def load(self, state: State) -> None:
        self.mixture.load(state["mixture"])
        self.members.extend(map(Member._make, state["members"]))
        self.past = {cluster: (size, first) for cluster, (size, first) in state["past"]}
        self.fits.extend(state["fits"])
        self.fitted = state["fitted"]

    def _retire_oldest(self) -> None:
        for cluster, _, leaving in self._assigned(BATCH):
            size, first = self.past.get(cluster, (0.0, leaving.time))
            self.past[cluster] = size + leaving.weight, first
        for _ in range(BATCH):
            self.members.popleft()
        self.past = {cluster: past for cluster, past in self.past.items() if cluster in self.mixture.ids}

    def _assigned(self, oldest: int) -> list[tuple[int, float, Member]]:
        if not self.mixture.ids:
            return []
        start = len(self.mixture.sample) - len(self.members)
        ids, probabilities, _ = self.mixture.assign(
            Features.stack(list(islice(self.mixture.sample, start, start + oldest)))
        )
        assigned = zip(ids.tolist(), probabilities.tolist(), self.members, strict=False)
        return [(id, probability, member) for id, probability, member in assigned if member.weight]

    def _telling(self, column: int, names: dict[int, str]) -> list[str]:
        """Words and values that are common here and rare elsewhere, and numbers far from their overall mean."""
        table = self.mixture.events.table
        here, elsewhere = table.lessons[column] + 1e-9, table.lessons.sum() - table.lessons[column] + 1
        rows: Iterable[int] = table.find(np.array(list(names), np.uint64)).tolist()
        ranked = []
        for (key, name), row in zip(names.items(), rows, strict=True):
            if row < 0 or not table.counts[row, column]:
                continue
            counts = table.counts[row] * table.scale
            if table.about[row, PARENT] >= 0 and key % 2:
                means, deviation = table.moments[row, :, MEAN], math.sqrt(table.moments[row, column, VARIANCE])
                gap = abs(means[column] - np.average(means, weights=counts))
                ranked.append(
                    (gap / (deviation + 1e-9), f"{name.rpartition('=')[0]}={means[column]:.4g} ± {deviation:.2g}")
                )
            else:
                rate = counts[column] / here
                ranked.append(
                    (rate * math.log((rate + 0.01) / ((counts.sum() - counts[column]) / elsewhere + 0.01)), name)
                )
        return [name[:80] for worth, name in sorted(ranked, reverse=True)[:TERMS] if worth >= 0]
