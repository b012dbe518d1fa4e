"""A shadow is compared with its leader on the same messages, which both predicted before they learned them.

The difference between their accuracies then depends only on the messages where they disagree, so it is known far better
than either accuracy is.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from streamnb.arrays.types import Dump, Keys

MOST_LABELLED, MOST_SAMPLED = 2000, 10_000
ENOUGH, OUTSIDE_LARGEST = 200, 10  # messages, and how many of those must be outside their commonest class
DEVIATIONS = 1.96  # for an interval of 95%


class BothPredictions(NamedTuple):
    """This is what the two models said of the message at this position, which stands for `weight` of the feed."""

    position: int
    weight: float
    leader: str | None
    shadow: str | None


class Difference(NamedTuple):
    """On so many messages, the shadow's accuracy is `lead` above its leader's, give or take the `uncertainty`."""

    messages: int
    leader_accuracy: float | None
    shadow_accuracy: float | None
    lead: float | None
    uncertainty: float | None
    verdict: Literal["too_few", "worse", "close", "better"]
    counts_unreported: bool  # whether messages that nobody reported count as right for the leader


class Comparison:
    """This keeps both predictions for the latest lessons and sampled messages, by key.

    It keeps no labels. Those are looked up when they are needed, so that corrections and undos count.
    """

    def __init__(self) -> None:
        self._against = ""  # the leader's section
        self._labelled: dict[int, BothPredictions] = {}
        self._sampled: dict[int, BothPredictions] = {}

    def start_over(self, against: str = "") -> None:
        self._against, self._labelled, self._sampled = against, {}, {}

    def add(self, against: str, messages: Iterable[tuple[int, bool, BothPredictions]]) -> None:
        """Add messages, each with its key and whether it is a lesson. `against` is the leader's section."""
        if against != self._against:
            self.start_over(against)
        for key, is_lesson, both in messages:
            self._sampled.pop(key, None)
            kept, most = (self._labelled, MOST_LABELLED) if is_lesson else (self._sampled, MOST_SAMPLED)
            kept[key] = both
            for oldest in list(islice(kept, most // 10)) if len(kept) > most else ():
                del kept[oldest]

    def difference(
        self, against: str, labels_of: Callable[[Keys], list[str | None]], has_only_reports: bool
    ) -> Difference:
        """Compare the two. `labels_of` gives the labels that are in force.

        While labels come only for the leader's mistakes, any other model would look better on those. So then the
        sampled messages of the same time count too, with the leader's prediction as their label.
        """
        labelled, sampled = (self._labelled, self._sampled) if against == self._against else ({}, {})
        truths = labels_of(np.array(list(labelled), np.uint64))
        cases = [(truth, both) for truth, both in zip(truths, labelled.values(), strict=True) if truth]
        if not has_only_reports:
            return _difference(cases, counts_unreported=False)
        if not sampled:
            return _difference([], counts_unreported=True)
        is_full = len(labelled) > MOST_LABELLED * 9 // 10
        since = max(next(iter(sampled.values())).position, next(iter(labelled.values())).position if is_full else 0)
        cases += [(both.leader, both) for both in sampled.values() if both.leader]
        return _difference([(truth, both) for truth, both in cases if both.position >= since], counts_unreported=True)

    def rename(self, old: str, new: str) -> None:
        for kept in (self._labelled, self._sampled):
            for key, (position, weight, *labels) in kept.items():
                kept[key] = BothPredictions(position, weight, *(new if each == old else each for each in labels))

    def dump(self) -> Dump:
        labelled, sampled = list(self._labelled.items()), list(self._sampled.items())
        return {"against": self._against, "labelled": labelled, "sampled": sampled}

    def load(self, dump: Dump) -> None:
        self._against = dump["against"]
        self._labelled, self._sampled = (
            {key: BothPredictions(*both) for key, both in dump[name]} for name in ("labelled", "sampled")
        )


def _difference(cases: list[tuple[str, BothPredictions]], counts_unreported: bool) -> Difference:
    """The uncertainty allows for one more disagreement than was seen, so that it is never 0."""
    if not cases:
        return Difference(0, None, None, None, None, "too_few", counts_unreported)
    rows = np.array([(both.weight, both.leader == truth, both.shadow == truth) for truth, both in cases])
    weights, gains = rows[:, 0], rows[:, 2] - rows[:, 1]
    of_leader, of_shadow = np.average(rows[:, 1:], axis=0, weights=weights).tolist()
    lead = of_shadow - of_leader
    uncertainty = DEVIATIONS * math.sqrt(((weights * (gains - lead)) ** 2).sum() + weights.mean() ** 2) / weights.sum()
    ((_, commonest),) = Counter(truth for truth, _ in cases).most_common(1)
    result = Difference(len(cases), of_leader, of_shadow, lead, float(uncertainty), "close", counts_unreported)
    if len(cases) < ENOUGH or len(cases) - commonest < OUTSIDE_LARGEST:
        return result._replace(verdict="too_few")
    return result._replace(verdict="worse" if lead < -uncertainty else "better" if lead > uncertainty else "close")
