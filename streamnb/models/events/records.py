"""The event model for records handles categorical attributes, Gaussian numbers and missing values."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays.kernels import chained, kernel
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Ints, Keys
from streamnb.features.records.attributes import record_features, record_names
from streamnb.features.records.normalising import normalised
from streamnb.messages.paths import attributes_of
from streamnb.models import table as count_table
from streamnb.models.events.base import IMPOSSIBLE, Events
from streamnb.models.table import CHILDREN, MEAN, PARENT, VARIANCE, CountTable, TableArrays, TableScalars


class RecordSmoothing(NamedTuple):
    """These are the settings of a `Records` model, as its kernel takes them."""

    alpha: float  # or m, for an m-estimate
    is_m_estimate: bool
    variance_floor: float


class Records(Events):
    """This estimates P(v | c) = (n_cv + alpha) / (n_c + alpha K) for an attribute with K values.

    With `m`, the estimate is (n_cv + m p) / (n_c + m) instead.

    n_c counts the records of class c that have the attribute. A number is Gaussian, with a variance of at
    least `variance_floor` times its variance over all classes. Values never learned are skipped.
    """

    width = 2  # an attribute's key is followed by that of its value, which is odd for a number
    ignores_case = False  # in the names of attributes, as the daemon does

    def __init__(
        self,
        table: CountTable,
        alpha: float,
        m: float | None = None,
        p: Mapping[Any, Mapping[Any, float]] | None = None,
        measure: bool = True,
        variance_floor: float = 1e-9,
        normalises: bool = False,
    ) -> None:
        super().__init__(table, alpha if m is None else m)
        self.normalises = normalises
        self.m_estimate = m is not None
        self.measure = measure  # whether numbers are Gaussian, rather than categories
        self.variance_floor = variance_floor
        self.given = {  # the m-estimate's p, by the key of the value
            int(self.features({name: value}).keys[1]): share
            for name, shares in (p or {}).items()
            for value, share in shares.items()
        }
        if self.given and (m is None or not all(0 <= share <= 1 for share in self.given.values())):
            raise ValueError("p needs m, and holds probabilities from 0 to 1")

    def features(self, x: Any) -> Features:
        if not isinstance(x, Mapping):
            raise TypeError(f"a record is a dict, not {type(x).__name__}")
        return record_features(self._named(x), self.measure)

    def features_many(self, xs: Sequence[Any]) -> Features:
        return Features.stack([self.features(x) for x in xs])

    def names(self, x: Any) -> dict[int, str]:
        return record_names(self._named(x), self.measure)

    def log_likelihood(self, x: Features) -> Floats:
        keys = x.keys[1::2]
        given = np.array([self.given.get(key, -1.0) for key in keys.tolist()] if self.given else (), np.float64)
        arrays, scalars = self.table.as_tuples()
        return _from_tuples(
            arrays, scalars, (self.alpha, self.m_estimate, self.variance_floor), tuple(x.without_vectors), given
        )

    def probability(self, feature: Any, value: Any) -> Floats:
        return np.exp(self.log_likelihood(self.features({feature: value}))).ravel()

    def set_parameters(self, parameters: Mapping[Any, Any], column: int) -> None:
        """Give an empty class these parameters: {value: probability} for a category, (mean, variance) for a number."""
        for name, shares in parameters.items():
            if not isinstance(shares, Mapping):
                mean, deviation = shares[0], math.sqrt(shares[1])
                shares = {mean - deviation: 0.5, mean + deviation: 0.5}
            x = self.features_many([{name: value} for value in shares])
            self.add(x, np.outer(list(shares.values()), np.eye(self.table.classes)[column]))

    def log_prior(self) -> float:
        if not self.alpha:
            return 0.0
        table = self.table
        rows = np.flatnonzero((table.about[: table.used, PARENT] >= 0) & (table.keys[: table.used] % 2 == 0))
        keys = table.keys[np.stack([table.about[rows, PARENT], rows], axis=1).ravel()]
        return self.alpha * float(self.log_likelihood(Features.one(keys, np.ones(len(keys)))).sum())

    def log_marginal(self) -> float:
        return self.log_marginal_without(np.zeros(0, np.uint64))

    def log_marginal_without(self, numbers: Keys) -> float:
        """Return `log_marginal`, leaving out the numbers that have these keys."""
        table = self.table
        counts, rows = table.counts[: table.used] * table.scale, table.find(numbers)
        counts[rows[rows >= 0]] = 0.0
        return _log_marginal(table.keys, table.about, counts, table.moments, self.alpha, self.variance_floor)

    def _named(self, record: Mapping[Any, Any]) -> Mapping[Any, Any]:
        values = attributes_of(record)
        values = {str(name).lower(): value for name, value in values.items()} if self.ignores_case else values
        return normalised(values, self.measure) if self.normalises else values


@kernel
def _pooled(counts: Floats, moments: Floats) -> tuple[float, float]:
    """Return a number's mean and variance over all classes. A variance that is only rounding counts as 0."""
    total, mean, variance = counts.sum(), 0.0, 0.0
    for c in range(len(counts)):
        mean += counts[c] / total * moments[c, MEAN]
    for c in range(len(counts)):
        variance += counts[c] / total * (moments[c, VARIANCE] + (moments[c, MEAN] - mean) ** 2)
    return mean, variance if variance > 1e-24 * mean**2 + 1e-200 else 0.0


