"""The spam filter keeps multinomial counts, scores them feature by feature, and learns only near the margin."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from streamnb.arrays import logarithms
from streamnb.arrays.kernels import chained, kernel
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Ints, Keys
from streamnb.models import table
from streamnb.models.events.bayes import Bayes
from streamnb.models.events.multinomial import Multinomial
from streamnb.models.spam import windows
from streamnb.models.spam.calibration import MailScores
from streamnb.models.table import MASS, CountTable, TableArrays, TableScalars

LABELS = ("ham", "spam")
MARGIN = 1.0
ROUNDS = 3  # a lesson's weight is found in at most so many steps
STEP = 1 / 8  # weights are multiples of this, so that sums are exact and unlearning restores every bit
STRONGEST = 12  # features that are kept as the reasons for a score
EVIDENCE = STRONGEST + 3  # with the strongest against those, which may be among them


class FilterResults(NamedTuple):
    """The kernels fill in a row for each message: how it was scored, and what learning it then added."""

    scores: Floats
    window_scores: Floats  # the score of its worst window
    unfamiliarities: Floats  # a row of two: how much of the message is unknown, and how much of that window
    weights: Floats  # the weight that it was learned with
    ticks: Ints  # the table's tick afterwards
    evidence_keys: Keys  # a row of its strongest features
    evidence_terms: Floats  # and their parts of the score, or 0

    @classmethod
    def blank(cls, rows: int) -> "FilterResults":
        evidence = np.zeros((rows, EVIDENCE), np.uint64), np.zeros((rows, EVIDENCE))
        scores = np.zeros(rows), np.zeros(rows), np.zeros((rows, 2))
        return cls(*scores, np.zeros(rows), np.zeros(rows, np.int64), *evidence)

    @property
    def each(self) -> list[MailScores]:
        columns = self.scores, self.window_scores, *self.unfamiliarities.T
        return list(map(MailScores, *(column.tolist() for column in columns)))

    @property
    def evidence(self) -> Features:
        terms = self.evidence_terms.ravel()
        return Features(self.evidence_keys.ravel(), terms, EVIDENCE * np.arange(1, len(self.scores) + 1))


class Formula(NamedTuple):
    """These are the settings of the scoring formula."""

    alpha: float
    has_windows: bool  # whether windows are scored too, which needs the features in the order of `phrases/2`


class Filter(Bayes):
    """This is a two-class multinomial with its own score, which weighs each lesson by how much it has to teach.

    Each known feature has the multinomial's log-odds l. The score is the sum of l sqrt(|l| / 2), divided by 300 (n /
    300) ** 0.8, where n is the number of features.

    The root lets strong features outvote many weak ones, and the divisor makes long and short mail
    comparable. A lesson gets the weight that brings its score towards `MARGIN`, or none if it is there.
    """

    def __init__(self, counts: CountTable, formula: Formula) -> None:
        super().__init__(Multinomial(counts, formula.alpha))
        self.formula = formula
        for label in LABELS:
            self.column(label)

    def score(self, x: Features) -> FilterResults:
        counts, results = self.events.table, FilterResults.blank(len(x.ends))
        _score_each(counts.arrays, counts.scalars, x, self.formula, results)
        return results

    def score_and_learn(self, x: Features, columns: Ints, fading: Floats) -> FilterResults:
        """Score each message and learn it before the next. `columns` has its label's index in `LABELS`, or -1.

        `fading` multiplies the weight that each message is learned with.
        """
        results = FilterResults.blank(len(columns))

        def add_message(row: int) -> None:
            self.learn(x.row(row), LABELS[columns[row]], results.weights[row])

        arguments = x, columns, fading, self.formula, results
        self.events.table.run_kernel(_score_and_learn, arguments, add_message, results.ticks)
        return results

    def weight(self, x: Features, column: int) -> float:
        """Return the weight that `score_and_learn` would learn this message with."""
        counts, score = self.events.table, self.score(x).scores[0]
        return _weight(counts.arrays, counts.scalars, self.formula, x.keys, counts.find(x.keys), column, score)

    def unlearn(self, x: Features, label: Hashable, weight: float = 1.0, age: int = 0) -> None:
        if weight:
            self.events.remove(x, self.column(label), weight, age)

    def terms(self, x: Features, score: float) -> Floats:
        """Return each feature's part of a message's `score`, which is the usual one or else was given by a window."""
        counts = self.events.table
        terms = _terms(counts.arrays, counts.scalars, self.formula, x.keys, counts.find(x.keys), 0, 0.0)
        if score == self.score(x).scores[0]:
            return terms
        _, start, stop = windows.worst_window(terms, headers := windows.count_headers(x.keys))
        return windows.window_terms(terms, headers, start, stop, score)


@chained(table, windows, logarithms)
def _score_and_learn(
    arrays: TableArrays,
    scalars: TableScalars,
    first: int,
    x: Features,
    columns: Ints,
    fading: Floats,
    formula: Formula,
    results: FilterResults,
) -> tuple[int, TableScalars]:
    """Score and learn the messages from `first` on, as `CountTable.run_kernel` expects.

    If the table has no room for a message, return early, with that message scored and weighed but not yet added.
    """
    for message in range(first, len(columns)):
        start, stop, column = x.ends[message - 1] if message else 0, x.ends[message], columns[message]
        keys = x.keys[start:stop]
        rows = _score(arrays, scalars, keys, formula, results, message)
        if column >= 0:
            weight = _weight(arrays, scalars, formula, keys, rows, column, results.scores[message])
            results.weights[message] = weight * fading[message]
        if results.weights[message]:
            if not table.has_room(arrays, scalars, len(keys)):
                return message, scalars
            scalars = table.add_one(arrays, scalars, keys, x.values[start:stop], column, results.weights[message])
        results.ticks[message] = scalars.tick
    return len(columns), scalars


@chained(table, windows, logarithms)
def _score_each(
    arrays: TableArrays, scalars: TableScalars, x: Features, formula: Formula, results: FilterResults
) -> None:
    for message in range(len(x.ends)):
        _score(
            arrays, scalars, x.keys[x.ends[message - 1] if message else 0 : x.ends[message]], formula, results, message
        )


@chained(table, windows, logarithms)
def _score(
    arrays: TableArrays, scalars: TableScalars, keys: Keys, formula: Formula, results: FilterResults, message: int
) -> Ints:
    """Fill in one message's scores and evidence, and return its features' rows."""
    rows = table.rows_of(arrays, scalars, keys)
    evidence = terms = _terms(arrays, scalars, formula, keys, rows, 0, 0.0)
    results.scores[message] = terms.sum()
    headers = windows.count_headers(keys) if formula.has_windows else 0
    results.unfamiliarities[message] = _unfamiliarity(rows, headers, headers, len(rows))
    if formula.has_windows:
        results.window_scores[message], start, stop = windows.worst_window(terms, headers)
        results.unfamiliarities[message, 1] = _unfamiliarity(rows, headers, start, stop)
        if results.window_scores[message] > 0 >= results.scores[message]:
            evidence = windows.window_terms(terms, headers, start, stop, results.window_scores[message])
    kept_keys, kept = results.evidence_keys[message], results.evidence_terms[message]
    _keep_largest(keys, evidence, 0.0, kept_keys[:STRONGEST], kept[:STRONGEST])
    _keep_largest(keys, evidence, kept[0], kept_keys[STRONGEST:], kept[STRONGEST:])
    return rows


@kernel
def _unfamiliarity(rows: Ints, headers: int, start: int, stop: int) -> float:
    """Return the share of unknown features in the headers, or in those and a stretch of text if that is greater."""
    in_headers, in_text = np.count_nonzero(rows[:headers] < 0), np.count_nonzero(rows[start:stop] < 0)
    return float(max(in_headers / max(headers, 1), (in_headers + in_text) / max(headers + stop - start, 1)))


@chained(windows, logarithms)
def _weight(
    arrays: TableArrays, scalars: TableScalars, formula: Formula, keys: Keys, rows: Ints, column: int, score: float
) -> float:
    """Return the weight to learn a message with, given its usual score now."""
    weight = step = _step(score, column)
    for _ in range(ROUNDS - 1):
        if step:
            step = _step(_terms(arrays, scalars, formula, keys, rows, column, weight).sum(), column)
            weight += step
    return weight


@kernel
def _step(score: float, column: int) -> float:
    """Return how far the score falls short of the margin, rounded up to a multiple of `STEP`, and at most 2."""
    shortfall = MARGIN - (score if column else -score)
    return math.ceil(min(shortfall, 2.0) / STEP) * STEP if shortfall > 0 else 0.0


@kernel
def _keep_largest(keys: Keys, terms: Floats, against: float, largest_keys: Keys, largest: Floats) -> None:
    """Keep the terms that are largest in size, of those whose sign isn't that of `against`."""
    for i in range(len(terms)):
        rank = len(largest) - 1
        if abs(terms[i]) > abs(largest[rank]) and terms[i] * against <= 0:
            while rank and abs(terms[i]) > abs(largest[rank - 1]):
                largest_keys[rank], largest[rank] = largest_keys[rank - 1], largest[rank - 1]
                rank -= 1
            largest_keys[rank], largest[rank] = keys[i], terms[i]


