"""The spam filter: multinomial counts, scored per feature and trained only near the margin."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from streamnb.features.sparse import Features, Floats, Ints, Keys, chained, kernel
from streamnb.features.v1.spam import spam_features, spam_names
from streamnb.models import table
from streamnb.models.predictions import Explanation, named_terms
from streamnb.models.table import MASS, Cells, Clock, CountTable
from streamnb.models.textbook.bayes import Bayes
from streamnb.models.textbook.multinomial import Multinomial

LABELS = ("ham", "spam")
MARGIN = 1.0
ROUNDS = 3
STEP = 1 / 8  # weights are multiples of this, so that sums are exact and unlearning restores every bit
EVIDENCE = 12  # features that are kept as the reasons for a score


class Turns(NamedTuple):
    """For each message: its score, the weight that it was then learned with, and the table's tick afterwards."""

    scores: Floats
    weights: Floats
    ticks: Ints
    telling_keys: Keys  # a row of its most telling features
    telling_terms: Floats  # and their parts of the score, or 0

    @classmethod
    def blank(cls, rows: int) -> "Turns":
        telling = np.zeros((rows, EVIDENCE), np.uint64), np.zeros((rows, EVIDENCE))
        return cls(np.zeros(rows), np.zeros(rows), np.zeros(rows, np.int64), *telling)

    @property
    def evidence(self) -> Features:
        terms = self.telling_terms.ravel()
        return Features(self.telling_keys.ravel(), terms, EVIDENCE * np.arange(1, len(self.scores) + 1))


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

    def __init__(self, counts: CountTable, alpha: float) -> None:
        super().__init__(Phrases(counts, alpha))
        for label in LABELS:
            self.column(label)

    def score(self, x: Features) -> Turns:
        counts, turns = self.events.table, Turns.blank(len(x.ends))
        _score_each(counts.cells, counts.clock, x, self.events.alpha, turns)
        return turns

    def score_and_learn(self, x: Features, columns: Ints) -> Turns:
        """`columns` has each message's place in `LABELS`, or -1 if it is only scored."""
        counts, turns, done = self.events.table, Turns.blank(len(columns)), 0
        while done < len(columns):
            done, clock = _in_turn(counts.cells, counts.clock, x, columns, done, self.events.alpha, turns)
            counts.advance(clock)
            if done < len(columns):
                self.learn(x.row(done), LABELS[columns[done]], turns.weights[done])
                turns.ticks[done] = counts.tick
                done += 1
        return turns

    def weight(self, x: Features, column: int) -> float:
        """What `score_and_learn` would learn this message with."""
        counts, score = self.events.table, self.score(x).scores[0]
        return _weight(counts.cells, counts.clock, self.events.alpha, counts.find(x.keys), column, score)

    def unlearn(self, x: Features, label: Hashable, weight: float = 1.0, age: int = 0) -> None:
        if weight:
            self.events.remove(x, self.column(label), weight, age)

    def explain(self, x: Features, names: Mapping[int, str], positive: Hashable = None) -> Explanation:
        counts = self.events.table
        score, terms = _terms(counts.cells, counts.clock, self.events.alpha, counts.find(x.keys), 0, 0.0)
        return Explanation("spam", "ham", score, 0.0, named_terms(x.keys, terms, names))


@chained(table)
def _in_turn(
    cells: Cells, clock: Clock, x: Features, columns: Ints, first: int, alpha: float, turns: Turns
) -> tuple[int, Clock]:
    """Returns early with a message that is scored and weighed, if the table has no room to learn it."""
    for message in range(first, len(columns)):
        start, stop, column = x.ends[message - 1] if message else 0, x.ends[message], columns[message]
        keys = x.keys[start:stop]
        rows = _score(cells, clock, keys, alpha, turns, message)
        if column >= 0:
            turns.weights[message] = _weight(cells, clock, alpha, rows, column, turns.scores[message])
        if turns.weights[message]:
            if not table.has_room(cells, clock, len(keys)):
                return message, clock
            clock = table.add_one(cells, clock, keys, x.values[start:stop], column, turns.weights[message])
        turns.ticks[message] = clock.tick
    return len(columns), clock


@chained(table)
def _score_each(cells: Cells, clock: Clock, x: Features, alpha: float, turns: Turns) -> None:
    for message in range(len(x.ends)):
        _score(cells, clock, x.keys[x.ends[message - 1] if message else 0 : x.ends[message]], alpha, turns, message)


@chained(table)
def _score(cells: Cells, clock: Clock, keys: Keys, alpha: float, turns: Turns, message: int) -> Ints:
    """Returns the features' rows."""
    rows = table.rows_of(cells, clock, keys)
    turns.scores[message], terms = _terms(cells, clock, alpha, rows, 0, 0.0)
    _keep_largest(keys, terms, turns.telling_keys[message], turns.telling_terms[message])
    return rows


@kernel
def _weight(cells: Cells, clock: Clock, alpha: float, rows: Ints, column: int, score: float) -> float:
    """The weight to learn a message with, given its score now."""
    weight = step = _step(score, column)
    for _ in range(ROUNDS - 1):
        if step:
            step = _step(_terms(cells, clock, alpha, rows, column, weight)[0], column)
            weight += step
    return weight


@kernel
def _step(score: float, column: int) -> float:
    shortfall = MARGIN - (score if column else -score)
    return math.ceil(min(shortfall, 2.0) / STEP) * STEP if shortfall > 0 else 0.0


@kernel
def _keep_largest(keys: Keys, terms: Floats, largest_keys: Keys, largest: Floats) -> None:
    for i in range(len(terms)):
        place = len(largest) - 1
        if abs(terms[i]) > abs(largest[place]):
            while place and abs(terms[i]) > abs(largest[place - 1]):
                largest_keys[place], largest[place] = largest_keys[place - 1], largest[place - 1]
                place -= 1
            largest_keys[place], largest[place] = keys[i], terms[i]


@kernel
def _terms(cells: Cells, clock: Clock, alpha: float, rows: Ints, column: int, weight: float) -> tuple[float, Floats]:
    """The score and each feature's part in it, as if the message had been added to `column` with `weight`."""
    counts, totals, scale, vocabulary = cells.counts, cells.totals, clock.scale, clock.live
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