@chained(count_table)
def _from_tuples(arrays: Any, scalars: Any, smoothing: Any, x: Any, given: Floats) -> Floats:
    """Call `log_likelihood` with plain tuples, which are quicker to pass in from Python."""
    named = RecordSmoothing(*smoothing)
    return log_likelihood(TableArrays(*arrays), TableScalars(*scalars), named, Features(*x), given)


@chained(count_table)
def log_likelihood(
    arrays: TableArrays, scalars: TableScalars, smoothing: RecordSmoothing, x: Features, given: Floats
) -> Floats:
    """Compute `Records.log_likelihood`. `given` has the m-estimate's p for each value in `x`, or -1; or it is empty."""
    row_info, counts, moments, scale = arrays.row_info, arrays.counts, arrays.moments, scalars.scale
    alpha, m_estimate, floor = smoothing
    rows, keys, values, ends = count_table.rows_of(arrays, scalars, x.keys), x.keys, x.values, x.ends
    result = np.zeros((len(ends), counts.shape[1]))
    start = 0
    for message in range(len(ends)):
        for i in range(start + 1, ends[message], 2):
            attribute, row = rows[i - 1], rows[i]
            p = given[i // 2] if len(given) else -1.0
            if attribute < 0 or (row < 0 and p < 0):
                continue
            if keys[i] & np.uint64(1):
                all_mean, all_variance = _pooled(counts[row], moments[row])
                for c in range(counts.shape[1] if all_variance else 0):  # a constant tells nothing
                    mean, variance = all_mean, all_variance
                    if counts[row, c] > 0:
                        mean = moments[row, c, MEAN]
                        variance = max(moments[row, c, VARIANCE], max(floor, 1e-30) * all_variance)
                    distance = min((values[i] - mean) ** 2 / variance, 1e200)
                    result[message, c] -= (math.log(2 * math.pi * variance) + distance) / 2
                continue
            value_count = max(row_info[attribute, CHILDREN], 1)
            pseudocount = alpha if m_estimate else alpha * value_count
            p = p if p >= 0 else 1 / value_count
            for c in range(counts.shape[1]):
                count = (counts[row, c] * scale if row >= 0 else 0.0) + pseudocount * p
                total = counts[attribute, c] * scale + pseudocount
                share = count / total if total > 0 else p
                result[message, c] += math.log(share) if share > 0 else IMPOSSIBLE
        start = ends[message]
    return result


@kernel
def _log_marginal(keys: Keys, row_info: Ints, counts: Floats, moments: Floats, alpha: float, floor: float) -> float:
    """Return the log marginal likelihood of the counts.

    Categories have a Dirichlet prior. Numbers have a normal-gamma prior that is worth one record, and is centred on all
    classes together.
    """
    total = 0.0
    for row in range(len(counts)):
        attribute = row_info[row, PARENT]
        if attribute < 0:
            continue
        value_count = row_info[attribute, CHILDREN]
        mean, variance = _pooled(counts[row], moments[row])
        for c in range(counts.shape[1]):
            n = counts[row, c]
            if not keys[row] & np.uint64(1):
                whole = math.lgamma(alpha * value_count) - math.lgamma(counts[attribute, c] + alpha * value_count)
                total += math.lgamma(n + alpha) - math.lgamma(alpha) + whole / value_count
            elif variance:
                before, mean_weight = variance / 10, 0.1
                own = max(moments[row, c, VARIANCE], floor * variance)
                after = before + n * own + mean_weight * n / (mean_weight + n) * (moments[row, c, MEAN] - mean) ** 2
                total += math.lgamma((1 + n) / 2) - math.lgamma(0.5) - n * math.log(math.pi) / 2
                total += (math.log(mean_weight / (mean_weight + n)) + math.log(before) - (1 + n) * math.log(after)) / 2
    return total
