"""The margin kernel scores each message, and learns it before it scores the next.

With p the softmax of the margin terms' sum, a lesson of class y adds 1 - p(y) to its tokens' counts *for* y, and p(c)
to their counts *against* each of its strongest rivals c. The amounts are multiples of 1/256, so their sums are exact.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.arrays import logarithms
from streamnb.arrays.kernels import chained, kernel
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Flags, Floats, Ints, Keys
from streamnb.features import roles
from streamnb.messages.predictions import Evidence
from streamnb.models import ranking, table
from streamnb.models.margin import blend, cluster_term, explanation, terms
from streamnb.models.margin.blend import Blend
from streamnb.models.margin.cluster_term import RecentLessons
from streamnb.models.margin.terms import ATTRIBUTE_MARGIN, CLUSTERS, FOR_ANY, MARGIN, TERMS
from streamnb.models.meaning.kernel import MEANING_TERMS, MeaningScores
from streamnb.models.table import TableArrays, TableScalars

RIVALS = 8  # a lesson counts against at most so many other classes
STEPS = 256
SHARPNESS = (
    0.8  # multiplies the term before the softmax. A lower one goes on learning from lessons that are already right
)


class MarginState(NamedTuple):
    """This is what the kernel needs of the learner besides its count table. It changes the arrays in place."""

    sizes: Floats  # the weight of each class's lessons
    is_described: Floats  # 1 for a class that is predicted even without lessons
    blend: Blend
    vector_blend: Blend  # takes the place of `blend` for a message with a vector
    alpha: float
    recent: RecentLessons


class MarginBatch(NamedTuple):
    """A batch holds the messages to score, with what the clusterer and the meaning term say of them."""

    x: Features
    cluster_shares: Floats  # P(cluster | message), with a row for each message
    meaning: MeaningScores  # empty if the model has no vectors
    feeds_cluster_term: bool  # whether its lessons are recorded as evidence of what the clusters mean
    is_explained: Flags  # the classes that a score may be for or against. It is empty unless evidence is wanted
    positive: int  # the index of the class that every score is for, or -1


class MarginTargets(NamedTuple):
    """The targets say what to learn from each message of a batch."""

    class_indices: Ints  # -1 for a message that is only scored
    weights: Floats
    calibrates: bool  # true if the model hasn't met these lessons before, so that their scores can calibrate it
    wants_evidence: bool = False


class MarginResults(NamedTuple):
    """The kernel fills in a row for each message: how it was scored, and what learning it then added."""

    scores: Floats  # a column for each class index
    probabilities: Floats  # likewise
    familiarities: Floats
    steps: Ints  # what was added for its class, and then against each rival, in units of 1 / STEPS
    rivals: Ints  # their class indices
    ticks: Ints  # the table's tick afterwards
    evidence: Evidence

    @classmethod
    def blank(cls, rows: int, classes: int, evidence: Evidence) -> "MarginResults":
        steps, rivals = np.zeros((rows, 1 + RIVALS), np.int64), np.zeros((rows, RIVALS), np.int64)
        scores, probabilities = np.empty((rows, classes)), np.empty((rows, classes))
        return cls(scores, probabilities, np.empty(rows), steps, rivals, np.zeros(rows, np.int64), evidence)


@chained(table, terms, roles, blend, cluster_term, explanation, ranking, logarithms)
def score_and_learn(
    arrays: TableArrays,
    scalars: TableScalars,
    first: int,
    state: MarginState,
    batch: MarginBatch,
    targets: MarginTargets,
    results: MarginResults,
) -> tuple[int, TableScalars]:
    """Score and learn the messages from `first` on, as `CountTable.run_kernel` expects.

    If the table has no room for a message, return early, with that message's steps chosen but not yet added.
    """
    x, sizes, presences = batch.x, state.sizes, state.sizes + state.is_described
    term_values, all_terms = np.empty((TERMS, len(sizes))), np.empty((TERMS + MEANING_TERMS, len(sizes)))
    for message in range(first, len(x.ends)):
        tokens = terms.by_kind(x.keys[x.ends[message - 1] if message else 0 : x.ends[message]])
        class_index, weight = targets.class_indices[message], targets.weights[message]
        results.familiarities[message] = terms.fill_terms(arrays, scalars, state.alpha, tokens, sizes, term_values)
        cluster_term.fill_term(state.recent, batch.cluster_shares[message], sizes, term_values[CLUSTERS])
        truth = class_index if class_index >= 0 and targets.calibrates and presences[class_index] else -1
        scores, probabilities = results.scores[message], results.probabilities[message]
        has_vector = len(batch.meaning.distances) > 0 and batch.meaning.distances[message] >= 0
        weights = (state.vector_blend if has_vector else state.blend).weights.copy()  # since the lesson moves them
        _blend(state.blend, term_values, presences, truth, scores, probabilities)
        if has_vector:
            _fill_with_meaning(term_values, batch.meaning, message, state, probabilities, all_terms)
            _blend(state.vector_blend, all_terms, presences, truth, scores, probabilities)
        if len(batch.is_explained):
            ours, theirs = ranking.leading_pair(scores, batch.is_explained, batch.positive)
            contrast = explanation.Contrast(ours, theirs, weights, state.alpha, int(np.count_nonzero(sizes)))
            _explain(arrays, scalars, contrast, term_values, has_vector, results, message)
        if class_index < 0:
            continue
        sizes[class_index] += weight
        presences[class_index] += weight
        if batch.feeds_cluster_term:
            cluster_term.record_lesson(state.recent, batch.cluster_shares[message], class_index)
        steps, rivals = results.steps[message], results.rivals[message]
        _choose_steps(term_values[MARGIN] + term_values[ATTRIBUTE_MARGIN], sizes, class_index, steps, rivals)
        keys = np.concatenate((tokens.attributes, tokens.text))
        if not table.has_room(arrays, scalars, len(keys)):
            return message, scalars
        scalars = _add(arrays, scalars, keys, class_index, weight, steps, rivals)
        results.ticks[message] = scalars.tick
    return len(x.ends), scalars


@chained(table, terms, roles, explanation, logarithms)
def _explain(
    arrays: TableArrays,
    scalars: TableScalars,
    contrast: explanation.Contrast,
    term_values: Floats,
    has_vector: bool,
    results: MarginResults,
    message: int,
) -> None:
    """Fill in one message's evidence."""
    (keys, parts, ends, _), classes, others = results.evidence
    start, stop, scores = ends[message - 1] if message else 0, ends[message], results.scores[message]
    classes[message, 0], classes[message, 1] = contrast.first, contrast.second
    explanation.fill_token_parts(arrays, scalars, contrast, keys[start:stop], parts[start:stop])
    unexplained = scores[contrast.first] - scores[contrast.second] - parts[start:stop].sum()
    explanation.fill_other_parts(contrast, term_values, unexplained, has_vector, others[message])


