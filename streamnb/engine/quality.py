"""How right a model is, from the score that each new lesson had just before it was learned."""

import math
from collections import Counter, deque
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from streamnb.features.sparse import Flags, Floats
from streamnb.models.table import State

WINDOW = 1000
CURVE_STEP, CURVE_POINTS = 50, 200


class Judgement(NamedTuple):
    label: str | None
    probabilities: dict[str, float]
    score: float
    verdict: str | None


class Trial(NamedTuple):
    """A judgement beside the truth. `probability` is the one that it gave the true label."""

    truth: str
    predicted: str | None
    probability: float
    score: float
    verdict: str | None

    @classmethod
    def of(cls, judgement: Judgement, truth: str) -> "Trial":
        return cls(truth, judgement.label, judgement.probabilities.get(truth, 0.0), judgement.score, judgement.verdict)


class Quality:
    def __init__(self) -> None:
        self.trials: deque[Trial] = deque(maxlen=WINDOW)
        self.count = 0
        self.curve: deque[float] = deque(maxlen=CURVE_POINTS)

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        self.count += 1
        if self.count % CURVE_STEP == 0:
            self.curve.append(accuracy(list(islice(reversed(self.trials), CURVE_STEP))))

    def figures(self, positive: str) -> dict[str, Any]:
        trials = list(self.trials)
        if not trials:
            return {"window": 0}
        truths = Counter(trial.truth for trial in trials)
        errors = Counter(trial.truth for trial in trials if trial.truth != trial.predicted)
        ranking = two_class_ranking(trials, positive)
        return {
            "window": len(trials),
            "accuracy": accuracy(trials),
            "errors": {label: errors[label] / count for label, count in sorted(truths.items())},
            "roc_area": roc_area(*ranking) if ranking else None,
            "log_loss": log_loss(trials),
            "unsure": sum(trial.verdict == "unsure" for trial in trials) / len(trials),
            "accuracy_curve": list(self.curve),
        }

    def dump(self) -> State:
        return {"trials": list(self.trials), "count": self.count, "curve": list(self.curve)}

    def load(self, state: State) -> None:
        self.trials.extend(map(Trial._make, state["trials"]))
        self.count = state["count"]
        self.curve.extend(state["curve"])


def accuracy(trials: Sequence[Trial]) -> float:
    return sum([trial.truth == trial.predicted for trial in trials]) / len(trials)


def log_loss(trials: Sequence[Trial]) -> float:
    """Over the trials that had a prediction, with probabilities of at least 1e-15."""
    losses = [-math.log(max(trial.probability, 1e-15)) for trial in trials if trial.predicted is not None]
    return sum(losses) / max(len(losses), 1)


def two_class_ranking(trials: Sequence[Trial], positive: str) -> tuple[Floats, Flags] | None:
    """Scores for one class against the rest, and which trials are of it, where the scores allow that."""
    labels = {trial.truth for trial in trials}
    scores = np.array([trial.score for trial in trials])
    if positive not in labels and len(labels) == 2:  # the score is then the lead of whichever was predicted
        positive = max(labels)
        scores[[trial.predicted != positive for trial in trials]] *= -1
    if positive not in labels or len(labels) < 2:
        return None
    return scores, np.array([trial.truth == positive for trial in trials])


def roc_area(scores: Floats, positive: Flags) -> float:
    """The exact chance that a positive outranks a negative, with a tie as a half."""
    negatives = np.sort(scores[~positive])
    below = np.searchsorted(negatives, scores[positive], "left") + np.searchsorted(negatives, scores[positive], "right")
    return float(below.mean() / 2 / len(negatives))
