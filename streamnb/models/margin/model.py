"""The margin learner as the engine's model."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Floats
from streamnb.features.roles import RAW, WORD, all_marked, has_any, with_role
from streamnb.messages.contents import Content
from streamnb.messages.predictions import Explanation, Predictions
from streamnb.models.clusters.mixture import Mixture
from streamnb.models.counting import features_in_budget
from streamnb.models.margin.blend import Blend
from streamnb.models.margin.cluster_term import clustered
from streamnb.models.margin.kernel import Lessons
from streamnb.models.margin.learner import RECEIPT_WIDTH, Margin
from streamnb.models.protocol import Examples, Model, Receipts
from streamnb.models.settings import ModelSettings
from streamnb.models.table import CountTable
from streamnb.models.type_warnings import Retyping

MOST_ATTRIBUTES = 1000


class MarginModel(Model):
    receipt_width = RECEIPT_WIDTH
    depends_on_order = True

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.table = CountTable(settings.max_features, settings.half_life)
        self.margin = Margin(self.table, settings.alpha)
        self._attributes: set[int] = set()  # the first that were learned, each with its type
        self._retyping = Retyping(lambda keys: self._attributes.issuperset(all_marked(keys, RAW).tolist()))
        self._fit_budget()

    def predict(self, x: Features) -> Predictions:
        return self.margin.predict(x, self.positive)

    def score_and_add(self, batch: Examples) -> tuple[Predictions, Receipts]:
        lessons = self._lessons(batch, are_trials=True)
        if not self._attributes.issuperset(_attributes(batch.x)):
            new = (key for key in _attributes(batch.x.select(lessons.places >= 0)) if key not in self._attributes)
            self._attributes |= set(islice(new, MOST_ATTRIBUTES - len(self._attributes)))
        return self.margin.score_and_learn(batch.x, lessons, self.positive, batch.keys)

    def add_again(self, batch: Examples, earlier: Receipts | None) -> Receipts:
        lessons = self._lessons(batch, are_trials=False)
        if earlier is None:
            return self.margin.score_and_learn(batch.x, lessons, keys=batch.keys)[1]
        return np.array(list(map(self.margin.restore, batch.x.split(), batch.labels, earlier, batch.keys.tolist())))

    def subtract(self, x: Features, label: str, key: int, receipt: Floats) -> None:
        self.margin.hints.forget(key)
        self.margin.unlearn(x, label, receipt, size=1.0)
        self._fit_budget()

    def rename_class(self, old: str, new: str) -> None:
        self.margin.rename(old, new)
        self._fit_budget()

    def explain(self, x: Features, names: Mapping[int, str]) -> Explanation:
        return self.margin.explain(x, names, self.positive)

    def attribute_type(self, name: str) -> str | None:
        return self._retyping.type_of(name)

    def type_warnings(self, contents: Sequence[Content], x: Features) -> list[str]:
        return [] if self._attributes.issuperset(_attributes(x)) else self._retyping.type_warnings(contents)

    def start_over(self) -> None:
        self.margin.blend = Blend.new()

    def calibrate_like(self, other: Model) -> None:
        assert isinstance(other, MarginModel)
        self.margin.blend = other.margin.blend

    def purge(self) -> None:
        self.table.drop_rows(np.zeros(0, np.uint64))

    def digest(self) -> str:
        return self.margin.digest()

    def figures(self) -> dict[str, Any]:
        return {"vocabulary": self.table.live, "max_features": self.table.cap}

    def mixture_kind(self, first: Features) -> str:
        return "mixed" if has_any(first.keys, RAW) and not has_any(first.keys, WORD) else "multinomial"

    def clustered(self, x: Features, mixture: Mixture) -> Features:
        return clustered(x, mixture)

    def follow(self, mixture: Mixture | None) -> None:
        self.margin.hints = self.margin.hints.following(mixture)

    def copy(self) -> Model:
        twin = super().copy()
        twin.follow(self.margin.hints.mixture)
        return twin

    def estimator(self) -> Any:
        from streamnb.models.estimators.margin import MarginNB

        return MarginNB._around(self.margin, self.settings.half_life)

    def dump(self) -> Dump:
        return self.margin.dump() | {"attributes": sorted(self._attributes)}

    def load(self, state: Dump) -> None:
        self.margin.load(state)
        self._attributes = set(state["attributes"])
        self._fit_budget()

    def _lessons(self, batch: Examples, are_trials: bool) -> Lessons:
        places = self.margin.places(batch.labels)
        self._fit_budget()
        return Lessons(places, np.ones(len(places)), are_trials)

    def _fit_budget(self) -> None:
        self.table.cap = features_in_budget(self.table, self.settings)


def _attributes(x: Features) -> dict[int, None]:
    """The keys of the records' attributes, in the order in which they first appear."""
    return dict.fromkeys(with_role(x, RAW).keys[::2].tolist()) if has_any(x.keys, RAW) else {}
