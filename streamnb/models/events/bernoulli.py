"""In the Bernoulli event model, each word of the vocabulary is either present in a message or absent."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Ints
from streamnb.models.events.base import IMPOSSIBLE, Events
from streamnb.models.table import CountTable


class Bernoulli(Events):
    """This estimates P(w | c) = (d_wc + alpha) / (d_c + 2 alpha), and every absent word contributes 1 minus that.

    The sum over absent words depends only on how many words have each count, so each class keeps that
    histogram, and a lesson costs the number of distinct counts instead of the size of the vocabulary.
    """

    def __init__(self, table: CountTable, alpha: float) -> None:
        super().__init__(table, alpha)
        # Each class's histogram: the distinct counts above 0, and how many words have each.
        self._tallies: dict[int, tuple[Floats, Floats]] = {}
        self._tidied = -1  # the histograms are valid while the table's `tidied` equals this

    def features(self, x: Any) -> Features:
        return _present(super().features(x))

    def features_many(self, xs: Sequence[Any]) -> Features:
        return _present(super().features_many(xs))

    def add(self, x: Features, shares: Floats) -> None:
        if len(shares) > 1:
            self._tallies.clear()
        self._change_counts(x, np.flatnonzero(shares[:1]), lambda: self.table.add(_present(x), shares))

    def remove(self, x: Features, column: int, weight: float, age: int) -> None:
        self._change_counts(x, [column], lambda: self.table.remove(_present(x), {column: weight}, age))

    def log_likelihood(self, x: Features) -> Floats:
        table, lessons = self.table, self.table.lessons
        all_absent = np.array(
            [
                _all_absent(*self._histogram(c), table.scale, lessons[c], self.alpha, table.live)
                for c in range(len(lessons))
            ]
        )
        return _log_likelihood(table.counts, table.scale, lessons, self.alpha, all_absent, table.find(x.keys), x.ends)

    def probability(self, feature: Any, value: Any) -> Floats:
        _, (log_odds,) = self.contributions(self._one_word(feature))
        return np.asarray(np.exp(-np.logaddexp(0, -log_odds if value else log_odds)))

    def log_prior(self) -> float:
        if not self.alpha:
            return 0.0
        present = (self._counts() + self.alpha) / (self.table.lessons + 2 * self.alpha)
        return self.alpha * float(np.log(present * (1 - present)).sum())

    def log_marginal(self) -> float:
        return _log_beta(self._counts(), self.table.lessons, self.alpha)

    def _counts(self) -> Floats:
        return self.table.counts[: self.table.used] * self.table.scale

    def _histogram(self, column: int) -> tuple[Floats, Floats]:
        if self._tidied != self.table.tidied:
            self._tallies, self._tidied = {}, self.table.tidied
        if column not in self._tallies:
            counts = self.table.counts[: self.table.used, column]
            distinct, words = np.unique(counts[counts > 0], return_counts=True)
            self._tallies[column] = distinct, words.astype(np.float64)
        return self._tallies[column]

    def _change_counts(self, x: Features, columns: Any, change: Callable[[], None]) -> None:
        """Call `change`, which alters the counts of `x` in these columns, and keep their histograms up to date."""

        def counts(column: int) -> Floats:
            rows = self.table.find(x.keys)
            return np.asarray(self.table.counts[rows[rows >= 0], column])

        before = {int(column): counts(column) for column in columns if column in self._tallies}
        change()
        for column, old in before.items():
            (distinct, words), new = self._tallies[column], counts(column)
            distinct, inverse = np.unique(np.concatenate([distinct, old, new]), return_inverse=True)
            total = np.bincount(inverse, np.concatenate([words, -np.ones(len(old)), np.ones(len(new))]))
            keep = (total > 0) & (distinct > 0)
            self._tallies[column] = distinct[keep], total[keep].astype(np.float64)


def _present(x: Features) -> Features:
    return Features(x.keys, np.ones(len(x.keys)), x.ends)


@kernel
def _log_share(count: float, lessons: float, alpha: float) -> float:
    share = (max(count, 0.0) + alpha) / (lessons + 2 * alpha)
    return math.log(share) if share > (0.0 if alpha else 1e-14) else IMPOSSIBLE


@kernel
def _all_absent(counts: Floats, words: Floats, scale: float, lessons: float, alpha: float, vocabulary: int) -> float:
    """Return the log-likelihood, in one class, of a message in which every word is absent."""
    total = (vocabulary - words.sum()) * _log_share(lessons, lessons, alpha)
    for i in range(len(counts)):
        total += words[i] * _log_share(lessons - counts[i] * scale, lessons, alpha)
    return float(total)


@kernel
def _log_likelihood(
    counts: Floats, scale: float, lessons: Floats, alpha: float, all_absent: Floats, rows: Ints, ends: Ints
) -> Floats:
    result = np.empty((len(ends), len(lessons)))
    for c in range(len(lessons)):
        never = _log_share(0.0, lessons[c], alpha) - _log_share(lessons[c], lessons[c], alpha)
        start = 0
        for message in range(len(ends)):
            total = all_absent[c]
            for row in rows[start : ends[message]]:
                if row >= 0 and counts[row, c] > 0:
                    count = counts[row, c] * scale
                    total += _log_share(count, lessons[c], alpha) - _log_share(lessons[c] - count, lessons[c], alpha)
                elif row >= 0:
                    total += never
            result[message, c] = total
            start = ends[message]
    return result


@kernel
def _log_beta(counts: Floats, lessons: Floats, alpha: float) -> float:
    total = 0.0
    for c in range(len(lessons)):
        whole = math.lgamma(2 * alpha) - 2 * math.lgamma(alpha) - math.lgamma(lessons[c] + 2 * alpha)
        for count in counts[:, c]:
            total += whole + math.lgamma(count + alpha) + math.lgamma(max(lessons[c] - count, 0.0) + alpha)
    return total
