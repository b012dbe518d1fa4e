"""River's ADWIN detects drift: rising error, and messages that fit the clusterer worse."""

from collections import Counter, deque
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from itertools import islice
from typing import Any

from streamnb.engine.monitoring.quality import Quality
from streamnb.models.clusters.clusterer import Clusterer

LASTS = 1000  # observations for which a detection stays raised
SETTLED = 500  # held-out messages before the clusterer's fit is steady enough to watch


class Detector:
    """A detector watches one signal for a rise. ADWIN itself fires on any change."""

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
    """This watches the models' recent figures from outside the fold, since ADWIN's state can't be stored as plain data.

    After a restart it starts again from the last thousand observations.
    """

    def __init__(self) -> None:
        self._adwin = _import_adwin()
        self.detectors: dict[tuple[str, str], Detector] = {}
        self._read: Counter[tuple[str, str]] = Counter()
        self._sections: dict[str, str] = {}

    def follow(self, name: str, section: str, quality: Quality, clusterer: Clusterer | None) -> None:
        """Feed the detectors of the model under this name with all that is new in its figures."""
        if self._sections.setdefault(name, section) != section:
            self._start_over(name, section)
        errors = self._detector(name, "error")
        for was_right in self._new((name, "error"), quality.rights, quality.count):
            errors.update(float(not was_right))
        if clusterer:
            fits = self._detector(name, "evidence")
            for fit in self._new((name, "evidence"), clusterer.fits, clusterer.fitted - SETTLED):
                fits.update(-fit / 4)  # ADWIN's bound assumes a range of about 1

    def _start_over(self, model: str, section: str) -> None:
        """Drop a name's detectors, since another model has been promoted to it."""
        self._sections[model] = section
        for signal in ("error", "evidence"):
            self.detectors.pop((model, signal), None)
            del self._read[model, signal]

    def _detector(self, model: str, signal: str) -> Detector:
        if (model, signal) not in self.detectors:
            self.detectors[model, signal] = Detector(self._adwin(clock=8))
        return self.detectors[model, signal]

    def _new(self, key: tuple[str, str], window: deque[Any], total: int) -> list[Any]:
        unread, self._read[key] = max(total - self._read[key], 0), max(total, 0)
        return list(islice(reversed(window), unread))[::-1]


def _import_adwin() -> Any:
    """Import ADWIN alone if possible. The rest of River's drift package takes a second and 50 MB, for SciPy."""
    spec = PathFinder.find_spec("adwin", [f"{folder}/drift" for folder in import_module("river").__path__])
    with suppress(ImportError):
        if spec and spec.loader:
            spec.loader.exec_module(module := module_from_spec(spec))
            return module.ADWIN
    return import_module("river.drift").ADWIN
