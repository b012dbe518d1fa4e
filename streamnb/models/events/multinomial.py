"""In the multinomial event model, a message is a run of independent draws of words."""

import math
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays import logarithms
from streamnb.arrays.kernels import chained, kernel
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Ints
from streamnb.models import table
from streamnb.models.events.base import IMPOSSIBLE, Events
from streamnb.models.table import MASS, CountTable, TableArrays, TableScalars

_NO_SHARES = np.zeros((0, 0))
_RESCALE = 2.0**200
_LOG_RESCALE = math.log(_RESCALE)


class WordSmoothing(NamedTuple):
    """These are the settings of a `Multinomial`, as its kernel takes them."""

    alpha: float
    skip_unseen: bool
    background: bool


class Multinomial(Events):
    """This estimates P(w | c) = (n_wc + a_w) / (n_c + alpha V), where the pseudocount a_w is alpha.

    With `background`, the same alpha V pseudocounts are shared out by each word's overall frequency
    (an m-estimate), so common words favour no class and a small class isn't starved by a large one.
    """

    def __init__(self, table: CountTable, alpha: float, skip_unseen: bool = True, background: bool = False) -> None:
        super().__init__(table, alpha)
        self.skip_unseen = skip_unseen
        self.background = background

    def log_likelihood(self, x: Features, own: Floats = _NO_SHARES) -> Floats:
        """Return log P(message | class), with a row for each message and a column for each class.

        If `own` gives the shares with which `x` was counted, each message is scored as if it alone had not been.
        """
        arrays, scalars = self.table.as_tuples()
        return _from_tuples(
            arrays, scalars, (self.alpha, self.skip_unseen, self.background), tuple(x.without_vectors), own
        )

    def log_prior(self) -> float:
        if not self.alpha:
            return 0.0
        counts, pseudocount = self._counts()
        estimates = (counts + pseudocount) / (counts + pseudocount).sum(axis=0)
        return float((pseudocount * np.log(estimates)).sum())

    def log_marginal(self) -> float:
        return _log_dirichlet(*self._counts())

    def _counts(self) -> tuple[Floats, Floats]:
        counts = self.table.counts[: self.table.used] * self.table.scale
        share = counts.sum(axis=1, keepdims=True) if self.background else np.ones((len(counts), 1))
        return counts, share * (self.alpha * len(counts) / max(share.sum(), 1e-300))


@chained(table)
def _from_tuples(arrays: Any, scalars: Any, smoothing: Any, x: Any, own: Floats) -> Floats:
    """Call `log_likelihood` with plain tuples, which are quicker to pass in from Python."""
    return log_likelihood(TableArrays(*arrays), TableScalars(*scalars), WordSmoothing(*smoothing), Features(*x), own)


@chained(table)
def log_likelihood(
    arrays: TableArrays, scalars: TableScalars, smoothing: WordSmoothing, x: Features, own: Floats
) -> Floats:
    """Compute `Multinomial.log_likelihood`. `own` is empty unless each message's own counts are to be left out."""
    counts, totals, scale, vocabulary = arrays.counts, arrays.totals, scalars.scale, scalars.live
    alpha, skip_unseen, background = smoothing
    rows, values, ends = table.rows_of(arrays, scalars, x.keys), x.values, x.ends
    classes = counts.shape[1]
    result = np.zeros((len(ends), classes))
    if vocabulary == 0:
        return result
    per_count = alpha * vocabulary / totals[MASS].sum()
    pooled = np.zeros(len(counts) if background and len(rows) > len(counts) else 0)  # for a large batch
    for word in range(len(pooled)):
        for c in range(classes):
            pooled[word] += counts[word, c]
    # Logarithms dominate the cost, so single words are multiplied up and share one.
    product, mine, divisors = np.ones(classes), np.zeros(classes), np.zeros((2, classes))
    start = 0
    for message in range(len(ends)):
        length, unseen, factors = 0.0, 0.0, 0
        for c in range(own.shape[1]):
            mine[c] = own[message, c]
        for i in range(start, ends[message]):
            row, value, pseudocount = np.uint64(rows[i]), values[i], alpha
            if rows[i] < 0:
                if not skip_unseen and alpha > 0:
                    unseen += value * math.log(alpha)
                    length += value
                continue
            length += value
            if background:
                everywhere = pooled[row] if len(pooled) else 0.0
                for c in range(0 if len(pooled) else classes):
                    everywhere += counts[row, c]
                pseudocount = max(everywhere * per_count, alpha * 1e-9)
            if value == 1 and pseudocount > 1e-14:
                for c in range(classes):
                    product[c] *= counts[row, c] * scale - mine[c] + pseudocount
                factors += 1
                if factors % 16 == 0:
                    for c in range(classes):
                        while 0 < product[c] < 1 / _RESCALE:
                            product[c], result[message, c] = product[c] * _RESCALE, result[message, c] - _LOG_RESCALE
                        while _RESCALE < product[c] < math.inf:
                            product[c], result[message, c] = product[c] / _RESCALE, result[message, c] + _LOG_RESCALE
            else:
                for c in range(classes):
                    count = counts[row, c] * scale - mine[c] * value + pseudocount
                    result[message, c] += value * (math.log(count) if count > 0 else IMPOSSIBLE)
        for c in range(classes):
            positions = totals[MASS, c] * scale - mine[c] * length + alpha * vocabulary
            if positions != divisors[0, c]:
                divisors[0, c], divisors[1, c] = positions, math.log(positions if positions > 0 else 1)
            result[message, c] += math.log(product[c]) + unseen - length * divisors[1, c]
            product[c] = 1.0
        start = ends[message]
    return result


@chained(logarithms)
def fill_parts(
    arrays: TableArrays, scalars: TableScalars, alpha: float, rows: Ints, values: Floats, pair: Ints, parts: Floats
) -> None:
    """Fill in what each of one message's words adds to the log-likelihood of one class, less that of another."""
    scale, shares = scalars.scale, np.ones((2, len(rows)))
    for side, column in enumerate(pair):
        positions = arrays.totals[MASS, column] * scale + alpha * scalars.live
        for at, row in enumerate(rows):
            if row >= 0:
                shares[side, at] = (arrays.counts[row, column] * scale + alpha) / (positions if positions > 0 else 1.0)
    logs = shares.copy()
    logarithms.take_logarithms(logs.ravel())
    for at in range(len(rows)):
        ours = logs[0, at] if shares[0, at] > 0 else IMPOSSIBLE
        parts[at] = values[at] * (ours - (logs[1, at] if shares[1, at] > 0 else IMPOSSIBLE))


@kernel
def _log_dirichlet(counts: Floats, pseudocount: Floats) -> float:
    total = 0.0
    for row in range(len(counts)):
        before = math.lgamma(pseudocount[row, 0])
        for count in counts[row]:
            if count > 0:
                total += math.lgamma(count + pseudocount[row, 0]) - before
    for c in range(counts.shape[1] if len(counts) else 0):
        total += math.lgamma(pseudocount.sum()) - math.lgamma(counts[:, c].sum() + pseudocount.sum())
    return total
