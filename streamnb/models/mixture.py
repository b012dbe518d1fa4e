"""Autoclass on a stream: stepwise EM, with a search of a bounded sample now and then."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from streamnb.features.sparse import Features, Floats, Ints, kernel
from streamnb.models.bernoulli import Bernoulli
from streamnb.models.em import expect
from streamnb.models.events import Events
from streamnb.models.multinomial import Multinomial
from streamnb.models.records import Records
from streamnb.models.search import Search
from streamnb.models.table import MASS, CountTable, State

SAMPLE = 3000
BATCH = 100
FIRST_SEARCH = 16
STEP_POWER, SMALLEST_STEP = 0.9, 0.01
VOCABULARY = 30_000
KINDS = {"multinomial": 0.2, "bernoulli": 0.1, "mixed": 1.0, "categorical": 1.0}  # with their default smoothing


def new_events(kind: str, alpha: float | None = None, max_features: int | None = None) -> Events:
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}")
    alpha = KINDS[kind] if alpha is None else alpha
    if kind == "multinomial":
        return Multinomial(CountTable(max_features, None), alpha, background=True)
    if kind == "bernoulli":
        return Bernoulli(CountTable(max_features, None), alpha)
    return Records(CountTable(max_features, None, records=True), alpha, measure=kind == "mixed", variance_floor=1e-4)


class Assignment(NamedTuple):
    """For each message: its class's id, that class's probability, and its log-likelihood per feature."""

    ids: Ints
    probabilities: Floats
    fits: Floats


class Mixture:
    """Column `i` of the table is the class `ids[i]`. Ids are never reused.

    The table holds the expected counts of `BATCH / step` messages, where step = (updates + 2) ** -0.9 and
    is at least 0.01. Words enter it only at a search, once the sample has them three times.
    """

    def __init__(self, kind: str, classes: int | None, alpha: float | None, seed: int, search_every: int) -> None:
        self.kind, self.classes, self.alpha, self.seed, self.search_every = kind, classes, alpha, seed, search_every
        self.events = self.new_events(VOCABULARY)
        self.sample: deque[Features] = deque(maxlen=SAMPLE)
        self.ids: list[int] = []
        self.born = self.seen = self.searched = self.stepped = 0
        self.fit_mean, self.fit_variance = 0.0, 0.0

    def new_events(self, max_features: int | None = None) -> Events:
        return new_events(self.kind, self.alpha, max_features)

    def learn(self, x: Features) -> Assignment | None:
        """When this completes a mini-batch, returns how the batch was assigned before it was learned."""
        self.sample.append(x)
        self.seen += 1
        held_out = None
        if self.ids and self.seen - self.stepped >= BATCH:
            held_out = self._step()
        if self.seen - self.searched >= min(max(self.searched, FIRST_SEARCH), self.search_every):
            self.search()
        return held_out

    def assign(self, x: Features) -> Assignment:
        return self._assign(x)[0]

    def novelty(self, fit: float) -> float:
        """How many standard deviations worse than recent messages a message fits."""
        return (self.fit_mean - fit) / math.sqrt(self.fit_variance + 1e-2)

    def search(self) -> None:
        """Choose the classes again from the sample. Each takes the id of the class it most resembles."""
        if self.seen == self.searched:
            return
        whole = Features.stack(self.sample)
        x = self._recurring(whole)
        search = Search(self.new_events, x, self.seed * 1_000_003 + self.seen)
        before = expect(self.events, x)[0] if self.ids else np.ones((len(x.ends), 1))
        if self.classes is None:
            after = search.choose(before)
        elif self.searched < SAMPLE:
            after = search.restart(before, self.classes)
        else:
            after = search.refill(before, self.classes)
        after = np.ascontiguousarray(after[:, np.isin(np.arange(after.shape[1]), after.argmax(axis=1))])
        heirs, steady = _succession(before, after) if self.ids else (np.full(1, -1), np.full(1, -1))

        events = self.new_events(VOCABULARY)
        events.table.add_classes(after.shape[1])
        events.add(x, after)
        held = self.events.table.lessons.sum()
        if held > SAMPLE:  # what the stream taught before the sample began
            events.table.merge(self.events.table, steady, 1 - SAMPLE / held)
        inherited = dict(zip(heirs.tolist(), self.ids, strict=False))
        self.adopt(events, [inherited.get(column) for column in range(after.shape[1])], whole)
        self.searched = self.seen

    def adopt(self, events: Events, ids: list[int | None], x: Features) -> None:
        """Take counts fitted to `x` as the model. Classes without an id get new ones."""
        self.events, self.ids, self.stepped = events, [], self.seen
        for known in ids:
            self.ids.append(self.born if known is None else known)
            self.born += known is None
        if self.seen <= 2 * BATCH or not self.fit_variance:
            fits = self.assign(x).fits
            self.fit_mean, self.fit_variance = float(fits.mean()), float(fits.var())

    def dump(self) -> State:
        numbers = {name: getattr(self, name) for name in _NUMBERS}
        return numbers | {"table": self.events.table.dump(), "sample": list(Features.stack(self.sample))}

    def load(self, state: State) -> None:
        vars(self).update({name: state[name] for name in _NUMBERS})
        self.events.table.load(state["table"])
        keys, values, ends = state["sample"]
        self.sample.extend(list(map(Features.one, np.split(keys, ends), np.split(values, ends)))[:-1])

    def _assign(self, x: Features) -> tuple[Assignment, Floats, Ints]:
        table = self.events.table
        shares, evidence = expect(self.events, x)
        rows = table.find(x.keys)
        best, probabilities, fits = _summarise(shares, evidence, rows, x.ends, table.totals, table.scale)
        return Assignment(np.array(self.ids)[best], probabilities, fits), shares, rows

    def _step(self) -> Assignment:
        """mu = (1 - step) mu + step s, touching only the batch's features."""
        x = Features.stack([self.sample[i] for i in range(self.stepped - self.seen, 0)])
        held_out, shares, rows = self._assign(x)
        table = self.events.table
        step = max((self.seen / BATCH + 2) ** -STEP_POWER, SMALLEST_STEP)
        if self.seen > SAMPLE:
            table.scale *= min(1.0, (1 - step) * BATCH / step / table.lessons.sum())
        self.events.add(x.where(rows >= 0) if self.events.width == 1 else x, shares)
        self.stepped = self.seen
        weight = max(0.2, 2 * BATCH / self.seen) if self.seen > 2 * BATCH else 1.0
        self.fit_mean += weight * (float(held_out.fits.mean()) - self.fit_mean)
        self.fit_variance += weight * (float(held_out.fits.var()) - self.fit_variance)
        return held_out

    def _recurring(self, x: Features) -> Features:
        """Without the rare words, whose smoothing would starve the small classes."""
        if self.events.width > 1:
            return x
        table = CountTable(None, None)
        table.add_classes()
        table.add(Features(x.keys, np.ones(len(x.keys)), x.ends), np.ones((len(x.ends), 1)))
        return x.where(table.counts[table.find(x.keys), 0] >= min(3, 1 + len(x.ends) // 50))


_NUMBERS = ("ids", "born", "seen", "searched", "stepped", "fit_mean", "fit_variance")


def _succession(before: Floats, after: Floats) -> tuple[Ints, Ints]:
    """The new column of each old class, or -1; and the same for only those whose members mostly stayed."""
    overlap = np.zeros((before.shape[1], after.shape[1]))
    np.add.at(overlap, (before.argmax(axis=1), after.argmax(axis=1)), 1)
    likeness = overlap / np.maximum(overlap.sum(axis=0) + overlap.sum(axis=1, keepdims=True) - overlap, 1)
    heirs, steady = np.full((2, len(overlap)), -1)
    while overlap.max() > 0:
        old, new = divmod(int(overlap.argmax()), overlap.shape[1])
        heirs[old], steady[old] = new, new if likeness[old, new] > 0.7 else -1
        overlap[old], overlap[:, new] = 0, 0
    return heirs, steady


@kernel
def _summarise(
    shares: Floats, evidence: Floats, rows: Ints, ends: Ints, totals: Floats, scale: float
) -> tuple[Ints, Floats, Floats]:
    """An unknown feature costs what one seen a single time would."""
    unknown = -math.log(totals[MASS].sum() * scale + 2)
    best, probabilities, fits = np.empty(len(ends), np.int64), np.empty(len(ends)), np.empty(len(ends))
    start = 0
    for message in range(len(ends)):
        best[message] = shares[message].argmax()
        probabilities[message] = shares[message, best[message]]
        total = evidence[message]
        for row in rows[start : ends[message]]:
            total += unknown if row < 0 else 0.0
        fits[message] = max(total / max(ends[message] - start, 1), -1e3)
        start = ends[message]
    return best, probabilities, fits
