"""River's ADWIN detects drift that needs no labels: messages that fit the clusterer worse than they did."""

from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from itertools import islice
from typing import Any

from streamnb.models.clusters.clusterer import Clusterer

LASTS = 1000  # observations for which a detection stays raised
SETTLED = 500  # held-out messages before the clusterer's fit is steady enough to watch


class Detector:
    """A detector watches the fits of the model that one `section` made. ADWIN itself fires on any change."""

    def __init__(self, adwin: Any, section: str) -> None:
        self.adwin, self.section = adwin, section
        self.seen = 0
        self.detections = 0
        self.detected_at = -LASTS
        self._read = 0

    @property
    def raised(self) -> bool:
        return self.seen - self.detected_at < LASTS

    def follow(self, clusterer: Clusterer) -> None:
        """Take all the fits that are new."""
        total = max(clusterer.fitted - SETTLED, 0)
        unread, self._read = max(total - self._read, 0), total
        for fit in list(islice(reversed(clusterer.fits), unread))[::-1]:
            before = self.adwin.estimation
            self.adwin.update(-fit / 4)  # ADWIN's bound assumes a range of about 1
            self.seen += 1
            if self.adwin.drift_detected and self.adwin.estimation > before:
                self.detections += 1
                self.detected_at = self.seen


class Drift:
    """This watches the clusterers from outside the fold, since ADWIN's state can't be stored as plain data.

    After a restart it starts again from the last thousand observations.
    """

    def __init__(self) -> None:
        self._adwin = _import_adwin()
        self.detectors: dict[str, Detector] = {}  # by the model's name

    def follow(self, name: str, section: str, clusterer: Clusterer | None) -> None:
        """Bring this name's detector up to date. It starts over when another model has been promoted to the name."""
        if not clusterer:
            self.detectors.pop(name, None)
            return
        if name not in self.detectors or self.detectors[name].section != section:
            self.detectors[name] = Detector(self._adwin(clock=8), section)
        self.detectors[name].follow(clusterer)


def _import_adwin() -> Any:
    """Import ADWIN alone if possible. The rest of River's drift package takes a second and 50 MB, for SciPy."""
    spec = PathFinder.find_spec("adwin", [f"{folder}/drift" for folder in import_module("river").__path__])
    with suppress(ImportError):
        if spec and spec.loader:
            spec.loader.exec_module(module := module_from_spec(spec))
            return module.ADWIN
    return import_module("river.drift").ADWIN
