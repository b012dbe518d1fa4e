"""Which labels would teach a model most."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from streamnb.features.sparse import Features, Ints, Keys
from streamnb.models.predictions import Predictions

RANDOM_EVERY = 5  # one question in so many is drawn by lot
NEAR_COPY = 0.6  # the share of their features that two messages have in common
WAIT = 0.02  # added to a lead, for each closer message between the same two classes
COMPARED = 100  # the latest questions, with which the next is compared


class Question(NamedTuple):
    row: int
    is_random: bool


def ask(x: Features, keys: Keys, predictions: Predictions, count: int) -> list[Question]:
    """Those that the model is most torn over, taking the pairs of classes in turn, with no near copies.

    The lot is in the keys, which are hashes, so the same messages give the same questions.
    """
    by_lot = np.argsort(keys << np.uint64(32), kind="stable")  # the sample goes by their first bits
    knows_nothing = len(predictions.labels) < 2
    queues = {True: iter(by_lot.tolist()), False: iter((by_lot if knows_nothing else _by_doubt(predictions)).tolist())}
    questions: list[Question] = []
    asked: dict[int, set[int]] = {}
    while len(questions) < count:
        is_random = len(questions) % RANDOM_EVERY == RANDOM_EVERY - 1
        for row in queues[is_random]:
            own = set(x.row(row).keys.tolist())
            if row not in asked and not any(
                _are_near(own, other) for other in islice(reversed(asked.values()), COMPARED)
            ):
                break
        else:
            break
        asked[row] = own
        questions.append(Question(row, is_random or knows_nothing))
    return questions


def _by_doubt(predictions: Predictions) -> Ints:
    """By the lead of the likeliest class over the next. Each further one between the same two classes waits longer."""
    probabilities = predictions.probabilities
    second, first = np.argsort(probabilities, axis=1, kind="stable")[:, -2:].T
    rows = np.arange(len(first))
    leads = probabilities[rows, first] - probabilities[rows, second]
    pairs = np.minimum(first, second) * probabilities.shape[1] + np.maximum(first, second)
    order = np.lexsort((leads, pairs))
    turns = np.empty(len(rows))
    turns[order] = rows - np.searchsorted(pairs[order], pairs[order])
    return np.argsort(leads + WAIT * turns, kind="stable")


def _are_near(a: set[int], b: set[int]) -> bool:
    shared = len(a & b)
    return shared >= NEAR_COPY * (len(a) + len(b) - shared)
