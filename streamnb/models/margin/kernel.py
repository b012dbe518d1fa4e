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
from streamnb.models.margin.cluster_term import Tally
from streamnb.models.margin.terms import CLUSTERS, FOR_ANY, MARGIN, TERMS
from streamnb.models.table import Cells, Clock

RIVALS = 8
STEPS = 256
SHARPNESS = 0.8  # of p. A lower one goes on learning from lessons that are already right


class Lessons(NamedTuple):
    """For each message: its class's place or -1, and its weight."""

    places: Ints
    weights: Floats
    are_trials: bool  # whether the model hasn't met them before, so that they can calibrate it
    are_hints: bool = False  # whether they tell what the clusters mean


class Turns(NamedTuple):
    """For each message: what was said of it, with a column for each place, and what was then added."""

    scores: Floats
    probabilities: Floats
    steps: Ints  # for its class, and then against each rival
    rivals: Ints  # places
    ticks: Ints

    @classmethod
    def blank(cls, rows: int, classes: int) -> "Turns":
        steps, rivals = np.zeros((rows, 1 + RIVALS), np.int64), np.zeros((rows, RIVALS), np.int64)
        return cls(np.empty((rows, classes)), np.empty((rows, classes)), steps, rivals, np.zeros(rows, np.int64))


@chained(table, terms, blend, cluster_term)
def in_turn(
    cells: Cells,
    clock: Clock,
    sizes: Floats,
    mix: Blend,
    alpha: float,
    x: Features,
    tally: Tally,
    shares: Floats,
    lessons: Lessons,
    first: int,
    turns: Turns,
) -> tuple[int, Clock]:
    """`shares` are P(cluster | message).

    Returns early with a message whose steps are decided, if the table has no room to add them.
    """
    found = np.empty((TERMS, len(sizes)))
    for message in range(first, len(x.ends)):
        keys, place = x.keys[x.ends[message - 1] if message else 0 : x.ends[message]], lessons.places[message]
        terms.fill_terms(cells, clock.scale, alpha, table.rows_of(cells, clock, keys), sizes, found)
        cluster_term.fill_term(tally, shares[message], sizes, found[CLUSTERS])
        blend.fill_scores(mix, found, sizes, turns.scores[message])
        blend.fill_softmax(turns.scores[message], turns.probabilities[message])
        if place < 0:
            continue
        if lessons.are_trials and sizes[place]:
            blend.observe(mix, found, turns.probabilities[message], place)
        sizes[place] += lessons.weights[message]
        if lessons.are_hints:
            cluster_term.tally_lesson(tally, shares[message], place)
        _decide(found[MARGIN], sizes, place, turns.steps[message], turns.rivals[message])
        if not table.has_room(cells, clock, len(keys)):
            return message, clock
        clock = _add(cells, clock, keys, place, lessons.weights[message], turns.steps[message], turns.rivals[message])
        turns.ticks[message] = clock.tick
    return len(x.ends), clock


@chained(blend)
def _decide(margins: Floats, sizes: Floats, place: int, steps: Ints, rivals: Ints) -> None:
    p = np.where(sizes > 0, SHARPNESS * margins, -math.inf)
    blend.fill_softmax(p, p)
    steps[0] = _in_steps(1 - p[place]) if np.count_nonzero(sizes) > 1 else STEPS
    p[place] = 0.0
    for rank in range(RIVALS if steps[0] else 0):
        rivals[rank] = p.argmax()
        steps[1 + rank], p[rivals[rank]] = _in_steps(p[rivals[rank]]), 0.0
        if not steps[1 + rank]:
            break


@kernel
def _in_steps(share: float) -> int:
    return math.floor(share * STEPS + 0.5)


@chained(table, terms)
def _add(cells: Cells, clock: Clock, keys: Keys, place: int, weight: float, steps: Ints, rivals: Ints) -> Clock:
    """A lesson that adds nothing still moves the clock, and so makes earlier ones fade."""
    rows = np.empty(len(keys) if steps[0] else 0, np.int64)
    clock, ones = table.enter(cells, clock, keys[: len(rows)], rows), np.ones(len(rows))
    step = weight / STEPS / clock.scale
    if steps[0]:
        table.count(cells, rows, ones, FOR_ANY, step * steps[0])
        table.count(cells, rows, ones, terms.column_for(place), step * steps[0])
    for rank in range(RIVALS):
        if steps[1 + rank]:
            table.count(cells, rows, ones, terms.column_against(rivals[rank]), step * steps[1 + rank])
    return clock
