"""This module offers the spam filter as a River classifier."""

from collections.abc import Hashable, Mapping
from copy import deepcopy
from typing import Any, Self

import numpy as np
from pydantic import ValidationError
from river import base

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Floats, Keys
from streamnb.features.extractors import extractor_named
from streamnb.features.mail.phrases_1 import as_words
from streamnb.messages.contents import Content
from streamnb.messages.predictions import Explanation
from streamnb.models.estimators.base import Classifier, ClassProbabilities
from streamnb.models.estimators.batches import as_counts, as_list, is_table
from streamnb.models.estimators.receipts import example_keys
from streamnb.models.estimators.rehearser import Rehearser
from streamnb.models.protocol import Examples
from streamnb.models.spam.filter import LABELS
from streamnb.models.spam.model import FilterModel
from streamnb.models.spam.settings import FilterSettings
from streamnb.reading.mail.parsed import ParsedMail

_COLUMNS: dict[Any, int] = {"ham": 0, "spam": 1, False: 0, True: 1}


class SpamFilter(Classifier):
    """This is the daemon's mail filter. A message is a mail's bytes, a text, or a dict of counts.

    The classes are "spam" and "ham", or True and False, and answers come as the labels did. They may come in any
    order. The filter weighs each example by how much it has to learn from it, so it takes no weights.

    Parameters
    ----------
    alpha
        Smoothing.
    false_positive_budget
        The share of ham that may get the verdict "spam".
    half_life
        An example counts half after so many more that changed the counts. By default nothing fades.
    max_features
        The vocabulary's cap, at which the rarest and stalest tenth goes.

    Examples
    --------
    >>> model = SpamFilter()
    >>> model.learn_one(b"From: a@pills.example\\nSubject: cheap pills\\n\\nbuy now", "spam")
    >>> model.learn_one(b"From: ann@example.com\\nSubject: lunch\\n\\nat noon?", "ham")
    >>> model.predict_one("buy cheap pills")
    'spam'
    """

    def __init__(
        self,
        alpha: float = 0.1,
        *,
        false_positive_budget: float = 0.002,
        half_life: float | None = None,
        max_features: int = 1_000_000,
    ) -> None:
        self.alpha, self.false_positive_budget = alpha, false_positive_budget
        self.half_life, self.max_features = half_life, max_features
        try:
            self._model = FilterModel(FilterSettings(kind="filter", max_counts=2**44, **self._get_params()))
        except ValidationError as error:
            fault = error.errors()[0]
            raise ValueError(f"{fault['loc'][0] if fault['loc'] else 'alpha'}: {fault['msg']}") from None
        self._rehearser = Rehearser(self._model.receipt_width, half_life, self._model.rehearsed)
        self._labels: list[Any] = list(LABELS)

    @classmethod
    def _wrapping(cls, model: FilterModel) -> Self:
        estimator = cls(**model.settings.model_dump(include=set(cls()._get_params())))
        estimator._model = model
        return estimator

    @property
    def class_counts(self) -> dict[Any, float]:
        """How many examples of each class were learned. Once there is any, it has both classes."""
        counts = [float(self._model.classes[label]) for label in LABELS]
        return dict(zip(self._labels, counts, strict=True)) if any(counts) else {}

    def score_one(self, x: Any) -> float:
        """Return the evidence for spam, by which mail is best ranked. Ham is mostly below 0, and spam above.

        Parameters
        ----------
        x
            A message.

        Examples
        --------
        >>> SpamFilter().fit(["cheap pills", "lunch at noon"], ["spam", "ham"]).score_one("pills") > 0
        True
        """
        return float(self._model.predict(self._features(x)).scores[0])

    def verdict_one(self, x: Any) -> str:
        """Return "spam", "ham" or "unsure". The filter is unsure of everything until it has learned ten of each class.

        Parameters
        ----------
        x
            A message.

        Examples
        --------
        >>> SpamFilter().fit(["cheap pills", "lunch at noon"], ["spam", "ham"]).verdict_one("pills")
        'unsure'
        """
        return str(self._model.predict(self._features(x)).named_verdicts()[0])

    def unlearn_one(self, x: Any, y: Hashable) -> None:
        """Subtract exactly what an example added to the counts. It must be among the last 100,000.

        Parameters
        ----------
        x
            The message, as it was learned.
        y
            The class that it was learned as.

        Examples
        --------
        >>> model = SpamFilter().fit(["cheap pills", "lunch at noon"], ["spam", "ham"])
        >>> model.unlearn_one("cheap pills", "spam")
        >>> model.class_counts
        {'ham': 1.0, 'spam': 0.0}
        """
        batch = _batch(self._features(x), [y])
        self._model.retract(batch, self._rehearser.take(batch.keys[0])[None])

    def explain_one(self, x: Any) -> Explanation:
        """Say what counted for spam, and with a minus what counted against it. The terms add up to the score.

        Parameters
        ----------
        x
            A message.

        Examples
        --------
        >>> SpamFilter().fit(["cheap pills", "lunch at noon"], ["spam", "ham"]).explain_one("my pills").terms[0][0]
        'pills'
        """
        extractor, content = extractor_named(self._model.settings.extractor), _content(x)
        return self._model.explain(extractor.extract([content]), extractor.names(content))

    def __getstate__(self) -> Dump:
        model = self._model
        learned = {"classes": dict(model.classes), "model": model.dump(), "receipts": self._rehearser.dump()}
        return {"settings": model.settings.model_dump(), "labels": self._labels, "columns": self._columns} | learned

    def __setstate__(self, state: Dump) -> None:
        state = deepcopy(state)  # joblib may hand over read-only arrays
        self._take_state_of(self._wrapping(FilterModel(FilterSettings(**state["settings"]))))
        self._model.classes.update(state["classes"])
        self._model.load(state["model"])
        self._rehearser.load(state["receipts"])
        self._labels, self._columns = state["labels"], state["columns"]

    @property
    def _multiclass(self) -> bool:
        """This is true because, to River, a binary classifier is one whose classes are always True and False."""
        return True

    def _more_tags(self) -> set[str]:
        return {base.tags.POSITIVE_INPUT, base.tags.TEXT_INPUT}

    def __sklearn_tags__(self) -> Any:
        """It is for mail and two fixed classes, so scikit-learn's checks on tables of numbers don't apply."""
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array, tags.classifier_tags.multi_class = False, True, False
        return tags

    def _features(self, x: Any) -> Features:
        return self._read_once([x], self._extract)

    def _features_many(self, X: Any) -> Features:
        if is_table(X):
            return as_words(as_counts(X))
        return self._read_once(as_list(X), self._extract)

    def _extract(self, messages: list[Any]) -> Features:
        return extractor_named(self._model.settings.extractor).extract(list(map(_content, messages)))

    def _learn(self, x: Features, labels: list[Any], weights: Floats) -> None:
        if (weights != 1).any():
            raise ValueError("a SpamFilter takes no weights")
        batch = _batch(x, labels)
        if labels and not self._model.classes:
            self._labels = list(LABELS) if isinstance(labels[0], str) else list(map(type(labels[0]), (0, 1)))
        for start, stop, _ in self._rehearser.stretches(batch.labels, self._model.classes.copy, self._rehearse):
            stretch = batch.rows(start, stop)
            self._rehearser.add(stretch.x, stretch.labels, stretch.keys, self._model.learn(stretch)[1])

    def _rehearse(self, x: Features, labels: list[Any], keys: Keys, receipts: Floats) -> Floats:
        return self._model.rehearse(Examples(x, labels, keys, np.zeros(len(keys))), receipts)[1]

    def _classify(self, x: Features) -> ClassProbabilities:
        predictions = self._model.predict(x)
        return self._labels if predictions.labels else [], predictions.probabilities, predictions.best


def _content(x: Any) -> Content:
    if isinstance(x, bytes | bytearray | memoryview):
        return ParsedMail(bytes(x))
    if not isinstance(x, str | Mapping):
        raise TypeError(f"expected a mail's bytes, text or a dict of counts, not {type(x).__name__}")
    return dict(x) if isinstance(x, Mapping) else x


def _batch(x: Features, labels: list[Any]) -> Examples:
    if not _COLUMNS.keys() >= set(labels):
        raise ValueError('a filter\'s labels are "spam" and "ham", or True and False')
    named = [LABELS[_COLUMNS[label]] for label in labels]
    return Examples(x, named, example_keys(x, named), np.zeros(len(named)))
