"""This is the base of the textbook models and the spam filter, which both keep their counts in a `Bayes`."""

from typing import Any

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Floats
from streamnb.messages.predictions import Predictions
from streamnb.models.events.bayes import HEAVIEST, Bayes
from streamnb.models.protocol import Examples, Model, Receipts
from streamnb.models.settings import ModelSettings
from streamnb.models.table import CountTable

WEIGHT, TICK = range(2)  # the columns of a receipt
FEWEST_FEATURES = 10


class CountingModel(Model):
    """Such a model adds each lesson to one class's counts, with a weight.

    A lesson's receipt is that weight, and the table's tick after it.
    """

    receipt_width = 2

    def __init__(self, settings: ModelSettings, bayes: Bayes) -> None:
        super().__init__(settings)
        self.bayes, self.table = bayes, bayes.events.table
        self._fit_budget()

    def add(self, x: Features, label: str, weight: float) -> Floats:
        """Learn one message with this weight, and return its receipt."""
        if weight:
            self.bayes.column(label)
            self._fit_budget()
            self.bayes.learn(x, label, weight)
        return np.array([weight, self.table.tick])

    def add_again(self, batch: Examples, earlier: Receipts | None) -> Receipts:
        """Add the counts for `relearn`. A label that an undo brings back gets the weight that it would have by now."""
        receipts = np.zeros((len(batch.labels), self.receipt_width))
        for row, label in enumerate(map(str, batch.labels)):
            x = batch.x.row(row)
            weight = self.weight(x, label) if earlier is None else self._faded(earlier[row])
            receipts[row] = self.add(x, label, weight)
        return receipts

    def rehearse(self, batch: Examples, receipts: Receipts) -> tuple[Predictions, Receipts]:
        with self.table.paused():
            return super().rehearse(batch, receipts)

    def weight(self, x: Features, label: str) -> float:
        """Return the weight that this lesson would be learned with now."""
        return 1.0

    def subtract(self, x: Features, label: str, key: int, receipt: Floats) -> None:
        self.bayes.unlearn(x, label, float(receipt[WEIGHT]), self._age(receipt))
        self._fit_budget()

    def purge(self) -> None:
        self.table.drop_rows(np.zeros(0, np.uint64))

    def digest(self) -> str:
        return self.bayes.digest()

    def figures(self) -> dict[str, Any]:
        return {"vocabulary": self.table.live, "max_features": self.table.cap}

    def dump(self) -> Dump:
        return {"bayes": self.bayes.dump()}

    def load(self, state: Dump) -> None:
        self.bayes.load(state["bayes"])
        self._fit_budget()

    def _age(self, receipt: Floats) -> int:
        return self.table.tick - int(receipt[TICK])

    def _faded(self, receipt: Floats) -> float:
        weight = float(receipt[WEIGHT]) * self.table.decay ** self._age(receipt)
        return float(weight) if weight * HEAVIEST >= 1 else 0.0

    def _fit_budget(self) -> None:
        self.table.cap = features_in_budget(self.table, self.settings)


def features_in_budget(table: CountTable, settings: ModelSettings) -> int:
    """Return how many features the table may hold.

    The more columns there are, the fewer features fit `max_counts`. A mean and a variance are counts too.
    """
    for_each_feature = max(table.classes, 1) * (1 + table.moments.shape[2])
    return min(settings.max_features, max(settings.max_counts // for_each_feature, FEWEST_FEATURES))
