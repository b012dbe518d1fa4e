"""Score a message, and learn it before the next.

With p the softmax of the MARGIN term, a lesson of class y adds 1 - p(y) to its tokens' counts *for* y, and p(c)
to their counts *against* each of its strongest rivals c. The amounts are multiples of 1/256, so their sums are exact.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.arrays.kernels import chained, kernel
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Ints, Keys
from streamnb.models import table
from streamnb.models.margin import blend, cluster_term, terms
from streamnb.models.margin.blend import Blend
from streamnb.models.margin.cluster_term import RecentLessons
from streamnb.models.margin.terms import CLUSTERS, FOR_ANY, MARGIN, TERMS
from streamnb.models.table import TableArrays, TableScalars

RIVALS = 8
STEPS = 256
SHARPNESS = 0.8  # of p. A lower one goes on learning from lessons that are already right


class MarginTargets(NamedTuple):
    """For each message: its class's place or -1, and its weight."""

    class_indices: Ints
    weights: Floats
    calibrates: bool  # whether the model hasn't met them before, so that they can calibrate it
    feeds_cluster_term: bool = False  # whether they tell what the clusters mean


class MarginResults(NamedTuple):
    """For each message: what was said of it, with a column for each place, and what was then added."""

    scores: Floats
    probabilities: Floats
    steps: Ints  # for its class, and then against each rival
    rivals: Ints  # places
    ticks: Ints

    @classmethod
    def blank(cls, rows: int, classes: int) -> "MarginResults":
        steps, rivals = np.zeros((rows, 1 + RIVALS), np.int64), np.zeros((rows, RIVALS), np.int64)
        return cls(np.empty((rows, classes)), np.empty((rows, classes)), steps, rivals, np.zeros(rows, np.int64))


@chained(table, terms, blend, cluster_term)
def score_and_learn(
    arrays: TableArrays,
    scalars: TableScalars,
    sizes: Floats,
    mix: Blend,
    alpha: float,
    x: Features,
    recent: RecentLessons,
    shares: Floats,
    targets: MarginTargets,
    first: int,
    results: MarginResults,
) -> tuple[int, TableScalars]:
    """`shares` are P(cluster | message).

    Returns early with a message whose steps are decided, if the table has no room to add them.
    """
    values = np.empty((TERMS, len(sizes)))
    for message in range(first, len(x.ends)):
        keys, class_index = (
            x.keys[x.ends[message - 1] if message else 0 : x.ends[message]],
            targets.class_indices[message],
        )
        terms.fill_terms(arrays, scalars.scale, alpha, table.rows_of(arrays, scalars, keys), sizes, values)
        cluster_term.fill_term(recent, shares[message], sizes, values[CLUSTERS])
        blend.fill_scores(mix, values, sizes, results.scores[message])
        blend.fill_softmax(results.scores[message], results.probabilities[message])
        if class_index < 0:
            continue
        if targets.calibrates and sizes[class_index]:
            blend.observe(mix, values, results.probabilities[message], class_index)
        sizes[class_index] += targets.weights[message]
        if targets.feeds_cluster_term:
            cluster_term.record_lesson(recent, shares[message], class_index)
        _choose_steps(values[MARGIN], sizes, class_index, results.steps[message], results.rivals[message])
        if not table.has_room(arrays, scalars, len(keys)):
            return message, scalars
        scalars = _add(
            arrays,
            scalars,
            keys,
            class_index,
            targets.weights[message],
            results.steps[message],
            results.rivals[message],
        )
        results.ticks[message] = scalars.tick
    return len(x.ends), scalars


@chained(blend)
def _choose_steps(margins: Floats, sizes: Floats, class_index: int, steps: Ints, rivals: Ints) -> None:
    p = np.where(sizes > 0, SHARPNESS * margins, -math.inf)
    blend.fill_softmax(p, p)
    steps[0] = _in_steps(1 - p[class_index]) if np.count_nonzero(sizes) > 1 else STEPS
    p[class_index] = 0.0
    for rank in range(RIVALS if steps[0] else 0):
        rivals[rank] = p.argmax()
        steps[1 + rank], p[rivals[rank]] = _in_steps(p[rivals[rank]]), 0.0
        if not steps[1 + rank]:
            break


@kernel
def _in_steps(share: float) -> int:
    return math.floor(share * STEPS + 0.5)


@chained(table, terms)
def _add(
    arrays: TableArrays, scalars: TableScalars, keys: Keys, class_index: int, weight: float, steps: Ints, rivals: Ints
) -> TableScalars:
    """A lesson that adds nothing still moves the clock, and so makes earlier ones fade."""
    rows = np.empty(len(keys) if steps[0] else 0, np.int64)
    scalars, ones = table.begin_message(arrays, scalars, keys[: len(rows)], rows), np.ones(len(rows))
    step = weight / STEPS / scalars.scale
    if steps[0]:
        table.add_counts(arrays, rows, ones, FOR_ANY, step * steps[0])
        table.add_counts(arrays, rows, ones, terms.column_for(class_index), step * steps[0])
    for rank in range(RIVALS):
        if steps[1 + rank]:
            table.add_counts(arrays, rows, ones, terms.column_against(rivals[rank]), step * steps[1 + rank])
    return scalars