@chained(windows, logarithms)
def _terms(
    arrays: TableArrays, scalars: TableScalars, formula: Formula, keys: Keys, rows: Ints, column: int, weight: float
) -> Floats:
    """Return each feature's part in the score, as if the message had been added to `column` with `weight`."""
    counts, totals, scale, vocabulary = arrays.counts, arrays.totals, scalars.scale, scalars.live
    terms, alpha = np.empty(len(rows)), formula.alpha
    if weight:
        vocabulary += int((rows < 0).sum())
    more_ham, more_spam = weight * (1 - column), weight * column
    # Without alpha V here, margin training runs away and learns one class for ever.
    ham_mass = totals[MASS, 0] * scale + more_ham * len(rows) + alpha * vocabulary
    spam_mass = totals[MASS, 1] * scale + more_spam * len(rows) + alpha * vocabulary
    balance, share = ham_mass / spam_mass, windows.share(len(rows))
    for i in range(len(rows)):  # without branches, so that the cache misses overlap
        row, present = np.uint64(max(rows[i], 0)), scale * (rows[i] >= 0)
        ham, spam = more_ham + alpha + counts[row, 0] * present, more_spam + alpha + counts[row, 1] * present
        terms[i] = spam * balance / ham
    logarithms.take_logarithms(terms)
    for i in range(len(rows)):
        terms[i] *= math.sqrt(abs(terms[i]) / 2) * share * ((rows[i] >= 0) | (weight > 0))
    for i in range(windows.count_headers(keys) if formula.has_windows else 0):
        terms[i] *= windows.HEADERS_WEIGHT
    return terms
