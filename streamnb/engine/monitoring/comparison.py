"""A shadow is compared with its leader on the same messages, which both predicted before they learned them.

The difference between their accuracies then depends only on the messages where they disagree, so it is known far better
than either accuracy is. The hard part is that labels go mostly to the leader's mistakes and doubts, on which any other
model looks good. So the comparison first works out which of the labels are a fair sample of the feed.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from streamnb.arrays.types import Dump, Keys
from streamnb.engine.monitoring.label_selection import LOT

LATEST = 2000  # lessons are compared, or all that are kept if a class is too rare among those
MOST_LABELLED, MOST_SAMPLED = 20_000, 10_000
ENOUGH, ENOUGH_OF_OTHERS = 200, 10  # messages, and how many of those must be outside their commonest class
DEVIATIONS = 1.96  # for an interval of 95%
UNFAIR_DEVIATIONS, UNFAIR_RATIO = 3.0, 1.3  # by which labelled messages are disputed more often than the others
LEAST_REPORTED = 0.2  # of the leader's mistakes
LEAST_RIGHT = 0.5  # a leader that is right on fewer of its labels may be hearing only of mistakes


class BothPredictions(NamedTuple):
    """This is what the two models said of the message at this position, which stands for `weight` of the feed."""

    position: int
    weight: float
    leader: str | None
    shadow: str | None  # which is None if it couldn't take the message


class _Case(NamedTuple):
    key: int
    truth: str | None  # None for a sampled message without a label
    said: BothPredictions


class Difference(NamedTuple):
    """On so many messages, the shadow's accuracy is `lead` above its leader's, give or take the `uncertainty`."""

    messages: int = 0
    leader_accuracy: float | None = None
    shadow_accuracy: float | None = None
    lead: float | None = None
    uncertainty: float | None = None
    verdict: Literal["too_few", "undecided", "worse", "close", "better"] = "too_few"
    counts_unreported: bool = False  # whether messages without a label count as right for the leader


class LeadersLabels(NamedTuple):
    """This is what the comparison needs to know of the leader."""

    section: str
    labels_of: Callable[[Keys], list[str | None]]  # gives the labels that are in force
    has_only_reports: bool
    has_sample: bool
    is_healthy: bool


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

    def difference(self, leader: LeadersLabels) -> Difference:
        """Compare the two on the latest lessons, or on more if those are too few to tell."""
        if leader.section != self._against:
            return Difference()
        found = self._on_latest(LATEST, leader)
        is_too_few = found.verdict == "too_few" and len(self._labelled) > LATEST
        return self._on_latest(MOST_LABELLED, leader) if is_too_few else found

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

    def _on_latest(self, most: int, leader: LeadersLabels) -> Difference:
        keys = list(self._labelled)[-most:]
        truths = leader.labels_of(np.array(keys, np.uint64))
        labelled = [_Case(key, truth, self._labelled[key]) for key, truth in zip(keys, truths, strict=True) if truth]
        if not leader.has_sample:
            found = _on_cases(labelled)
            is_doubtful = found.verdict in ("close", "better") and (found.leader_accuracy or 0.0) < LEAST_RIGHT
            return found._replace(verdict="undecided") if is_doubtful else found
        start = next(iter(self._sampled.values())).position if self._sampled else math.inf
        if len(keys) < len(self._labelled):
            start = max(start, self._labelled[keys[0]].position)
        unlabelled = [_Case(key, None, both) for key, both in self._sampled.items() if both.position >= start]
        meanwhile = [case for case in labelled if case.said.position >= start]
        if not (leader.has_only_reports or _are_unfair(meanwhile, unlabelled, leader.is_healthy)):
            return _on_cases(labelled)
        by_lot = [case for case in meanwhile if case.key % 2**32 < LOT * 2**32]  # as `review` draws a fifth
        found, is_reviewed = _with_unlabelled(meanwhile, unlabelled), len(by_lot) > 2 * LOT * len(meanwhile)
        return _on_cases(by_lot) if is_reviewed and (len(by_lot) >= ENOUGH or found.verdict == "undecided") else found


def _are_unfair(labelled: list[_Case], unlabelled: list[_Case], is_leader_healthy: bool) -> bool:
    """Say whether the labels are no fair sample of the feed.

    They aren't if the two disagree clearly more often on those, or if most contradict a leader that is healthy.
    """
    if not (labelled and unlabelled):
        return False
    ours, usual = (np.mean([case.said.leader != case.said.shadow for case in each]) for each in (labelled, unlabelled))
    deviation = math.sqrt(ours * (1 - ours) / len(labelled) + usual * (1 - usual) / len(unlabelled))
    are_mistakes = np.mean([case.said.leader == case.truth for case in labelled]) < LEAST_RIGHT and is_leader_healthy
    return bool(are_mistakes or ours > max(UNFAIR_RATIO * usual, usual + UNFAIR_DEVIATIONS * deviation))


def _with_unlabelled(labelled: list[_Case], unlabelled: list[_Case]) -> Difference:
    """Take the leader to be right wherever there is no label, which is the worst case for the shadow.

    So a shadow is only called worse if it would still be so with the mistakes that nobody may have reported.
    """
    cases = [*labelled, *(case._replace(truth=case.said.leader) for case in unlabelled if case.said.leader)]
    found = _on_cases(cases)._replace(counts_unreported=True)
    if found.verdict != "worse" or found.lead is None or found.uncertainty is None:
        return found
    mended = sum(case.said.shadow == case.truth != case.said.leader for case in labelled)
    unreported = (mended + 1) * (1 / LEAST_REPORTED - 1) / sum(case.said.weight for case in cases)
    return found if found.lead + 2 * unreported < -found.uncertainty else found._replace(verdict="undecided")


def _on_cases(cases: list[_Case]) -> Difference:
    """The uncertainty allows for one more disagreement than was seen, so that it is never 0."""
    if not cases:
        return Difference()
    rows = np.array([(said.weight, said.leader == truth, said.shadow == truth) for _, truth, said in cases])
    weights, gains = rows[:, 0], rows[:, 2] - rows[:, 1]
    of_leader, of_shadow = np.average(rows[:, 1:], axis=0, weights=weights).tolist()
    lead = of_shadow - of_leader
    uncertainty = DEVIATIONS * math.sqrt(((weights * (gains - lead)) ** 2).sum() + weights.mean() ** 2) / weights.sum()
    found = Difference(len(cases), of_leader, of_shadow, lead, float(uncertainty))
    ((_, commonest),) = Counter(case.truth for case in cases).most_common(1)
    if len(cases) < ENOUGH or len(cases) - commonest < ENOUGH_OF_OTHERS:
        return found
    return found._replace(verdict="worse" if lead < -uncertainty else "better" if lead > uncertainty else "close")