@chained(blend)
def _blend(own: Blend, values: Floats, presences: Floats, truth: int, scores: Floats, probabilities: Floats) -> None:
    """Fill in a message's scores and probabilities. Then calibrate the blend by its true class, unless that is -1."""
    blend.fill_scores(own, values, presences, scores)
    blend.fill_softmax(scores, probabilities)
    if truth >= 0:
        blend.observe(own, values, probabilities, truth)


@kernel
def _fill_with_meaning(
    words: Floats, meaning: MeaningScores, message: int, state: MarginState, by_words: Floats, terms: Floats
) -> None:
    """Fill in all the terms of a message with a vector, given the probabilities `by_words`.

    Words can't speak for a class that has no lessons, so its description would never win. So a described class with n
    lessons takes 1 / (n + 1) of each other term from the classes that the words favour. It takes nothing from
    a class without a mean, which no vector could tell apart from it.
    """
    borrowed = state.is_described / (state.sizes + 1)
    lenders = by_words * (1 - borrowed)
    total, lenders = lenders.sum(), lenders * meaning.have_means[message]
    for term in range(TERMS):
        usual = (lenders * words[term]).sum() / total if total else 0.0
        for c in range(len(borrowed)):
            terms[term, c] = words[term, c] + borrowed[c] * (usual - words[term, c])
    for term in range(MEANING_TERMS):
        for c in range(len(borrowed)):
            terms[TERMS + term, c] = meaning.terms[message, term, c]


@chained(blend)
def _choose_steps(margins: Floats, sizes: Floats, class_index: int, steps: Ints, rivals: Ints) -> None:
    """Fill in how many steps a lesson adds for its class, who its rivals are, and how many it adds against each."""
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
    """Add a lesson's steps to the table. One that adds nothing still advances the tick, so that earlier ones fade."""
    rows = np.empty(len(keys) if steps[0] else 0, np.int64)
    scalars, ones = table.begin_message(arrays, scalars, keys[: len(rows)], rows), np.ones(len(rows))
    # Each amount is rounded as `CountTable.add` would round it. Which of the two adds a lesson depends on how much room
    # the table has, and that differs after a restart.
    scale = scalars.scale
    if steps[0]:
        table.add_counts(arrays, rows, ones, FOR_ANY, weight * steps[0] / STEPS / scale)
        table.add_counts(arrays, rows, ones, terms.column_for(class_index), weight * steps[0] / STEPS / scale)
    for rank in range(RIVALS):
        if steps[1 + rank]:
            amount = weight * steps[1 + rank] / STEPS / scale
            table.add_counts(arrays, rows, ones, terms.column_against(rivals[rank]), amount)
    return scalars
