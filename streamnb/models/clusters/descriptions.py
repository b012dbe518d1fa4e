"""What sets a cluster apart, in words that people can read."""

import math
from collections.abc import Mapping

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats
from streamnb.models.events.base import Events
from streamnb.models.table import MASS, MEAN, PARENT, VARIANCE, CountTable

TERMS = 10
LEAST_GAP = 0.25  # standard deviations, between a telling number's mean here and overall
LEAST_LIFT = 2.0  # a telling word is so many times as frequent in the cluster as elsewhere
COMMON = 0.15  # and is in less than this share of the other messages


def distinctive_terms(events: Events, column: int, names: Mapping[int, str]) -> list[str]:
    """Of the features with these names: words and values that are common here and rare elsewhere, and numbers that
    are far from their overall mean. The most telling come first.
    """
    table, ranked = events.table, []
    for (key, name), row in zip(names.items(), table.find(np.array(list(names), np.uint64)).tolist(), strict=True):
        if row < 0 or not table.counts[row, column]:
            continue
        if events.width == 1:
            ranked.append((_score_word(table, row, column), name))
        elif table.about[row, PARENT] >= 0 and key % 2:
            ranked.append(_score_number(table, row, column, name.rpartition("=")[0]))
        else:
            here, elsewhere = _rates(table.counts[row] * table.scale, table.lessons, column)
            ranked.append((here * math.log((here + 0.01) / (elsewhere + 0.01)), name))
    best = (name[:80] for score, name in sorted(ranked, reverse=True) if score > 0)
    return list(dict.fromkeys(best))[:TERMS]


def typicality(events: Events, x: Features, column: int) -> Floats:
    """Higher for a record near the middle of the cluster, and for a text that is full of its words."""
    likelihoods, lengths = events.log_likelihood(x), np.maximum(x.lengths, 1)
    if events.width > 1 or events.table.classes == 1:
        return np.asarray(likelihoods[:, column] / lengths)
    return np.asarray((likelihoods[:, column] - np.delete(likelihoods, column, axis=1).max(axis=1)) / np.sqrt(lengths))


def _rates(counts: Floats, totals: Floats, column: int) -> tuple[float, float]:
    """In this class, and in all the others together."""
    return counts[column] / (totals[column] + 1e-9), (counts.sum() - counts[column]) / (
        totals.sum() - totals[column] + 1
    )


def _score_word(table: CountTable, row: int, column: int) -> float:
    """Its lift is among words and not among messages, since long messages have more of every word."""
    counts = table.counts[row] * table.scale
    here, elsewhere = _rates(counts, table.lessons, column)
    pseudocount = (np.arange(len(counts)) != column) / len(counts)  # about once elsewhere, so that no lift is infinite
    among_words, among_other_words = _rates(counts + pseudocount, table.totals[MASS] * table.scale, column)
    lift = among_words / (among_other_words + 1e-300)
    if table.classes == 1 or lift < LEAST_LIFT or elsewhere > max(COMMON, here / 4):
        return -1.0
    return math.sqrt(here) * math.log(lift)


def _score_number(table: CountTable, row: int, column: int, name: str) -> tuple[float, str]:
    means, deviation = table.moments[row, :, MEAN], math.sqrt(table.moments[row, column, VARIANCE])
    gap = abs(means[column] - np.average(means, weights=table.counts[row]))
    digits = 2 + math.ceil(math.log10(max(abs(means[column]) / (deviation or math.inf), 100)))
    return gap / (deviation + 1e-9) - LEAST_GAP, f"{name}={means[column]:.{min(digits, 12)}g} ± {deviation:.2g}"
