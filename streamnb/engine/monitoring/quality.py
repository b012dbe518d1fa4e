"""A model's quality is measured by the prediction that each new lesson got just before it was learned."""

import math
import operator
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from itertools import starmap
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays.types import Dump, Flags, Floats
from streamnb.messages.predictions import Predictions

WINDOW = 1000
FIGURES = ("accuracy", "roc_area", "log_loss", "unsure")
CURVE_STEP, CURVE_POINTS = 50, 200


class Trial(NamedTuple):
    """A trial is a prediction beside the truth. `probability` is the one that it gave the true label."""

    truth: str
    predicted: str | None
    probability: float
    score: float
    verdict: str | None
    sure: bool = False
    flagged: bool = False

    @classmethod
    def of(cls, prediction: dict[str, Any], truth: str) -> "Trial":
        probability = prediction["probabilities"].get(truth, 0.0)
        verdict, sure = prediction.get("verdict"), prediction.get("sure", False)
        return cls(
            truth,
            prediction["label"],
            probability,
            prediction["score"],
            verdict,
            sure,
            prediction.get("flagged", False),
        )


class ConfusedPair(NamedTuple):
    """These two classes were mistaken for each other so many times, which is this share of their messages."""

    first: str
    second: str
    mistakes: int
    share: float


class Quality:
    """This holds the latest trials, and a curve of the accuracy over many more."""

    def __init__(self) -> None:
        self.count = 0
        self.curve: deque[float] = deque(maxlen=CURVE_POINTS)
        self.rights: deque[bool] = deque(maxlen=WINDOW)
        self._trials: deque[tuple[Any, ...]] = deque(maxlen=WINDOW)  # plain tuples are much quicker to make

    def add(self, predictions: Predictions, truths: list[str]) -> None:
        """Record the predictions of new lessons, with their true labels."""
        if not (predictions.labels and truths):
            return
        predicted = predictions.predicted()
        rights = list(map(operator.eq, truths, predicted))
        known = [*list(self.rights)[len(self.rights) - self.count % CURVE_STEP :], *rights]
        for end in range(CURVE_STEP, len(known) + 1, CURVE_STEP):
            self.curve.append(sum(known[end - CURVE_STEP : end]) / CURVE_STEP)
        self.rights.extend(rights)
        self.count += len(truths)

        indices = {label: column for column, label in enumerate(predictions.labels)}
        columns = np.array([indices.get(truth, -1) for truth in truths])
        given = np.where(columns >= 0, predictions.probabilities[np.arange(len(truths)), columns], 0.0)
        scores, verdicts = predictions.scores.tolist(), predictions.named_verdicts()
        self._trials.extend(zip(truths, predicted, given.tolist(), scores, verdicts, strict=True))

    def rename(self, old: str, new: str) -> None:
        def renamed(label: str | None) -> str | None:
            return new if label == old else label

        self._use_trials((renamed(truth), renamed(predicted), *rest) for truth, predicted, *rest in self._trials)

    def confused_pairs(self) -> list[ConfusedPair]:
        return confused_pairs(list(starmap(Trial, self._trials)))

    def figures(self, positive: str) -> dict[str, Any]:
        """Return the figures for `status`. The ROC area is that of the `positive` class."""
        trials = list(starmap(Trial, self._trials))
        truths = Counter(trial.truth for trial in trials)
        if len(truths) < 2:  # always saying the one class would be right every time
            return {"window": len(trials)} | (
                dict.fromkeys(FIGURES) | {"errors": {}, "accuracy_curve": []} if trials else {}
            )
        errors = Counter(trial.truth for trial in trials if trial.truth != trial.predicted)
        ranking = two_class_ranking(trials, positive)
        latest = list(self.rights)[-CURVE_STEP:]  # the curve ends with these, though they may overlap its last step
        return {
            "window": len(trials),
            "accuracy": accuracy(trials),
            "errors": {label: errors[label] / count for label, count in sorted(truths.items())},
            "roc_area": roc_area(*ranking) if ranking else None,
            "log_loss": log_loss(trials),
            "unsure": sum(trial.verdict == "unsure" for trial in trials) / len(trials),
            "accuracy_curve": [*self.curve, fmean(latest)] if self.count % CURVE_STEP else list(self.curve),
        }

    def dump(self) -> Dump:
        return {"trials": list(self._trials), "count": self.count, "curve": list(self.curve)}

    def load(self, state: Dump) -> None:
        self._use_trials(map(tuple, state["trials"]))
        self.count = state["count"]
        self.curve.extend(state["curve"])

    def _use_trials(self, trials: Iterable[tuple[Any, ...]]) -> None:
        self._trials = deque(trials, WINDOW)
        self.rights = deque((truth == predicted for truth, predicted, *_ in self._trials), WINDOW)


def accuracy(trials: Sequence[Trial]) -> float:
    return sum([trial.truth == trial.predicted for trial in trials]) / len(trials)


def confused_pairs(trials: Sequence[Trial]) -> list[ConfusedPair]:
    """Return the pairs of classes that were mistaken for each other, the most often first."""
    sizes = Counter(trial.truth for trial in trials)
    pairs = Counter(tuple(sorted((t.truth, t.predicted))) for t in trials if t.predicted and t.predicted != t.truth)
    found = (ConfusedPair(a, b, count, count / (sizes[a] + sizes[b])) for (a, b), count in pairs.items())
    return sorted(found, key=lambda pair: (-pair.mistakes, -pair.share, pair.first, pair.second))


def log_loss(trials: Sequence[Trial]) -> float:
    """Return the mean over the trials that had a prediction. A probability counts as at least 1e-15."""
    losses = [-math.log(max(trial.probability, 1e-15)) for trial in trials if trial.predicted is not None]
    return sum(losses) / max(len(losses), 1)


def two_class_ranking(trials: Sequence[Trial], positive: str) -> tuple[Floats, Flags] | None:
    """Return scores for one class against the rest, and which trials are of it, if the scores allow that."""
    labels = {trial.truth for trial in trials}
    scores = np.array([trial.score for trial in trials])
    if positive not in labels and len(labels) == 2:  # the score is then the lead of whichever was predicted
        positive = max(labels)
        scores[[trial.predicted != positive for trial in trials]] *= -1
    if positive not in labels or len(labels) < 2:
        return None
    return scores, np.array([trial.truth == positive for trial in trials])


def roc_area(scores: Floats, positive: Flags) -> float:
    """Return the exact chance that a positive outranks a negative, with a tie as a half."""
    negatives = np.sort(scores[~positive])
    below = np.searchsorted(negatives, scores[positive], "left") + np.searchsorted(negatives, scores[positive], "right")
    return float(below.mean() / 2 / len(negatives))
