"""Which labels would teach a model most."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Ints, Keys
from streamnb.messages.predictions import Predictions

RANDOM_EVERY = 5  # one question in so many is drawn by lot
NEAR_COPY = 0.6  # the share of their features that two messages have in common
REPEAT_PENALTY = 0.02  # added to a lead, for each closer message between the same two classes
COMPARED = 100  # the latest questions, with which the next is compared


class Question(NamedTuple):
    row: int
    is_random: bool


def ask(x: Features, keys: Keys, predictions: Predictions, count: int) -> list[Question]:
    """Those that the model is most torn over, taking the pairs of classes in turn, and some drawn by lot from all.

    The lot is in the keys, which are hashes, so the same messages give the same questions.
    """
    at_random = iter(np.argsort(keys << np.uint64(32), kind="stable").tolist())  # the sample goes by their first bits
    if len(predictions.labels) < 2:
        return [Question(row, is_random=True) for row in islice(_copies_last(x, at_random), count)]
    uncertain, questions = _copies_last(x, _by_uncertainty(predictions).tolist()), dict[int, Question]()
    while len(questions) < count:
        is_random = len(questions) % RANDOM_EVERY == RANDOM_EVERY - 1
        row = next((row for row in (at_random if is_random else uncertain) if row not in questions), None)
        if row is None:
            break
        questions[row] = Question(row, is_random)
    return list(questions.values())


def _copies_last(x: Features, rows: Iterable[int]) -> Iterator[int]:
    """Near copies of an earlier one come after all the others, and exact copies never."""
    latest, seen, waiting = deque[set[int]](maxlen=COMPARED), set[bytes](), []
    for row in rows:
        features = x.row(row)
        if (content := features.keys.tobytes() + features.values.tobytes()) in seen:
            continue
        seen.add(content)
        own = set(features.keys.tolist())
        if any(_are_near(own, other) for other in latest):
            waiting.append(row)
        else:
            latest.append(own)
            yield row
    yield from waiting


def _by_uncertainty(predictions: Predictions) -> Ints:
    """By the lead of the likeliest class over the next. Each further one between the same two classes waits longer."""
    probabilities = predictions.probabilities
    second, first = np.argsort(probabilities, axis=1, kind="stable")[:, -2:].T
    rows = np.arange(len(first))
    leads = probabilities[rows, first] - probabilities[rows, second]
    pairs = np.minimum(first, second) * probabilities.shape[1] + np.maximum(first, second)
    order = np.lexsort((leads, pairs))
    ranks = np.empty(len(rows))
    ranks[order] = rows - np.searchsorted(pairs[order], pairs[order])
    return np.argsort(leads + REPEAT_PENALTY * ranks, kind="stable")


def _are_near(a: set[int], b: set[int]) -> bool:
    shared = len(a & b)
    return shared >= NEAR_COPY * (len(a) + len(b) - shared)
