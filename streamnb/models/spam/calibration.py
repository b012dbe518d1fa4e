"""Calibration turns the filter's score into a probability and a verdict, going by the scores of recent mail."""

import math

import numpy as np

from streamnb.arrays.kernels import chained, kernel
from streamnb.arrays.types import Dump, Floats
from streamnb.models import cutoff

RING_SIZE = 2000
REFIT_EVERY = 20
HAM_BELOW = -0.3
FIRST_CUTOFF, FIRST_WORST_CUTOFF = 0.4, 1.0  # until FEW_MESSAGES have been seen
FEW_MESSAGES, FEW_HAMS = 200, 3
SELECTIVE_SHARE = 0.5  # labels are selective when more than this share of them are for mistakes or unsure mail
SCORE, SPAM, WEIGHT, LESSON, WORST = range(5)  # a ring's rows. WORST is the score of the message's worst window
LIFT = 0.02  # scales what a bad window adds above the cut-off
LABELLED, EVERYTHING = range(2)  # the rings: one has only labelled mail, and the other has unreported mail too


class Calibration:
    """This fits Platt scaling, and a spam cut-off that loses at most `budget` of recent ham.

    Labels that come only for mistakes say nothing of how often the filter is right. While they do, mail
    that nobody reported counts as confirmed: here, and never in the counts.
    """

    def __init__(self, budget: float) -> None:
        self.budget = budget
        self.rings = np.zeros((2, 5, RING_SIZE))
        self.added = [0, 0]
        self.unlabelled = 0  # how many messages were observed without a label
        self.miss_rate = 0.0  # the share of recent labels that were for mistakes or unsure mail
        self.slope, self.intercept, self.cutoff = 5.0, 0.0, FIRST_CUTOFF
        self.worst_cutoff = FIRST_WORST_CUTOFF

    def combined_score(self, usual: float, worst: float) -> float:
        """Combine a message's usual score with that of its worst window.

        The window counts only if hardly any ham has one as bad. It then lifts the score to just above the cut-off, so
        that the mail ranks as the mildest of spam.
        """
        if usual <= self.cutoff and worst > self.worst_cutoff:
            return self.cutoff + LIFT * (worst - self.worst_cutoff)
        return usual

    def probability(self, score: float) -> float:
        return 1 / (1 + math.exp(-min(max(self.slope * score + self.intercept, -9.0), 9.0)))

    def verdict(self, score: float) -> str:
        return "spam" if score > self.cutoff else "ham" if score < HAM_BELOW else "unsure"

    def observe(self, lesson: int, score: float, worst: float, spam: bool) -> None:
        """Record a labelled message. `lesson` is any number below 2 ** 53 that tells it from the others."""
        if self.unlabelled:
            self.retract(lesson)
        self.miss_rate += ((self.verdict(score) != ("spam" if spam else "ham")) - self.miss_rate) / 30
        self._add_labelled(lesson, score, worst, spam)

    def observe_again(self, lesson: int, score: float, worst: float, spam: bool) -> None:
        """Record a rehearsed lesson's new score. It says nothing of how labels are chosen."""
        self.retract(lesson)
        self._add_labelled(lesson, score, worst, spam)

    def observe_unlabelled(self, lesson: int, score: float, worst: float, weight: float) -> None:
        """Record a message without a label, which stands for `weight` of them. Its verdict is taken to be right."""
        self.unlabelled += 1
        if (verdict := self.verdict(score)) != "unsure":
            self._add(EVERYTHING, score, verdict == "spam", weight, lesson, worst)

    def retract(self, lesson: int) -> None:
        """Stop counting what was recorded of this message."""
        self.rings[:, WEIGHT][self.rings[:, LESSON] == lesson] = 0

    def refit(self) -> None:
        """Fit the scaling and the cut-offs to the recent observations."""
        ring = EVERYTHING if self.miss_rate > SELECTIVE_SHARE else LABELLED
        added = self.added[ring]
        # The first half of a young filter's scores came from a much worse one.
        recent = min(added, max(added // 2, FEW_MESSAGES), RING_SIZE)
        observations = self.rings[ring].take(np.arange(added - recent, added), axis=1, mode="wrap")
        self.slope, self.intercept = _platt(observations, self.slope, self.intercept)
        usual = _cutoff(observations, self.budget, self.slope, self.intercept)
        if recent >= FEW_MESSAGES:
            self.cutoff, self.worst_cutoff = usual, _worst_cutoff(observations, self.budget, usual)

    def dump(self) -> Dump:
        return {
            "windows": self.rings,
            "added": self.added,
            "silent": self.unlabelled,
            "doubted": self.miss_rate,
            "slope": self.slope,
            "intercept": self.intercept,
            "cutoff": self.cutoff,
            "worst_cutoff": self.worst_cutoff,
        }

    def load(self, state: Dump) -> None:
        self.rings[:] = state["windows"]
        self.added, self.unlabelled = state["added"], state["silent"]
        self.worst_cutoff = state["worst_cutoff"]
        self.miss_rate, self.cutoff = state["doubted"], state["cutoff"]
        self.slope, self.intercept = state["slope"], state["intercept"]

    def _add_labelled(self, lesson: int, score: float, worst: float, spam: bool) -> None:
        for ring in (LABELLED, EVERYTHING):
            self._add(ring, score, spam, 1.0, lesson, worst)

    def _add(self, ring: int, *observation: float) -> None:
        self.rings[ring, :, self.added[ring] % RING_SIZE] = observation
        self.added[ring] += 1
        if ring == EVERYTHING and self.added[ring] % REFIT_EVERY == 0:
            self.refit()


@kernel
def _platt(observations: Floats, slope: float, intercept: float) -> tuple[float, float]:
    """Return a new slope and intercept, after bounded Newton steps on the log-loss.

    They are pulled towards a slope of 5 and no intercept.
    """
    for _ in range(30):
        by_slope, by_intercept = 0.1 * (slope - 5), intercept
        a, b, d = 0.1, 0.0, 1.0
        for i in range(observations.shape[1]):
            score, weight = observations[SCORE, i], observations[WEIGHT, i]
            p = 1 / (1 + math.exp(min(-slope * score - intercept, 50.0)))
            error, curve = weight * (p - observations[SPAM, i]), weight * p * (1 - p)
            by_slope, by_intercept = by_slope + error * score, by_intercept + error
            a, b, d = a + curve * score * score, b + curve * score, d + curve
        across = (d * by_slope - b * by_intercept) / (a * d - b * b)
        along = (a * by_intercept - b * by_slope) / (a * d - b * b)
        size = abs(across) + abs(along)
        slope, intercept = max(slope - across / max(size, 1.0), 0.5), intercept - along / max(size, 1.0)
        if size < 0.5:
            break
    return slope, intercept


@chained(cutoff)
def _cutoff(observations: Floats, budget: float, slope: float, intercept: float) -> float:
    """Return the lowest score above which the ham fits the budget. It is never below even odds, nor below 0.

    A quantile needs a few hams beyond it. Until it has them, each message counts by its probability of ham.
    """
    scores, lost = observations[SCORE], observations[WEIGHT] * (1 - observations[SPAM])
    allowed = budget * (lost.sum() + 1)
    if allowed < FEW_HAMS:
        for i in range(len(lost)):
            lost[i] = observations[WEIGHT, i] / (1 + math.exp(min(slope * scores[i] + intercept, 50.0)))
    else:
        allowed -= 1  # the k-th highest of n ham scores loses k / (n + 1) of future ham
    return cutoff.lowest_within(scores, lost, allowed, max(-intercept / slope, 0.0))


@chained(cutoff)
def _worst_cutoff(observations: Floats, budget: float, lowest: float) -> float:
    """Return the window score that only the budget's share of ham exceeds. One ham may, as it may be mislabelled."""
    hams = observations[WEIGHT] * (1 - observations[SPAM])
    return cutoff.lowest_within(observations[WORST], hams, max(budget / 2 * hams.sum(), 1.0), lowest)
