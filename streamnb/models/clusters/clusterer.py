"""The daemon's clusterer adds to a mixture what is needed to describe its classes and to label them."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from copy import copy
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Flags, Keys, Vectors
from streamnb.messages.predictions import ClusterPredictions
from streamnb.models.clusters.descriptions import distinctive_terms, typicality
from streamnb.models.clusters.mixture import BATCH, SAMPLE, Mixture

RECENT = 500  # a class's recent share is taken over so many messages
CONFIDENT = 0.9  # a confident member is in its class with at least this probability
TYPICAL, NAMING = 3, 40  # so many messages are shown, and so many are read for the names of distinctive words
FEW_ARRIVED, ARRIVAL = 15, 5  # a new subject has so many late members, and so many times its early ones
MOST_LABELLINGS = 100  # the earlier labelling actions that are remembered for each class
STILL_THERE = 0.01  # a new subject is reported while it has this share of the latest messages
NEW_FOR = 3 * SAMPLE  # a subject counts as new for so many sampled messages


class Member(NamedTuple):
    """A member is a message in the sample. It stands for `weight` messages of the feed, or for none once erased."""

    position: int
    key: int
    id: int
    alias: int
    sender: int
    time: float
    weight: float
    excerpt: Any
    user: int = 0
    text: int = 0
    cosenders: Sequence[int] = ()


class Clusterer:
    """A clusterer keeps a mixture, and knows which message each of the latest in the mixture's sample is.

    It also remembers how large each class has been, which classes arrived as new subjects, and who labelled them.
    """

    def __init__(self, mixture: Mixture) -> None:
        self.mixture = mixture
        self.members: deque[Member] = deque()  # the last of these is the last of the mixture's sample
        self.past: dict[int, tuple[float, float]] = {}  # size and first sighting, of members that left the sample
        self.fits: deque[float] = deque(maxlen=1000)  # held-out log-likelihood per feature
        self.fitted = 0
        self.arrived: dict[int, int] = {}  # the classes that came as new subjects, and when, by the sample's count
        self.arrivals = 0
        self.labellings: dict[int, list[int]] = {}  # the actions that labelled each class

    def locate(self, x: Features) -> ClusterPredictions:
        """Return each message's likeliest cluster, its probability and the message's novelty."""
        return self.mixture.locate(self.mixture.view(x))

    def learn(self, x: Features, members: list[Member]) -> None:
        """Add messages to the sample, and learn them. Give at most `mixture.room` at a time."""
        generation = self.mixture.generation
        for features, member in zip(self.mixture.view(x).split(), members, strict=True):
            self.members.append(member)
            if held_out := self.mixture.learn(features):
                self.fits.extend(held_out.fits.tolist())
                self.fitted += len(held_out.fits)
            if len(self.members) == SAMPLE + BATCH:
                self._retire_oldest()
        if self.mixture.generation > generation:
            self._note_arrivals()

    def searched(self, is_whole: bool) -> "Clusterer":
        """Return a copy that has done a whole search, or if not `is_whole`, that has only begun or ended one."""
        twin = self.copy()
        twin.mixture.search() if is_whole else twin.mixture.advance_search()
        if twin.mixture.generation > self.mixture.generation:
            twin._note_arrivals()
        return twin

    def note_labelling(self, cluster: int, action: int) -> None:
        """Remember that this action labelled this cluster, and forget the labellings of clusters that are gone."""
        living = {id: actions for id, actions in self.labellings.items() if id in self.mixture.ids}
        self.labellings = living | {cluster: [*living.get(cluster, [])[-MOST_LABELLINGS:], action]}

    def drop_excerpts(self, fits: Callable[[Member], bool]) -> None:
        """Drop the excerpts of the members that fit."""
        self.members = deque(each._replace(excerpt=None) if fits(each) else each for each in self.members)

    def erase(self, are_erased: list[bool]) -> None:
        """Blank the marked members, here and in the mixture's sample. `are_erased` has one flag for each member."""
        offsets = [offset for offset, is_erased in enumerate(are_erased, -len(self.members)) if is_erased]
        for offset in offsets:
            member = self.members[offset]
            self.members[offset] = Member(member.position, 0, 0, 0, 0, member.time, 0.0, None)
        if offsets:
            self.mixture.erase(offsets)

    def copy(self) -> "Clusterer":
        """Return a copy that can search or erase while this one goes on answering."""
        twin = copy(self)
        twin.mixture, twin.members = self.mixture.copy(), self.members.copy()
        return twin

    def member_vectors(self, are_wanted: Callable[[Keys], Flags]) -> Vectors | None:
        """Return the vectors of those members whose keys are wanted."""
        x = Features.stack(list(self.mixture.sample)[len(self.mixture.sample) - len(self.members) :])
        keys = np.array([member.key for member in self.members], np.uint64)
        return None if x.vectors is None else x.vectors[x.has_vector & are_wanted(keys)]

    def confident_members(self, cluster: int) -> list[Member]:
        """Return the members that belong to this cluster with a high probability."""
        return [member for id, p, member in self._assigned(len(self.members)) if id == cluster and p >= CONFIDENT]

    def growing(self) -> dict[int, float]:
        """Return the new subjects by id, each with its share of the latest messages."""
        new = [id for id, seen in self.arrived.items() if id in self.mixture.ids and self.mixture.seen - seen < NEW_FOR]
        if not new:
            return {}
        latest = self.mixture.assign(Features.stack(list(self.mixture.sample)[-RECENT:])).ids
        return {id: share for id in new if (share := float(np.mean(latest == id))) >= STILL_THERE}

    def describe(
        self, names: Callable[[Any], dict[int, str]], label_of: Callable[[Member], str | None]
    ) -> list[dict[str, Any]]:
        """Describe each cluster for people, the largest first.

        `names` gives the names of an excerpt's features, and `label_of` gives a member's label if it has one. A
        description's `typical` are excerpts.
        """
        assigned, growing = self._assigned(len(self.members)), self.growing()
        recent = Counter(id for id, _, _ in assigned[-RECENT:])
        features = dict(
            zip((member.position for member in reversed(self.members)), reversed(self.mixture.sample), strict=False)
        )
        described, events = [], self.mixture.events
        for column, cluster in enumerate(self.mixture.ids):
            members = [member for id, _, member in assigned if id == cluster]
            size, first = self.past.get(cluster, (0.0, members[0].time if members else None))
            readable = [member for member in members if member.excerpt]
            scores = typicality(events, Features.stack([features[member.position] for member in readable]), column)
            excerpts = [readable[row].excerpt for row in np.argsort(-scores, kind="stable")[:NAMING]]
            named = list(map(names, excerpts))
            described.append({
                "id": cluster,
                "size": round(size + sum(member.weight for member in members)),
                "recent_share": recent[cluster] / max(recent.total(), 1),
                "first_seen": first and datetime.fromtimestamp(first, UTC).isoformat(timespec="seconds"),
                "new": cluster in growing,
                "terms": distinctive_terms(events, column, {key: name for each in named for key, name in each.items()}),
                "typical": _without_near_copies(excerpts, [set(each.values()) for each in named]),
                "labels": dict(Counter(filter(None, map(label_of, members))).most_common()),
            })  # fmt: skip
        return sorted(described, key=lambda description: -description["size"])

    def dump(self) -> Dump:
        return {
            "kind": self.mixture.kind,
            "mixture": self.mixture.dump(),
            "members": list(self.members),
            "past": list(self.past.items()),
            "fits": list(self.fits),
            "fitted": self.fitted,
            "arrived": list(self.arrived.items()),
            "arrivals": self.arrivals,
            "labellings": list(self.labellings.items()),
        }

    def load(self, state: Dump) -> None:
        self.mixture.load(state["mixture"])
        self.members.extend(map(Member._make, state["members"]))
        self.past = {cluster: (size, first) for cluster, (size, first) in state["past"]}
        self.fits.extend(state["fits"])
        self.fitted = state["fitted"]
        self.arrived, self.labellings = dict(state["arrived"]), dict(state["labellings"])
        self.arrivals = state["arrivals"]

    def _retire_oldest(self) -> None:
        """Drop the oldest batch of members, after adding their weights to their classes' past sizes."""
        for cluster, _, leaving in self._assigned(BATCH):
            size, first = self.past.get(cluster, (0.0, leaving.time))
            self.past[cluster] = size + leaving.weight, first
        for _ in range(BATCH):
            self.members.popleft()
        self.past = {cluster: past for cluster, past in self.past.items() if cluster in self.mixture.ids}

    def _assigned(self, oldest: int) -> list[tuple[int, float, Member]]:
        """Return the class, its probability and the member, for each of the `oldest` members that isn't erased."""
        if not self.mixture.ids:
            return []
        start = len(self.mixture.sample) - len(self.members)
        ids, probabilities, _ = self.mixture.assign(
            Features.stack(list(islice(self.mixture.sample, start, start + oldest)))
        )
        assigned = zip(ids.tolist(), probabilities.tolist(), self.members, strict=False)
        return [(id, probability, member) for id, probability, member in assigned if member.weight]

    def _note_arrivals(self) -> None:
        """Record the new subjects: the classes that are in the sample's last third, and were hardly in the first.

        A new id isn't enough. Half of an old class gets one too, though its messages were there all along.
        """
        ids = [id for id, _, _ in self._assigned(len(self.members))]
        third = len(ids) // 3
        early, late = Counter(ids[:third]), Counter(ids[len(ids) - third :])
        new = [id for id in late if late[id] >= max(FEW_ARRIVED, ARRIVAL * (early[id] + 1)) and id not in self.arrived]
        self.arrived = {id: seen for id, seen in self.arrived.items() if id in self.mixture.ids}
        self.arrived |= dict.fromkeys(new, self.mixture.seen)
        self.arrivals += len(new)


def _without_near_copies(excerpts: list[Any], words: list[set[str]]) -> list[Any]:
    """Return the first few excerpts that aren't near copies of one another."""
    chosen: list[int] = []
    for row, own in enumerate(words):
        if len(chosen) < TYPICAL and all(2 * len(own & words[other]) <= len(own | words[other]) for other in chosen):
            chosen.append(row)
    return [excerpts[row] for row in chosen]
