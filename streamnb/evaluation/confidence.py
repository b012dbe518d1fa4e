"""Precision against coverage, and reliability, show how far a model's probabilities can be trusted."""

from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays.types import Flags, Floats
from streamnb.evaluation.trials import Evaluator

PRECISIONS = (0.9, 0.95, 0.99)
BINS = 10


class Confidence(NamedTuple):
    """Two arrays give each trial's probability for its predicted class, and whether that class was right.

    They are sorted with the most confident trial first.
    """

    probabilities: Floats
    is_right: Flags

    @classmethod
    def of(cls, evaluator: Evaluator) -> "Confidence":
        pairs = zip(evaluator.trials, evaluator.probabilities, strict=True)
        probabilities = np.array([each[trial.predicted] if trial.predicted else 0.0 for trial, each in pairs])
        order = np.argsort(-probabilities, kind="stable")
        return cls(probabilities[order], np.array([t.truth == t.predicted for t in evaluator.trials])[order])

    def curve(self) -> tuple[Floats, Floats]:
        """Return, for each threshold, the share of messages at or above it, and the share of those that is right."""
        ends = np.flatnonzero(np.append(np.diff(self.probabilities) != 0, True)) + 1
        return ends / len(self.is_right), np.cumsum(self.is_right)[ends - 1] / ends

    def coverage(self) -> list[dict[str, float]]:
        """Return the share of messages that the best threshold, in hindsight, answers at each of `PRECISIONS`."""
        shares, precisions = self.curve()
        return [{"precision": p, "coverage": float(shares[precisions >= p].max(initial=0))} for p in PRECISIONS]

    def reliability(self) -> list[dict[str, Any]]:
        """Return the mean probability and the share that was right, in bins of equal width."""
        bins = np.where(self.probabilities > 0, np.minimum(self.probabilities * BINS, BINS - 1).astype(np.int64), -1)
        return [
            {
                "messages": int(members.sum()),
                "probability": float(self.probabilities[members].mean()),
                "accuracy": float(self.is_right[members].mean()),
            }
            for members in (bins == number for number in range(BINS))
            if members.any()
        ]

    def calibration_error(self) -> float:
        """Return the mean gap between probability and accuracy over the bins, weighted by their sizes."""
        gaps = (each["messages"] * abs(each["probability"] - each["accuracy"]) for each in self.reliability())
        return float(sum(gaps) / len(self.is_right))
