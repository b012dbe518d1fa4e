"""A model is healthy unless a class has got much worse, or it is wrong on most of its feed."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from streamnb.engine.monitoring.figures import LiveFigures
from streamnb.engine.monitoring.sure_threshold import knows_two_classes

LEAST_ACCURACY = 0.5
ENOUGH_LABELS = 100
NAMED = 5  # classes in one sentence


class Health(NamedTuple):
    """This is how a model is doing on its recent feed. The figures allow for how the labels were chosen."""

    accuracy: float | None
    by_class: dict[str, dict[str, float | None]]  # each class's precision and recall
    worse: dict[str, float]  # the classes that have drifted, each with its usual recall
    is_worse: bool  # whether the model as a whole has drifted
    is_mostly_wrong: bool

    @classmethod
    def of(cls, figures: LiveFigures, classes: Counter[str], retired: Collection[str]) -> "Health":
        accuracy, shares, usual = (
            figures.reliability.accuracy,
            figures.confusion.classes(),
            figures.class_drift.worse_classes(),
        )
        accuracy = accuracy if knows_two_classes(classes) else None
        rows = {
            label: figures.rows[label] for label in sorted(classes) if label in figures.rows and label not in retired
        }
        pairs = {label: shares[rows[label]] if label in rows else (None, None) for label in sorted(classes)}
        by_class = {label: {"precision": precision, "recall": recall} for label, (precision, recall) in pairs.items()}
        worse = {
            label: usual[row]
            for label, row in rows.items()
            if row in usual
            and (recall := shares[row][1]) is not None
            and not figures.class_drift.has_recovered(row, recall)
        }
        is_low = accuracy is not None and accuracy < LEAST_ACCURACY and figures.reliability.labels >= ENOUGH_LABELS
        return cls(accuracy, by_class, worse, figures.class_drift.is_model_worse, is_low)

    @property
    def faults(self) -> list[str]:
        """A sentence for each reason why the model isn't healthy."""
        faults = [f"it is right on only {self.accuracy:.0%} of its feed"] if self.is_mostly_wrong else []
        if self.is_worse and not faults:
            faults.append("it is wrong far more often than it was")
        if self.worse:
            others = f" and {len(self.worse) - NAMED} more" if len(self.worse) > NAMED else ""
            faults.append(f"it misses far more than it did of {', '.join(list(self.worse)[:NAMED])}{others}")
        return faults
