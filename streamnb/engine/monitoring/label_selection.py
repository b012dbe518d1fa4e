"""Labels are seldom a fair sample of the feed. This module works out how they are being chosen, and allows for it.

People may label everything, a random share, the doubtful messages, or only the mistakes. The first three are allowed
for by counting the feed and the labels in bands of confidence. For the last, messages that nobody reported count as
confirmed, here and never in the model's counts.
"""

import math

import numpy as np

from streamnb.arrays.kernels import chained, kernel
from streamnb.arrays.types import Dump, Floats, Keys
from streamnb.engine.monitoring import events
from streamnb.engine.monitoring.events import (
    BAND,
    BANDS,
    COLUMNS,
    CONFIRMED,
    EXPECTED_ERROR,
    KIND,
    LABELLED,
    NEW_CLASS,
    PREDICTED,
    PROBABILITY,
    REPORTED,
    SCORED,
    SORTED,
    TRUTH,
    UNLABELLED,
    WEIGHT,
)

FIGURES = 10
(
    UNTIL_ALL_LABELLED,  # how many more sampled messages in a row must come with their labels
    DOUBT,  # the feed's recent mean probability of error
    DOUBT_OF,  # how many messages that is the mean of
    LEANING,  # how far the latest labels lean to the doubtful end of the feed, from 0 to 0.5
    SUSPICION,  # the log-odds that labels come only for mistakes
    BROKEN,  # the log-odds that they are a random sample instead, and the model is broken
    BY_LOT,  # the share of the latest labels whose keys are those that `review` draws first
    REPORTS,  # for how many labels they have been taken to come only for mistakes, or 0
    OWED,  # how many messages the reports so far may confirm
    STALE,  # how many of the unreported messages came before the latest label
) = range(FIGURES)
TRAFFIC, LABELS, LATEST = range(3)

IN_A_ROW = 10
LEANS, DOUBTFUL = 0.15, 0.25
SUSPECTED, MOST_SUSPICION = 2.5, 10.0
SEEMS_BROKEN, MOST_BROKEN = 5.0, 25.0
ESTABLISHED = 100  # after so many reports, more mistakes than usual mean that the model has got worse
MOST_UNREPORTED = 2000  # sampled messages
SEEN_SLOTS = 2**14
LEAST_SLACK, MOST_SLACK = 1.5, 8.0
LOT, IN_REVIEW = 0.05, 0.07  # a share of all keys, and of the labels


class LabelSelection:
    """This turns a batch's messages and labels into events with the right weights."""

    def __init__(self) -> None:
        self._figures = np.zeros(FIGURES)
        self._bands = np.zeros((3, BANDS))  # the recent TRAFFIC and LABELS, while not everything is labelled
        self._seen = np.zeros(SEEN_SLOTS, np.uint8)  # a byte of each recently sampled key
        self._unreported = np.zeros((MOST_UNREPORTED, COLUMNS))  # SCORED events, the oldest first
        self._waiting = 0  # how many of those rows are in use

    @property
    def is_all_labelled(self) -> bool:
        """Whether messages come with their labels, so that the labels are the feed. Without a sample, they do."""
        return not self._figures[UNTIL_ALL_LABELLED]

    @property
    def is_reporting(self) -> bool:
        """Whether labels come only for mistakes."""
        return bool(self._figures[REPORTS])

    def events(self, messages: Floats, keys: Keys, is_sorted: bool) -> Floats:
        """Return the events of these messages, each given as a SCORED event with its truth and its sample weight."""
        found, self._waiting = _events(
            self._figures, self._bands, self._seen, self._unreported, self._waiting, messages, keys, is_sorted
        )
        return found

    def dump(self) -> Dump:
        unreported = self._unreported[: self._waiting]
        return {"figures": self._figures, "bands": self._bands, "seen": self._seen, "unreported": unreported}

    def load(self, state: Dump) -> None:
        self._figures[:], self._bands[:], self._seen[:] = state["figures"], state["bands"], state["seen"]
        self._waiting = len(state["unreported"])
        self._unreported[: self._waiting] = state["unreported"]


