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
from streamnb.models.table import Cells, Clock


class Turns(NamedTuple):
    """For each message: what `Bayes.judge` said before it was learned, and the table's tick afterwards."""

    probabilities: Floats
    best: Ints
    scores: Floats
    ticks: Ints


class _Estimate(NamedTuple):
    alpha: float
    is_m_estimate: bool
    variance_floor: float
    fixed_prior: Floats  # empty unless it is given by class
    imagined_lessons: float
    positive: int


def score_and_learn(model: bayes.Bayes, x: Features, columns: Ints, positive: Hashable) -> Turns:
    """`columns` has each message's class, or -1. The events are multinomial or records."""
    events, rows = model.events, len(columns)
    totals, _, imagined = model.prior_terms()
    estimate = _Estimate(
        events.alpha,
        isinstance(events, records.Records) and events.m_estimate,
        events.variance_floor if isinstance(events, records.Records) else 0.0,
        np.zeros((0, 0)) if isinstance(model.prior, str) else totals,
        imagined,
        model.place_of(positive),
    )
    probabilities = np.empty((rows, len(model.labels)))
    turns = Turns(probabilities, np.empty(rows, np.int64), np.empty(rows), np.empty(rows, np.int64))
    done = 0
    while done < rows:
        done, clock = _in_turn(events.table.cells, events.table.clock, x, columns, done, estimate, turns)
        events.table.advance(clock)
        if done < rows:
            model.learn(x.row(done), model.labels[columns[done]])
            turns.ticks[done] = events.table.tick
            done += 1
    return turns


@chained(table, multinomial, records, bayes, ranking)
def _in_turn(
    cells: Cells, clock: Clock, x: Features, columns: Ints, first: int, estimate: _Estimate, turns: Turns
) -> tuple[int, Clock]:
    """Returns early with a message that is scored, if the table has no room to learn it."""
    for message in range(first, len(columns)):
        start, stop = x.ends[message - 1] if message else 0, x.ends[message]
        keys, values = x.keys[start:stop], x.values[start:stop]
        joint = _log_likelihood(cells, clock, Features(keys, values, np.full(1, len(keys))), estimate)
        totals, scale = (estimate.fixed_prior, 1.0) if len(estimate.fixed_prior) else (cells.totals, clock.scale)
        best, scores = bayes._judge(joint, totals, scale, estimate.imagined_lessons, estimate.positive)
        for c in range(joint.shape[1]):
            turns.probabilities[message, c] = joint[0, c]
        turns.best[message], turns.scores[message] = best[0], scores[0]
        if columns[message] >= 0:
            if not table.has_room(cells, clock, len(keys)):
                return message, clock
            clock = table.add_one(cells, clock, keys, values, columns[message], 1.0)
        turns.ticks[message] = clock.tick
    return len(columns), clock


@chained(table, multinomial, records)
def _log_likelihood(cells: Cells, clock: Clock, x: Features, estimate: _Estimate) -> Floats:
    rows = table.rows_of(cells, clock, x.keys)
    if cells.moments.shape[2]:
        return records._log_likelihood(
            cells.about, cells.counts, cells.moments, clock.scale,
            estimate.alpha, estimate.is_m_estimate, estimate.variance_floor,
            rows, x.keys, x.values, x.ends, np.empty(0),
        )  # fmt: skip
    return multinomial._log_likelihood(
        cells.counts, cells.totals, clock.scale, clock.live, estimate.alpha, True, False,
        rows, x.values, x.ends, np.empty((0, 0)),
    )  # fmt: skip
