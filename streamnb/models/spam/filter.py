"""The spam filter: multinomial counts, scored per feature and trained only near the margin."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamnb.features.sparse import Features, Floats, Ints, kernel
from streamnb.features.v1.spam import spam_features, spam_names
from streamnb.models.table import MASS, CountTable
from streamnb.models.textbook.bayes import Bayes, Explanation, named_terms
from streamnb.models.textbook.multinomial import Multinomial

LABELS = ("ham", "spam")
MARGIN = 1.0
ROUNDS = 3
STEP = 1 / 8  # weights are multiples of this, so that sums are exact and unlearning restores every bit


class Phrases(Multinomial):
    def features(self, x: Any) -> Features:
        return spam_features(x)

    def names(self, x: Any) -> dict[int, str]:
        return spam_names(x)


class Filter(Bayes):
    """Each known feature has the multinomial's log-odds l, and the score is the sum of l sqrt(|l| / 2)
    over 300 (n / 300) ** 0.8, where n is the number of features.

    The root lets telling features outvote many weak ones, and the divisor makes long and short mail
    comparable. A lesson gets the weight that brings its score towards `MARGIN`, or none if it is there.
    """

    def __init__(self, table: CountTable, alpha: float) -> None:
        super().__init__(Phrases(table, alpha))
        for label in LABELS:
            self.column(label)

    def score(self, x: Features) -> float:
        return self._terms(self.events.table.find(x.keys), 0, 0.0)[0]

    def weight(self, x: Features, label: Hashable, score: float) -> float:
        """The weight to learn a message with, given its score now."""
        column = LABELS.index(str(label))
        if weight := _step(score, column):
            rows = self.events.table.find(x.keys)
            for _ in range(ROUNDS - 1):
                if not (step := _step(self._terms(rows, column, weight)[0], column)):
                    break
                weight += step
        return weight

    def unlearn(self, x: Features, label: Hashable, weight: float = 1.0, age: int = 0) -> None:
        if weight:
            self.events.remove(x, self.column(label), weight, age)

    def explain(self, x: Features, names: Mapping[int, str], positive: Hashable = None) -> Explanation:
        score, terms = self._terms(self.events.table.find(x.keys), 0, 0.0)
        return Explanation("spam", "ham", score, 0.0, named_terms(x.keys, terms, names))

    def _terms(self, rows: Ints, column: int, weight: float) -> tuple[float, Floats]:
        table = self.events.table
        return _terms(table.counts, table.totals, table.scale, table.live, self.events.alpha, rows, column, weight)


def _step(score: float, column: int) -> float:
    shortfall = MARGIN - (score if column else -score)
    return math.ceil(min(shortfall, 2.0) / STEP) * STEP if shortfall > 0 else 0.0


@kernel
def _terms(
    counts: Floats, totals: Floats, scale: float, vocabulary: int, alpha: float, rows: Ints, column: int, weight: float
) -> tuple[float, Floats]:
    """The score and each feature's part in it, as if the message had been added to `column` with `weight`."""
    terms = np.empty(len(rows))
    if weight:
        vocabulary += int((rows < 0).sum())
    more_ham, more_spam = weight * (1 - column), weight * column
    # Without alpha V here, margin training runs away and learns one class for ever.
    ham_mass = totals[MASS, 0] * scale + more_ham * len(rows) + alpha * vocabulary
    spam_mass = totals[MASS, 1] * scale + more_spam * len(rows) + alpha * vocabulary
    balance, share = ham_mass / spam_mass, 1 / (300 * ((len(rows) + 1) / 300) ** 0.8)
    for i in range(len(rows)):  # without branches, so that the cache misses overlap
        row, present = np.uint64(max(rows[i], 0)), scale * (rows[i] >= 0)
        ham, spam = more_ham + alpha + counts[row, 0] * present, more_spam + alpha + counts[row, 1] * present
        terms[i] = spam * balance / ham
    _take_logarithms(terms)
    for i in range(len(rows)):
        terms[i] *= math.sqrt(abs(terms[i]) / 2) * share * ((rows[i] >= 0) | (weight > 0))
    return terms.sum(), terms


@kernel
def _take_logarithms(values: Floats) -> None:
    """log(m 2^e) = 2 atanh((m - 1) / (m + 1)) + e log 2, by its series, which vectorises as libm's can't."""
    bits, powers = values.view(np.int64), np.empty(len(values))
    for i in range(len(values)):
        power = (bits[i] - 0x3FE6A09E667F3BCD) >> 52  # the bits of the root of a half, where m starts
        bits[i], powers[i] = bits[i] - (power << 52), power
    for i in range(len(values)):
        s, series = (values[i] - 1) / (values[i] + 1), 0.0
        for odd in range(19, 0, -2):
            series = series * (s * s) + 2 / odd
        values[i] = s * series + powers[i] * math.log(2)