@chained(events)
def _events(
    figures: Floats,
    bands: Floats,
    seen: Floats,
    unreported: Floats,
    waiting: int,
    messages: Floats,
    keys: Keys,
    is_sorted: bool,
) -> tuple[Floats, int]:
    found, count = np.empty((4 * len(keys) + waiting, COLUMNS)), 0
    for row in range(len(keys)):
        message = messages[row]
        has_label, weight = message[TRUTH] != UNLABELLED, _traffic(figures, seen, message, keys[row])
        if not figures[UNTIL_ALL_LABELLED]:
            if has_label and (waiting or figures[DOUBT_OF]):
                figures[:], bands[:], waiting = 0.0, 0.0, 0
        elif weight:
            waiting = _note_traffic(figures, bands, unreported, waiting, message, weight)
        is_left_out = is_sorted and has_label and not figures[REPORTS]
        count = _add(found, count, message, SCORED, 0.0 if is_left_out else weight)
        if not has_label:
            continue
        if figures[UNTIL_ALL_LABELLED] and message[TRUTH] != NEW_CLASS:
            _judge_label(figures, bands, message, keys[row])
        while figures[REPORTS] and waiting and figures[OWED] > 0:
            waiting -= 1
            figures[OWED] -= unreported[waiting, WEIGHT]
            count = _add(found, count, unreported[waiting], CONFIRMED, unreported[waiting, WEIGHT])
        if figures[REPORTS]:  # its own message has been confirmed with the others
            figures[OWED] = min(figures[OWED], 0.0)
            count = _add(found, count, message, CONFIRMED, -1.0)
        figures[STALE] = waiting
        count = _add(found, count, message, REPORTED if figures[REPORTS] else SORTED if is_sorted else LABELLED, 1.0)
    return found[:count], waiting


@chained(events)
def _add(found: Floats, count: int, message: Floats, kind: int, weight: float) -> int:
    for column in range(COLUMNS):
        found[count, column] = message[column]
    found[count, KIND], found[count, WEIGHT] = kind, weight
    if kind == CONFIRMED:
        found[count, TRUTH] = message[PREDICTED]
    return count + 1


@chained(events)
def _traffic(figures: Floats, seen: Floats, message: Floats, key: np.uint64) -> float:
    """Return how many messages of the feed this one stands for.

    That is its weight in the sample, unless it is only back with its label, or every message has a label.
    """
    has_label, weight = message[TRUTH] != UNLABELLED, float(message[WEIGHT])
    if weight:
        slot, byte = key % np.uint64(SEEN_SLOTS), (key >> np.uint64(16)) % np.uint64(255) + np.uint64(1)
        if not has_label:
            seen[slot], figures[UNTIL_ALL_LABELLED] = byte, IN_A_ROW
        elif seen[slot] == byte:
            weight = 0.0
        else:
            figures[UNTIL_ALL_LABELLED] = max(figures[UNTIL_ALL_LABELLED] - 1, 0)
    return weight if figures[UNTIL_ALL_LABELLED] else 1.0 * has_label


@chained(events)
def _note_traffic(
    figures: Floats, bands: Floats, unreported: Floats, waiting: int, message: Floats, weight: float
) -> int:
    """Count a sampled message, keep it as unreported, and return how many are kept."""
    for band in range(BANDS):
        bands[LATEST, band] = (bands[LATEST, band] + 1e-30) * 0.99
    bands[TRAFFIC, int(message[BAND])] += weight
    bands[LATEST, int(message[BAND])] += 1
    figures[DOUBT_OF] = min(figures[DOUBT_OF] + 1, 500)
    figures[DOUBT] += (1 - message[PROBABILITY] - figures[DOUBT]) / figures[DOUBT_OF]
    if waiting == MOST_UNREPORTED:  # those that earlier reports left over go first, and then one stands for two
        stale, kept = int(figures[STALE]), 0
        for row in range(stale, waiting, 1 if 2 * stale > waiting else 2):
            kept = _add(
                unreported, kept, unreported[row], SCORED, unreported[row, WEIGHT] * (1 + (2 * stale <= waiting))
            )
        waiting, figures[STALE] = kept, 0
    return _add(unreported, waiting, message, SCORED, weight)


