"""Drift, by River's ADWIN: on rising error, and on messages fitting the clusterer worse."""

from collections import Counter, deque
from collections.abc import Mapping
from itertools import islice
from typing import Any

from streamnb.engine.served import Served

LASTS = 1000  # observations for which a detection stays raised
SETTLED = 500  # held-out messages before the clusterer's fit is steady enough to watch


class Detector:
    """ADWIN fires on any change, so only a rise counts."""

    def __init__(self, adwin: Any) -> None:
        self.adwin = adwin
        self.seen = 0
        self.detections = 0
        self.detected_at = -LASTS

    @property
    def raised(self) -> bool:
        return self.seen - self.detected_at < LASTS

    def update(self, value: float) -> None:
        before = self.adwin.estimation
        self.adwin.update(value)
        self.seen += 1
        if self.adwin.drift_detected and self.adwin.estimation > before:
            self.detections += 1
            self.detected_at = self.seen


class Drift:
    """Watches the fold's recent figures from outside, since ADWIN's state can't be stored as plain data.

    After a restart it starts again from the last thousand observations.
    """

    def __init__(self) -> None:
        from river.drift import ADWIN  # takes a second, which only the daemon should pay

        self._adwin: Any = ADWIN
        self.detectors: dict[tuple[str, str], Detector] = {}
        self._read: Counter[tuple[str, str]] = Counter()

    def follow(self, models: Mapping[str, Served]) -> None:
        for name, served in models.items():
            errors = self._detector(name, "error")
            for was_right in self._new((name, "error"), served.quality.rights, served.quality.count):
                errors.update(float(not was_right))
            if clusters := served.clusterer:
                fits = self._detector(name, "evidence")
                for fit in self._new((name, "evidence"), clusters.fits, clusters.fitted - SETTLED):
                    fits.update(-fit / 4)  # ADWIN's bound assumes a range of about 1

    def _detector(self, model: str, signal: str) -> Detector:
        if (model, signal) not in self.detectors:
            self.detectors[model, signal] = Detector(self._adwin(clock=8))
        return self.detectors[model, signal]

    def _new(self, key: tuple[str, str], window: deque[Any], total: int) -> list[Any]:
        unread, self._read[key] = max(total - self._read[key], 0), max(total, 0)
        return list(islice(reversed(window), unread))[::-1]
