"""The most confident predictions are `sure`, as far down as recent labels show them to be right at the precision.

Messages are put in bands by their confidence. Each band has its own accuracy and its own share of the feed, so the
result holds even where people label only what was left to them.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Dump, Flags, Floats, Ints
from streamnb.messages.predictions import Predictions

BANDS, LOWEST, WIDTH = 84, -2.4, 0.115  # on the asinh of the log-odds of the predicted class
TRAFFIC, LABELS, ERRORS = range(3)  # what is counted in each band
MEMORY = 1000  # labels, or messages of the sample
FEW_LABELS = 30  # a band that gets no more labels remembers so many
UNSAMPLED = 0.01  # the traffic that a label stands for outside the sample, which matters where there is no sample
UNLABELLED, UNKNOWN_CLASS = -1, -2


class _Observed(NamedTuple):
    """These arrays have a row for each message."""

    probabilities: Floats
    best: Ints  # the column of the predicted class
    truths: Ints  # that of the true class, UNLABELLED or UNKNOWN_CLASS
    sample_weights: Floats


class SureThreshold:
    """The threshold is the lowest band of confidence whose predictions are sure. It follows the labels that come."""

    def __init__(self, precision: float) -> None:
        self.precision = precision
        self._bands: Floats = np.zeros((3, BANDS))
        self._first_sure = BANDS

    @property
    def share(self) -> float | None:
        """The share of the recent feed that would be sure now."""
        traffic = self._bands[TRAFFIC]
        return float(traffic[self._first_sure :].sum() / traffic.sum()) if traffic.any() else None

    @property
    def accuracy(self) -> float | None:
        """The share of the recent feed that is right, estimated also where the labels are mostly for doubtful messages.

        A band without labels counts as its neighbours that have some.
        """
        traffic, labels, errors = self._bands
        judged = np.flatnonzero(labels)
        if labels.sum() < FEW_LABELS or not traffic.any():
            return None
        return 1 - float(
            np.average(np.interp(np.arange(BANDS), judged, errors[judged] / labels[judged]), weights=traffic)
        )

    def mark(self, predictions: Predictions) -> Predictions:
        """Fill in which of these predictions are sure, and change nothing."""
        rows = len(predictions.scores)
        return self._marked(predictions, np.full(rows, UNLABELLED), np.zeros(rows))

    def mark_and_observe(
        self, predictions: Predictions, labels: list[str | None], sample_weights: Floats
    ) -> Predictions:
        """Fill in which are sure, and move the threshold. Each message is marked before its own label counts."""
        columns = dict[str | None, int].fromkeys(set(labels), UNKNOWN_CLASS) | {None: UNLABELLED}
        columns |= {label: column for column, label in enumerate(predictions.labels)}
        return self._marked(predictions, np.array(list(map(columns.__getitem__, labels)), np.int64), sample_weights)

    def dump(self) -> Dump:
        return {"bands": self._bands}

    def load(self, state: Dump) -> None:
        self._bands = state["bands"].copy()
        self._first_sure = _first_sure(self._bands, self.precision)

    def _marked(self, predictions: Predictions, truths: Ints, sample_weights: Floats) -> Predictions:
        if predictions.verdicts is not None:
            return predictions
        sure = np.zeros(len(truths), np.bool_)
        if len(predictions.labels) > 1:
            observed = _Observed(
                np.ascontiguousarray(predictions.probabilities), predictions.best, truths, sample_weights
            )
            self._first_sure = _mark_and_observe(self._bands, self.precision, self._first_sure, observed, sure)
        return predictions._replace(sure=sure)


@kernel
def _mark_and_observe(bands: Floats, precision: float, first_sure: int, observed: _Observed, sure: Flags) -> int:
    """Fill `sure`, count each message in its band, and return the new first band that is sure."""
    probabilities, best, truths, sample_weights = observed
    for message in range(len(best)):
        band, is_labelled = _band(probabilities[message], best[message]), truths[message] != UNLABELLED
        sure[message] = band >= first_sure
        if is_labelled:
            _count_label(bands, band, truths[message] != best[message])
        if is_labelled or sample_weights[message]:
            for other in range(BANDS):
                bands[TRAFFIC, other] = (bands[TRAFFIC, other] + 1e-30) * (1 - 1 / MEMORY)  # subnormal numbers are slow
            bands[TRAFFIC, band] += max(sample_weights[message], UNSAMPLED)
            first_sure = _first_sure(bands, precision)
    return first_sure


@kernel
def _band(probabilities: Floats, best: int) -> int:
    others = 1e-300
    for column in range(len(probabilities)):
        others += probabilities[column] if column != best else 0.0
    height = math.asinh(math.log(max(probabilities[best], 1e-300) / others))
    return min(max(int((height - LOWEST) / WIDTH), 0), BANDS - 1)


@kernel
def _count_label(bands: Floats, band: int, is_error: bool) -> None:
    for other in range(BANDS):
        kept = 1 - 1 / MEMORY if bands[LABELS, other] > FEW_LABELS else 1.0
        bands[LABELS, other] *= kept
        bands[ERRORS, other] = bands[ERRORS, other] * kept if bands[ERRORS, other] > 1e-30 else 0.0
    bands[LABELS, band] += 1
    bands[ERRORS, band] += is_error


@kernel
def _first_sure(bands: Floats, precision: float) -> int:
    """Return the lowest band from which the feed is right at the precision, even if one more label were an error.

    A band without labels counts as no better than the next one below that has some.
    """
    first, traffic, errors, labels, unjudged = BANDS, 0.0, 0.0, 0.0, 0.0
    for band in range(BANDS - 1, -1, -1):
        unjudged += bands[TRAFFIC, band]
        if bands[LABELS, band]:
            traffic, labels = traffic + unjudged, labels + bands[LABELS, band]
            errors, unjudged = errors + unjudged * bands[ERRORS, band] / bands[LABELS, band], 0.0
            if errors * labels + traffic <= (1 - precision) * traffic * labels:
                first = band
    return first
