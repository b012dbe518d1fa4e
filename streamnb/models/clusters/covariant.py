"""The event model for records whose numbers vary together."""

import math
from typing import NamedTuple

import numpy as np

from streamnb.features.sparse import Features, Flags, Floats, Keys
from streamnb.models.clusters.gaussians import Fit, Gaussians, fit, log_densities
from streamnb.models.table import CountTable, State
from streamnb.models.textbook.records import Records

MOST_NUMBERS = 32  # that vary together. Any others stay independent
FARTHEST = 1e50  # standard deviations, so that squares stay finite


class Numbers(NamedTuple):
    """The attributes that are taken together, by their sorted keys, and how they are standardised."""

    keys: Keys
    centres: Floats
    scales: Floats

    @classmethod
    def of(cls, x: Features) -> "Numbers":
        """The commonest of those that vary, and that at least half of the records have."""
        keys, values = x.keys[1::2], x.values[1::2]
        measured, counts = np.unique(keys[keys & np.uint64(1) == 1], return_counts=True)
        chosen = []
        for key in measured[np.argsort(-counts, kind="stable")][: np.count_nonzero(2 * counts >= len(x.ends))]:
            own = values[keys == key]
            if own.std() > 1e-12 * abs(own.mean()) + 1e-100:
                chosen.append((key, own.mean(), own.std()))
            if len(chosen) == MOST_NUMBERS:
                break
        chosen.sort()
        return cls(*(np.array([each[i] for each in chosen], kind) for i, kind in enumerate(("u8", "f8", "f8"))))

    def split(self, x: Features) -> tuple[Floats, Features]:
        """A row of standardised values for each record, and its other attributes."""
        columns = np.minimum(np.searchsorted(self.keys, x.keys[1::2]), len(self.keys) - 1)
        is_joint: Flags = self.keys[columns] == x.keys[1::2]
        records, columns = np.repeat(np.arange(len(x.ends)), x.lengths // 2)[is_joint], columns[is_joint]
        values = np.full((len(x.ends), len(self.keys)), np.nan)
        values[records, columns] = (x.values[1::2][is_joint] - self.centres[columns]) / self.scales[columns]
        return values.clip(-FARTHEST, FARTHEST), x.where(np.repeat(~is_joint, 2))

    def log_units(self, values: Floats) -> Floats:
        """For each record, what turns a log density of its standardised values into one of its own."""
        return np.asarray(-(~np.isnan(values) * list(map(math.log, self.scales))).sum(axis=1))


class Covariant(Records):
    """In each class the `numbers` are one Gaussian. If it `is_shared`, all classes have the same covariance.

    The Gaussians are fitted to what is added to the empty table. Later additions change all the rest.
    """

    def __init__(self, plain: Records, numbers: Numbers, is_shared: bool) -> None:
        super().__init__(CountTable(None, None, records=True), plain.alpha, variance_floor=plain.variance_floor)
        self.numbers, self.is_shared = numbers, is_shared
        self.fitted = Fit(Gaussians(np.zeros((0, 0)), np.zeros((0, 0, 0)), np.zeros(0)), 0.0, 0.0)

    @classmethod
    def from_state(cls, plain: Records, state: State) -> "Covariant":
        events = cls(plain, Numbers(state["keys"], state["centres"], state["scales"]), state["is_shared"])
        events.fitted = Fit(Gaussians(state["means"], state["precisions"], state["log_determinants"]), 0.0, 0.0)
        return events

    def dump(self) -> State:
        """All but the table."""
        (keys, centres, scales), (means, precisions, log_determinants) = self.numbers, self.fitted.gaussians
        return {
            "keys": keys,
            "centres": centres,
            "scales": scales,
            "is_shared": self.is_shared,
            "means": means,
            "precisions": precisions,
            "log_determinants": log_determinants,
        }

    def add(self, x: Features, shares: Floats) -> None:
        if not self.table.totals.any():
            values, _ = self.numbers.split(x)
            fitted = fit(values, np.ascontiguousarray(shares), self.is_shared)
            self.fitted = fitted._replace(log_marginal=fitted.log_marginal + self.numbers.log_units(values).sum())
        super().add(x, shares)

    def log_likelihood(self, x: Features) -> Floats:
        values, others = self.numbers.split(x)
        joint = log_densities(self.fitted.gaussians, values) + self.numbers.log_units(values)[:, None]
        return super().log_likelihood(others) + joint

    def log_prior(self) -> float:
        return super().log_prior() + self.fitted.log_prior

    def log_marginal(self) -> float:
        return self.log_marginal_without(self.numbers.keys) + self.fitted.log_marginal
