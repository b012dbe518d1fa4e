"""A model's live figures follow its predictions and their labels. They change no count."""

from streamnb.arrays.types import Dump
from streamnb.engine.monitoring.quality import Quality
from streamnb.engine.monitoring.sure_threshold import SureThreshold


class LiveFigures:
    """These figures say how right a model has lately been, and which of its predictions are sure."""

    def __init__(self, precision: float) -> None:
        self.quality = Quality()
        self.sure_threshold = SureThreshold(precision)

    def dump(self) -> Dump:
        return {"quality": self.quality.dump(), "sure_threshold": self.sure_threshold.dump()}

    def load(self, dump: Dump) -> None:
        self.quality.load(dump["quality"])
        self.sure_threshold.load(dump["sure_threshold"])
