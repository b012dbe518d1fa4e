"""Score a message, learn it, and go on to the next, without leaving the kernel.

This only chains the kernels that score and learn whole batches, and has no mathematics of its own.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from streamnb.arrays.kernels import chained
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Ints
from streamnb.models import ranking, table
from streamnb.models.events import bayes, multinomial, records
from streamnb.models.table import TableArrays, TableScalars


class TextbookResults(NamedTuple):
    """For each message: what `Bayes.judge` said before it was learned, and the table's tick afterwards."""

    probabilities: Floats
    best: Ints
    scores: Floats
    ticks: Ints


class _Parameters(NamedTuple):
    alpha: float
    is_m_estimate: bool
    variance_floor: float
    fixed_prior: Floats  # empty unless it is given by class
    pseudo_lessons: float
    positive: int


def score_and_learn(model: bayes.Bayes, x: Features, columns: Ints, positive: Hashable) -> TextbookResults:
    """`columns` has each message's class, or -1. The events are multinomial or records."""
    events, rows = model.events, len(columns)
    totals, _, pseudocount = model.prior_terms()
    parameters = _Parameters(
        events.alpha,
        isinstance(events, records.Records) and events.m_estimate,
        events.variance_floor if isinstance(events, records.Records) else 0.0,
        np.zeros((0, 0)) if isinstance(model.prior, str) else totals,
        pseudocount,
        model.column_of(positive),
    )
    probabilities = np.empty((rows, len(model.labels)))
    results = TextbookResults(probabilities, np.empty(rows, np.int64), np.empty(rows), np.empty(rows, np.int64))

    def add_message(row: int) -> None:
        model.learn(x.row(row), model.labels[columns[row]])

    events.table.run_kernel(_score_and_learn, (x, columns, parameters, results), add_message, results.ticks)
    return results


@chained(table, multinomial, records, bayes, ranking)
def _score_and_learn(
    arrays: TableArrays,
    scalars: TableScalars,
    first: int,
    x: Features,
    columns: Ints,
    parameters: _Parameters,
    results: TextbookResults,
) -> tuple[int, TableScalars]:
    """Returns early with a message that is scored, if the table has no room to learn it."""
    for message in range(first, len(columns)):
        start, stop = x.ends[message - 1] if message else 0, x.ends[message]
        keys, values = x.keys[start:stop], x.values[start:stop]
        joint = _log_likelihood(arrays, scalars, Features(keys, values, np.full(1, len(keys))), parameters)
        totals, scale = (parameters.fixed_prior, 1.0) if len(parameters.fixed_prior) else (arrays.totals, scalars.scale)
        best, scores = bayes._classify(joint, totals, scale, parameters.pseudo_lessons, parameters.positive)
        for c in range(joint.shape[1]):
            results.probabilities[message, c] = joint[0, c]
        results.best[message], results.scores[message] = best[0], scores[0]
        if columns[message] >= 0:
            if not table.has_room(arrays, scalars, len(keys)):
                return message, scalars
            scalars = table.add_one(arrays, scalars, keys, values, columns[message], 1.0)
        results.ticks[message] = scalars.tick
    return len(columns), scalars


@chained(table, multinomial, records)
def _log_likelihood(arrays: TableArrays, scalars: TableScalars, x: Features, parameters: _Parameters) -> Floats:
    rows = table.rows_of(arrays, scalars, x.keys)
    if arrays.moments.shape[2]:
        return records._log_likelihood(
            arrays.row_info, arrays.counts, arrays.moments, scalars.scale,
            parameters.alpha, parameters.is_m_estimate, parameters.variance_floor,
            rows, x.keys, x.values, x.ends, np.empty(0),
        )  # fmt: skip
    return multinomial._log_likelihood(
        arrays.counts, arrays.totals, scalars.scale, scalars.live, parameters.alpha, True, False,
        rows, x.values, x.ends, np.empty((0, 0)),
    )  # fmt: skip
