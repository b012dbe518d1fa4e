"""This module fits the textbook classifiers to the engine's model protocol."""

from collections.abc import Mapping

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Keys
from streamnb.errors import Refusal
from streamnb.messages.predictions import Explanation, Predictions
from streamnb.models.clusters.inputs import ClusterInput
from streamnb.models.counting import CountingModel
from streamnb.models.events.base import Events
from streamnb.models.events.bayes import Bayes
from streamnb.models.events.bernoulli import Bernoulli
from streamnb.models.events.multinomial import Multinomial
from streamnb.models.events.records import Records
from streamnb.models.protocol import Examples, Receipts
from streamnb.models.settings import ModelSettings
from streamnb.models.table import CountTable
from streamnb.models.textbook.kernel import score_and_learn
from streamnb.models.type_warnings import AttributeTypes


class TextbookModel(CountingModel):
    """A textbook model counts every lesson once, and predicts by Bayes' rule. Its subclasses choose the event model."""

    def __init__(self, settings: ModelSettings, events: Events) -> None:
        super().__init__(settings, Bayes(events, settings.prior))
        self.cluster_input = ClusterInput(settings.kind)

    def predict(self, x: Features) -> Predictions:
        if not self.bayes.labels:
            return Predictions.blank(len(x.ends))
        classified = self.bayes.classify(x, self.label_rules.positive)
        return Predictions(self.bayes.labels, *classified, familiarities=self.table.familiarities(x))

    def score_and_add(self, batch: Examples) -> tuple[Predictions, Receipts]:
        if not any(batch.labels):
            return self.predict(batch.x), np.zeros((len(batch.labels), self.receipt_width))
        columns = self.bayes.columns_of(batch.labels)
        if columns is None or isinstance(self.bayes.events, Bernoulli):  # its histograms are kept in Python
            return self._one_by_one(batch)
        results = score_and_learn(self.bayes, batch.x, columns, self.label_rules.positive)
        predictions = Predictions(
            self.bayes.labels, results.probabilities, results.best, results.scores, familiarities=results.familiarities
        )
        return predictions, np.column_stack([np.ones(len(columns)), results.ticks])

    def explain(self, x: Features, names: Mapping[int, str]) -> Explanation:
        return self.bayes.explain(x, names, self.label_rules.positive)

    def not_ready_reason(self) -> str | None:
        if isinstance(prior := self.settings.prior, dict) and (unnamed := sorted(self.classes.keys() - prior.keys())):
            return f"the prior doesn't name the class {unnamed[0]!r}, so it is never predicted"
        return super().not_ready_reason()

    def rename_class(self, old: str, new: str) -> None:
        if isinstance(self.settings.prior, dict) and new not in self.settings.prior:
            raise Refusal("invalid", f"the prior doesn't name the class {new!r}: add it to the config first")
        self.bayes.rename(old, new)

    def _one_by_one(self, batch: Examples) -> tuple[Predictions, Receipts]:
        predictions, receipts = [], np.zeros((len(batch.labels), self.receipt_width))
        for row, label in enumerate(batch.labels):
            x = batch.x.row(row)
            predictions.append(self.predict(x))
            if label is not None:
                receipts[row] = self.add(x, label, 1.0)
        return Predictions.join(predictions), receipts


class MultinomialModel(TextbookModel):
    """The `multinomial` kind counts how often each word occurs."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, Multinomial(CountTable(settings.max_features, settings.half_life), settings.alpha))


class BernoulliModel(TextbookModel):
    """The `bernoulli` kind counts which words are present and which absent."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, Bernoulli(CountTable(settings.max_features, settings.half_life), settings.alpha))


class RecordsModel(TextbookModel):
    """This model reads records. The `mixed` kind takes numbers as Gaussian, and `categorical` as categories."""

    def __init__(self, settings: ModelSettings) -> None:
        def knows(attributes: Keys) -> bool:
            return bool(table.find(attributes).min(initial=0) >= 0)

        table, measures = CountTable(settings.max_features, settings.half_life, records=True), settings.kind == "mixed"
        super().__init__(settings, Records(table, settings.alpha, settings.m, measure=measures))
        self.attribute_types = AttributeTypes(knows, lambda x: not knows(x.keys[::2]), measures)
