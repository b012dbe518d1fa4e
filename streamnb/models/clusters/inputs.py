"""A cluster input connects a kind of model to the clusterer that runs beside it."""

from streamnb.arrays.sparse import Features
from streamnb.features.records.attributes import without_times
from streamnb.models.clusters.mixture import WORDS, Mixture


class ClusterInput:
    """By default the clusterer sees a message's first features as words, and the model makes no use of clusters."""

    patience = 1  # multiplies the gaps between searches for clusters

    def __init__(self, kind: str = "multinomial") -> None:
        self._kind = kind

    def mixture_kind(self, first: Features) -> str:
        """Name the clusterer's event model, given the first message that it will learn."""
        return self._kind

    def features(self, x: Features, mixture: Mixture) -> Features:
        """Return what the clusterer sees. It is short, which bounds the sample's memory and a search's time."""
        return (without_times(x) if mixture.events.width > 1 else x).head(WORDS)

    def follow(self, mixture: Mixture | None) -> None:
        """Point the model at the clusterer's current mixture. The fold calls this whenever that may have changed."""