@chained(events)
def _judge_label(figures: Floats, bands: Floats, message: Floats, key: np.uint64) -> None:
    """Weigh this label as evidence of how labels are chosen, in sequential probability ratio tests.

    Nine in ten reports are mistakes. Of other labels at most half are, unless the model itself expects more. A label
    has no say if `review` may have drawn it by lot, or if all messages like it get a label.
    """
    band, is_error, doubt = int(message[BAND]), message[TRUTH] != message[PREDICTED], 1 - message[PROBABILITY]
    (rank, unlabelled), is_by_lot = _place_in_feed(bands, band), (key & np.uint64(2**32 - 1)) < LOT * 2**32
    figures[LEANING] += (0.5 - rank - figures[LEANING]) / 10
    expected = min(max(doubt, 0.5), 0.9)
    message[EXPECTED_ERROR] = (expected if rank < DOUBTFUL else doubt + 1e-9) * (figures[LEANING] > LEANS)
    was_in_review = figures[BY_LOT] > IN_REVIEW
    figures[BY_LOT] += (is_by_lot - LOT - figures[BY_LOT]) / 40
    evidence = math.log(0.9 / expected if is_error else 0.1 / (1 - expected)) * unlabelled * (not is_by_lot)
    if figures[BY_LOT] > IN_REVIEW:
        figures[SUSPICION] *= was_in_review or figures[REPORTS] > ESTABLISHED
        evidence = -0.03 if is_by_lot or rank < DOUBTFUL or doubt > 0.5 else 2.0 if is_error else -2.0
    _add_evidence(figures, SUSPICION, evidence)
    # A broken model's labels are all mistakes too, but they don't spare its confident predictions.
    is_surprise = is_error and rank > 0.5 and doubt < figures[DOUBT]
    _add_evidence(figures, BROKEN, math.log(0.5 / 0.15 if is_surprise else 0.5 / 0.85))
    if figures[REPORTS] < ESTABLISHED and figures[BROKEN] > SEEMS_BROKEN:
        figures[SUSPICION] = 0.0
    figures[REPORTS] = (figures[REPORTS] + 1) * (figures[SUSPICION] > (0.0 if figures[REPORTS] else SUSPECTED))
    slack = min(LEAST_SLACK + figures[REPORTS] / 4, MOST_SLACK)
    figures[OWED] = (figures[OWED] + is_error * slack / (figures[DOUBT] + 1e-9)) * (figures[SUSPICION] > 0)
    for each in range(BANDS):
        bands[TRAFFIC, each], bands[LABELS, each] = (
            (bands[TRAFFIC, each] + 1e-30) * 0.99,
            (bands[LABELS, each] + 1e-30) * 0.99,
        )
    bands[LABELS, band] += 1


@kernel
def _add_evidence(figures: Floats, test: int, evidence: float) -> None:
    figures[test] = min(max(figures[test] + evidence, 0.0), MOST_SUSPICION if test == SUSPICION else MOST_BROKEN)


@chained(events)
def _place_in_feed(bands: Floats, band: int) -> tuple[float, float]:
    """Return the share of the feed that is less confident than this band, and the share near it that has no label."""
    below, total, near, near_labels = 0.0, 1e-300, 1e-300, 0.0
    for each in range(BANDS):
        total += bands[LATEST, each]
        below += bands[LATEST, each] * (1.0 if each < band else 0.5 if each == band else 0.0)
        if abs(each - band) <= 6:
            near, near_labels = near + bands[TRAFFIC, each], near_labels + bands[LABELS, each]
    return below / total, max(1 - near_labels / near, 0.0)
