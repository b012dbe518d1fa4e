"""The textbook kernel scores a message, learns it, and goes on to the next, without returning to Python.

This only chains the kernels that score and learn whole batches, and has no mathematics of its own.
"""

from typing import NamedTuple

import numpy as np

from streamnb.arrays import logarithms
from streamnb.arrays.kernels import chained
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Flags, Floats, Ints, Keys
from streamnb.messages.predictions import BASELINE, Evidence
from streamnb.models import ranking, table
from streamnb.models.events import bayes, multinomial, records
from streamnb.models.table import TableArrays, TableScalars


class TextbookResults(NamedTuple):
    """The kernel fills in a row for each message: how it was scored before it was learned, and a tick."""

    joint: Floats  # log P(message, class)
    familiarities: Floats
    ticks: Ints  # the table's tick afterwards
    evidence: Evidence


class _Parameters(NamedTuple):
    """These are the model's settings, as the kernel takes them. It uses the smoothing that suits its table."""

    for_words: multinomial.WordSmoothing
    for_records: records.RecordSmoothing
    fixed_prior: Floats  # empty unless it is given by class
    pseudo_lessons: float
    is_explained: Flags  # the classes that a score may be for or against. It is empty unless evidence is wanted
    positive: int


def score_and_learn(model: bayes.Bayes, x: Features, columns: Ints, choices: tuple[Flags, int]) -> TextbookResults:
    """Score each message and learn it before the next. `columns` has its class's column, or -1 to only score it.

    The model's events must be multinomial or records. `choices` are those of `ranking.leading_pair`.
    """
    events, rows = model.events, len(columns)
    totals, _, pseudocount = model.prior_terms()
    for_words = multinomial.WordSmoothing(events.alpha, skip_unseen=True, background=False)
    for_records = records.RecordSmoothing(events.alpha, is_m_estimate=False, variance_floor=0.0)
    if isinstance(events, records.Records):
        for_records = records.RecordSmoothing(events.alpha, events.m_estimate, events.variance_floor)
    fixed_prior = np.zeros((0, 0)) if isinstance(model.prior, str) else totals
    parameters = _Parameters(for_words, for_records, fixed_prior, pseudocount, *choices)
    joint, ticks = np.empty((rows, len(model.labels))), np.empty(rows, np.int64)
    results = TextbookResults(joint, np.empty(rows), ticks, Evidence.blank(x))

    def add_message(row: int) -> None:
        model.learn(x.row(row), model.labels[columns[row]])

    events.table.run_kernel(_score_and_learn, (x, columns, parameters, results), add_message, results.ticks)
    return results


@chained(table, multinomial, records, bayes, ranking, logarithms)
def _score_and_learn(
    arrays: TableArrays,
    scalars: TableScalars,
    first: int,
    x: Features,
    columns: Ints,
    parameters: _Parameters,
    results: TextbookResults,
) -> tuple[int, TableScalars]:
    """Score and learn the messages from `first` on, as `CountTable.run_kernel` expects.

    If the table has no room for a message, return early, with that message scored but not yet added.
    """
    for message in range(first, len(columns)):
        start, stop = x.ends[message - 1] if message else 0, x.ends[message]
        keys, values = x.keys[start:stop], x.values[start:stop]
        joint = _log_likelihood(arrays, scalars, Features(keys, values, np.full(1, len(keys))), parameters)
        totals, scale = (parameters.fixed_prior, 1.0) if len(parameters.fixed_prior) else (arrays.totals, scalars.scale)
        bayes.add_prior(joint, totals, scale, parameters.pseudo_lessons)
        for c in range(joint.shape[1]):
            results.joint[message, c] = joint[0, c]
        rows = table.rows_of(arrays, scalars, keys)
        results.familiarities[message] = table.familiarity(rows)
        if len(parameters.is_explained):
            pair, parts = results.evidence.classes[message], results.evidence.parts.values[start:stop]
            pair[0], pair[1] = ranking.leading_pair(joint[0], parameters.is_explained, parameters.positive)
            if arrays.moments.shape[2]:
                _fill_record_parts(arrays, scalars, parameters.for_records, keys, values, pair, parts)
            else:
                multinomial.fill_parts(arrays, scalars, parameters.for_words.alpha, rows, values, pair, parts)
            results.evidence.others[message, BASELINE] = joint[0, pair[0]] - joint[0, pair[1]] - parts.sum()
        if columns[message] >= 0:
            if not table.has_room(arrays, scalars, len(keys)):
                return message, scalars
            scalars = table.add_one(arrays, scalars, keys, values, columns[message], 1.0)
        results.ticks[message] = scalars.tick
    return len(columns), scalars


@chained(table, multinomial, records)
def _log_likelihood(arrays: TableArrays, scalars: TableScalars, x: Features, parameters: _Parameters) -> Floats:
    if arrays.moments.shape[2]:  # only a table of records has moments
        return records.log_likelihood(arrays, scalars, parameters.for_records, x, np.empty(0))
    return multinomial.log_likelihood(arrays, scalars, parameters.for_words, x, np.empty((0, 0)))


@chained(table, records)
def _fill_record_parts(
    arrays: TableArrays,
    scalars: TableScalars,
    smoothing: records.RecordSmoothing,
    keys: Keys,
    values: Floats,
    pair: Ints,
    parts: Floats,
) -> None:
    """Score each attribute as a record of its own, and give its part to the feature that is its value."""
    alone = Features(keys, values, np.arange(2, len(keys) + 1, 2))
    added = records.log_likelihood(arrays, scalars, smoothing, alone, np.empty(0))
    for at in range(len(added)):
        parts[2 * at + 1] = added[at, pair[0]] - added[at, pair[1]]
