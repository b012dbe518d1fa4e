"""All the library's classifiers share this base, which gives them River's methods and scikit-learn's."""

import random
from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np
from river import base

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Ints
from streamnb.models.estimators.batches import columns_of, is_table, series_like, table_like, with_names
from streamnb.models.estimators.validation import (
    check_classes,
    check_enough,
    checked_batch,
    checked_labels,
    checked_weights,
    sklearn_class,
)
from streamnb.models.events.bayes import check_label, check_weight

# This holds the classes, each message's probabilities, and the column of its best class.
ClassProbabilities = tuple[list[Any], Floats, Ints]


class Classifier(base.MiniBatchClassifier):
    """A subclass says how to extract features, learn and classify, and this base validates and converts the rest.

    A call that raises leaves the model as it was.
    """

    _depends_on_order = True
    _measures = True  # whether a record's numbers are measurements
    _last_read: tuple[Any, Features] | None = None
    _columns: Sequence[Any] | None = None  # of the last table that was learned

    @abstractmethod
    def _features(self, x: Any) -> Features: ...

    @abstractmethod
    def _features_many(self, X: Any) -> Features: ...

    @abstractmethod
    def _learn(self, x: Features, labels: list[Any], weights: Floats) -> None: ...

    @abstractmethod
    def _classify(self, x: Features) -> ClassProbabilities: ...

    @property
    @abstractmethod
    def class_counts(self) -> dict[Any, float]:
        """The weight of the examples in each class."""

    # As in River.

    def learn_one(self, x: Any, y: Hashable, w: float = 1.0) -> None:
        """Learn one example.

        Parameters
        ----------
        x
            A message, of a type that this class reads.
        y
            Its class.
        w
            Its weight.

        Examples
        --------
        >>> from streamnb import MarginNB
        >>> model = MarginNB()
        >>> model.learn_one("my card was declined", "cards", w=2)
        >>> model.class_counts
        {'cards': 2.0}
        """
        features = self._features(x)
        if check_weight(w):
            self._learn(features, [check_label(y)], np.array([w], np.float64))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn examples, with the same result as one by one.

        Parameters
        ----------
        X
            A sequence or series of messages; or a table with a column for each feature, as a data frame of pandas,
            polars or Arrow, an array or a sparse matrix.
        y
            A class for each.
        w
            One weight for all, or one for each.

        Examples
        --------
        >>> from streamnb import MarginNB
        >>> model = MarginNB()
        >>> model.learn_many(["card declined", "parcel lost"], ["cards", "post"])
        >>> model.predict_many(["lost it", "my card"])
        ['post', 'cards']
        """
        self._learn(*self._examples(X, y, w))

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """Return the likeliest class, or None before anything is learned.

        Parameters
        ----------
        x
            A message.

        Examples
        --------
        >>> from streamnb import MarginNB
        >>> MarginNB().fit(["card declined", "parcel lost"], ["cards", "post"]).predict_one("a lost parcel")
        'post'
        """
        labels, _, best = self._classify(self._features(x))
        return labels[best[0]] if labels else None

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """Return each class's probability.

        Parameters
        ----------
        x
            A message.

        Examples
        --------
        >>> from streamnb import MultinomialNB
        >>> MultinomialNB().fit(["card", "parcel"], ["cards", "post"]).predict_proba_one("hello")
        {'cards': 0.5, 'post': 0.5}
        """
        labels, probabilities, _ = self._classify(self._features(x))
        return dict(zip(labels, probabilities[0].tolist(), strict=True))

    def predict_many(self, X: Any) -> Any:
        """Return each message's likeliest class: as a series for a data frame or a series, and otherwise as a list.

        Parameters
        ----------
        X
            A batch, as for `learn_many`.

        Examples
        --------
        >>> from streamnb import MultinomialNB
        >>> MultinomialNB().fit(["card", "parcel"], ["cards", "post"]).predict_many(["my parcel", "my card"])
        ['post', 'cards']
        """
        labels, _, best = self._classify(self._read(X))
        return series_like(X, list(map((labels or [None]).__getitem__, best.tolist())))

    def predict_proba_many(self, X: Any) -> Any:
        """Return each message's probabilities: as a data frame for a data frame or a series, and otherwise as dicts.

        Parameters
        ----------
        X
            A batch, as for `learn_many`.

        Examples
        --------
        >>> from streamnb import MultinomialNB
        >>> MultinomialNB().fit(["card", "parcel"], ["cards", "post"]).predict_proba_many(["hello"])
        [{'cards': 0.5, 'post': 0.5}]
        """
        labels, probabilities, _ = self._classify(self._read(X))
        return table_like(X, probabilities, labels)

    # As in scikit-learn.

    @property
    def classes_(self) -> Any:
        """The classes, in the order of `predict_proba`'s columns."""
        if not self.class_counts:
            raise AttributeError("the model has no classes yet: fit it first")
        labels = sorted(self.class_counts, key=lambda label: (isinstance(label, str), label))
        return np.array(labels, None if len(set(map(type, labels))) == 1 else object)

    @property
    def n_features_in_(self) -> int:
        """How many columns the last table that was learned had."""
        if self._columns is None:
            raise AttributeError("the model has learned no table")
        return len(self._columns)

    @property
    def feature_names_in_(self) -> Any:
        """The names of those columns, if they had any."""
        if not self._columns or not all(isinstance(name, str) for name in self._columns):
            raise AttributeError("the model has learned no table with named columns")
        return np.array(self._columns, object)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start again, and learn these examples in one pass. Where their order matters, they are shuffled.

        Parameters
        ----------
        X
            A batch, as for `learn_many`.
        y
            A class for each message.
        sample_weight
            A weight for each, by default 1.

        Examples
        --------
        >>> from streamnb import MarginNB
        >>> MarginNB().fit([[1.0, 20.0], [9.0, 0.5]], ["small", "large"]).predict([[8.0, 0.4]]).tolist()
        ['large']
        """
        fresh = type(self)(**self._get_params())
        x, labels, weights = fresh._examples(X, y, 1.0 if sample_weight is None else sample_weight)
        if self._depends_on_order:
            generator = random.Random(0)
            order = np.argsort([generator.random() for _ in labels])
            x, labels, weights = x.select(order), [labels[at] for at in order.tolist()], weights[order]
        check_enough(checked_batch(X), len(labels))
        fresh._learn(x, labels, weights)
        fresh._last_read = None
        return self._take_state_of(fresh)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more examples, in the order given.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes
            Ignored, since a class may appear at any time.

        Examples
        --------
        >>> from streamnb import MarginNB
        >>> MarginNB().partial_fit(["card"], ["cards"]).partial_fit(["parcel"], ["post"]).classes_.tolist()
        ['cards', 'post']
        """
        self.learn_many(X, y, 1.0 if sample_weight is None else sample_weight)
        return self

    def predict(self, X: Any) -> Any:
        """Return an array of each message's likeliest class.

        Parameters
        ----------
        X
            A batch, as for `learn_many`.

        Examples
        --------
        >>> from streamnb import MarginNB
        >>> MarginNB().fit(["card declined", "parcel lost"], [0, 1]).predict(["lost"])
        array([1])
        """
        return self._fitted_classes()[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> Floats:
        """Return an array of probabilities, with a row for each message and a column for each of `classes_`.

        Parameters
        ----------
        X
            A batch, as for `learn_many`.

        Examples
        --------
        >>> from streamnb import MultinomialNB
        >>> MultinomialNB().fit(["card", "parcel"], ["cards", "post"]).predict_proba(["card"]).round(2)
        array([[0.67, 0.33]])
        """
        classes = self._fitted_classes().tolist()
        labels, probabilities, _ = self._classify(self._read(X))
        return probabilities[:, list(map(labels.index, classes))]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of these examples that is predicted rightly.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Examples
        --------
        >>> from streamnb import MarginNB
        >>> MarginNB().fit(["card declined", "parcel lost"], [0, 1]).score(["card", "lost"], [0, 0])
        0.5
        """
        are_right = [ours == theirs for ours, theirs in zip(self.predict(X).tolist(), checked_labels(y), strict=True)]
        return float(np.average(are_right, weights=sample_weight))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments that the model was made with.

        Parameters
        ----------
        deep
            Ignored, since none of them is an estimator.

        Examples
        --------
        >>> from streamnb import MarginNB
        >>> MarginNB(half_life=500).get_params()["half_life"]
        500
        """
        return dict(self._get_params())

    def set_params(self, **params: Any) -> Self:
        """Change arguments. The model starts again, since its counts depend on them.

        Parameters
        ----------
        **params
            Arguments of the class, by name.

        Examples
        --------
        >>> from streamnb import MarginNB
        >>> MarginNB().set_params(alpha=1.0).alpha
        1.0
        """
        if unknown := params.keys() - self._get_params().keys():
            raise ValueError(f"{type(self).__name__} has no argument {min(unknown)!r}")
        try:
            return self._take_state_of(type(self)(**self._get_params() | params)) if params else self
        except (AttributeError, OverflowError) as error:
            raise TypeError(f"one of {', '.join(params)} has a value of the wrong type: {error}") from None

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self.class_counts)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        counts = base.tags.POSITIVE_INPUT in self._tags
        inputs = InputTags(sparse=True, string=True, dict=True, allow_nan=True, positive_only=counts)
        classifier = ClassifierTags(poor_score=counts or not self._measures)  # on measurements, that is
        return Tags("classifier", TargetTags(required=True), classifier_tags=classifier, input_tags=inputs)

    def _examples(self, X: Any, y: Any, w: Any) -> tuple[Features, list[Any], Floats]:
        """Validate a batch, and return the features, labels and weights of the examples that have any weight."""
        X, labels = checked_batch(X), checked_labels(y)
        x, weights = self._read(X), checked_weights(w, len(labels))
        if len(x.ends) != len(labels):
            raise ValueError("give one label for each message")
        if not weights.all():
            taught = np.flatnonzero(weights)
            x, labels, weights = x.select(taught), [labels[at] for at in taught.tolist()], weights[taught]
        check_classes(labels)
        if is_table(X):
            self._columns = columns_of(self._named(X))
        return x, labels, weights

    def _read(self, X: Any) -> Features:
        return self._features_many(self._named(X) if is_table(X := checked_batch(X)) else X)

    def _named(self, table: Any) -> Any:
        return with_names(table, self._columns, type(self).__name__)

    def _read_once(self, messages: list[Any], read: Callable[[list[Any]], Features]) -> Features:
        """Extract features with `read`, unless these are the messages that were read last.

        Messages are mostly learned right after they are predicted, and reading them is much of the work.
        """
        if not {str, bytes}.issuperset(map(type, messages)):  # any other may have been changed since
            return read(messages)
        last = self._last_read
        if not last or last[0] != messages:
            last = self._last_read = list(messages), read(messages)
        return last[1]

    def _fitted_classes(self) -> Any:
        if not self.class_counts:
            raise sklearn_class("NotFittedError", ValueError)("the model has learned nothing yet: fit it first")
        return self.classes_

    def _take_state_of(self, other: Self) -> Self:
        self._columns = self._last_read = None
        vars(self).update(vars(other))
        return self
