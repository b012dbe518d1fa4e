"""A model's live figures follow its predictions and their labels. They change no count."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from streamnb.arrays.types import Dump, Floats, Ints
from streamnb.engine.monitoring import events
from streamnb.engine.monitoring.class_drift import ClassDrift
from streamnb.engine.monitoring.confusion import Confusion
from streamnb.engine.monitoring.events import IS_FLAGGED, IS_SURE, KIND, TRUTH, WEIGHT, Tally
from streamnb.engine.monitoring.familiarity import Familiarity
from streamnb.engine.monitoring.flag_cutoff import FlagCutoff
from streamnb.engine.monitoring.nearness import Nearness
from streamnb.engine.monitoring.quality import Quality
from streamnb.engine.monitoring.reliability import Reliability
from streamnb.engine.monitoring.sure_threshold import SureThreshold
from streamnb.engine.monitoring.weighting import Weighting
from streamnb.messages.predictions import Predictions
from streamnb.models.protocol import Examples
from streamnb.models.settings import ModelSettings

STAND_IN = 0.001  # the messages that a rehearsed lesson stands for beside a sample, which matters until one comes


class LiveFigures:
    """These figures say how right a model has lately been, and which of its predictions are sure or flagged.

    `rows` gives each class its row in the tallies. A class that is gone keeps its row until a new one needs it.
    """

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._positive = settings, settings.positive
        self.rows: dict[str, int] = {}
        self.quality = Quality()
        self.weighting = Weighting()
        self.reliability = Reliability()
        self.familiarity = Familiarity()
        self.nearness = Nearness()
        self.sure_threshold = SureThreshold(settings.precision)
        self.flag_cutoff = FlagCutoff(settings.false_positive_budget)
        self.confusion = Confusion()
        self.class_drift = ClassDrift()

    def mark(self, predictions: Predictions, too_early: int) -> Predictions:
        """Fill in which of these predictions are sure and flagged, and change nothing.

        The first `too_early` of them can't be sure.
        """
        if predictions.verdicts is not None:
            return predictions
        found = self._scored(predictions)
        found[: len(found) if self.class_drift.is_model_worse else too_early, IS_SURE] = 0.0
        return self._marked(predictions, found)

    def mark_and_observe(self, predictions: Predictions, batch: Examples, too_early: int) -> Predictions:
        """Mark a batch's predictions, and count them with their labels. Each is marked before its own label counts."""
        taught = np.array([row for row, label in enumerate(batch.labels) if label], np.int64)
        if len(predictions.labels) < 2 or not (len(taught) or batch.sample_weights.any()):
            self.quality.add(predictions.without_evidence.select(taught), list(filter(None, batch.labels)))
            return self.mark(predictions, too_early)
        messages = self._labelled(predictions, batch.labels)
        messages[:, WEIGHT], messages[:too_early, IS_SURE] = batch.sample_weights, 0.0
        found = self.weighting.events(messages, batch.keys, batch.is_sorted)
        predictions = self._counted(predictions, found)
        if batch.is_sorted:
            kinds = found[:, KIND]
            is_left_out = kinds[(kinds != events.SCORED) & (kinds != events.CONFIRMED)] == events.SORTED
            if predictions.sure is not None:  # the next may be the first of another class, and nothing would show it
                predictions.sure[taught[is_left_out]] = False
            taught = taught[~is_left_out]
        if len(taught):
            self.quality.add(
                predictions.without_evidence.select(taught), [str(batch.labels[row]) for row in taught.tolist()]
            )
        return predictions

    def observe_rehearsal(self, predictions: Predictions, labels: list[str]) -> None:
        """Count rehearsed lessons in place of sorted ones. Reports of mistakes count even if they are sorted."""
        if len(predictions.labels) < 2 or (self.weighting.has_only_reports and self.weighting.is_selective):
            return
        found = np.repeat(self._labelled(predictions, labels), 2, axis=0)
        found[::2, WEIGHT] = 1.0 if self.weighting.is_all_labelled else STAND_IN
        found[1::2, KIND], found[1::2, WEIGHT] = events.REHEARSED, 1.0
        self.quality.add(self._counted(predictions, found), labels)

    def after_undo(self) -> "LiveFigures":
        """Return a copy without the alarms, and without what the undone labels may have spoiled.

        Lessons that are a fair sample of the feed can show all of that again. Selective ones can't, so then it all
        stays, unless an alarm shows that harm was done.
        """
        fresh, kept = LiveFigures(self._settings), ["rows", "quality", "weighting", "class_drift"]
        if self.weighting.is_selective:
            is_harmed = self.class_drift.is_model_worse or self.class_drift.worse_classes()
            kept += ["familiarity", "nearness", "flag_cutoff"] if is_harmed else self._tallies
        fresh.load(deepcopy({name: part for name, part in self.dump().items() if name in kept}))
        fresh.use_positive(self._positive)
        fresh.class_drift.end_alarms()
        return fresh

    def rename(self, old: str, new: str, is_merge: bool) -> None:
        """Follow a class to its new name. After a merge it starts afresh, since the two had been confused."""
        self.quality.rename(old, new)
        if is_merge:
            for row in (self.rows[label] for label in (old, new) if label in self.rows):
                self._clear_class(row)
        else:
            swapped = {old: new, new: old}  # the new name may be that of a class that is gone
            self.rows = {swapped.get(label, label): row for label, row in self.rows.items()}

    def use_positive(self, positive: str | None) -> None:
        """Flag this class. If it is another than before, the cut-off starts again."""
        self._positive = positive
        if positive in self.rows:
            self.flag_cutoff.use_class(self.rows[positive])

    def dump(self) -> Dump:
        return {name: part.dump() for name, part in self._parts.items()} | {"rows": list(self.rows.items())}

    def load(self, dump: Dump) -> None:
        """Take over what was counted. A part that the dump lacks starts empty."""
        self.rows = dict(dump["rows"])
        for name in self._parts.keys() & dump.keys():
            self._parts[name].load(dump[name])
        for tally in self._tallies.values():
            for row in range(len(tally.by_class), len(self.rows)):
                tally.clear_class(row)

    @property
    def _parts(self) -> dict[str, Tally | Quality | Weighting]:
        return {**self._tallies, "quality": self.quality, "weighting": self.weighting}

    @property
    def _tallies(self) -> dict[str, Tally]:
        names = "reliability", "familiarity", "nearness", "sure_threshold", "flag_cutoff", "confusion", "class_drift"
        return {name: getattr(self, name) for name in names}

    def _clear_class(self, row: int) -> None:
        for tally in self._tallies.values():
            tally.clear_class(row)

    def _scored(self, predictions: Predictions) -> Floats:
        """Return a SCORED event for each prediction. A model that can't tell finds every message familiar."""
        count, familiarities = len(predictions.scores), predictions.familiarities
        if len(predictions.labels) < 2:
            return np.zeros((count, events.COLUMNS))
        rows: Ints = np.array([self.rows.get(label, -1) for label in predictions.labels])
        probabilities = np.ascontiguousarray(predictions.probabilities)
        familiarities = np.ones(count) if familiarities is None else familiarities
        distances = np.full(count, -1.0) if predictions.distances is None else predictions.distances
        return events.scored_events(probabilities, predictions.best, rows, predictions.scores, familiarities, distances)

    def _labelled(self, predictions: Predictions, labels: Sequence[str | None]) -> Floats:
        """Give any new class a row, and return the SCORED events with their truths."""
        for label in [label for label in predictions.labels if label not in self.rows]:
            gone = min(self.rows.keys() - predictions.labels, default=None)
            self.rows[label] = len(self.rows) if gone is None else self.rows.pop(gone)
            self._clear_class(self.rows[label])
        truths = dict[str | None, int].fromkeys(labels, events.NEW_CLASS) | {None: events.UNLABELLED}
        truths |= {label: self.rows[label] for label in predictions.labels}
        messages = self._scored(predictions)
        messages[:, TRUTH] = list(map(truths.__getitem__, labels))
        return messages

    def _counted(self, predictions: Predictions, found: Floats) -> Predictions:
        """Count these events in every tally, and return the predictions with their marks.

        The order matters, since each tally reads what those before it have marked.
        """
        self.class_drift.observe(found)
        self.reliability.observe(found)
        if predictions.verdicts is None:
            predictions = self._marked(predictions, found)
        self.confusion.observe(found)
        return predictions

    def _marked(self, predictions: Predictions, found: Floats) -> Predictions:
        """Mark the events, which counts those that have a weight, and copy the marks to the predictions."""
        positive, labels = self._positive, predictions.labels
        if len(labels) > 1:
            self.familiarity.observe(found)
            if predictions.distances is not None:
                self.nearness.observe(found)
            if positive in self.rows and positive in labels:
                self.flag_cutoff.observe(found, self.rows[positive])
                found[:, IS_SURE] *= (found[:, IS_FLAGGED] == 0) | (found[:, events.PREDICTED] == self.rows[positive])
            self.sure_threshold.observe(found)
        sure, flagged = (found[found[:, KIND] == events.SCORED, IS_SURE:] > 0).T.copy()
        return predictions._replace(sure=sure, flagged=flagged if positive else None)
