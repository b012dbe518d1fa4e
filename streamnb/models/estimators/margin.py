"""This module offers the margin learner as a River classifier."""

from collections.abc import Hashable, Mapping, Sequence
from copy import deepcopy
from typing import Any, Self

from river import base

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Floats, Keys
from streamnb.features.roles import WORD, as_tokens
from streamnb.features.tokens import Tokenised, token_features, token_names
from streamnb.messages.paths import attributes_of
from streamnb.messages.predictions import Explanation
from streamnb.messages.record import Record
from streamnb.models.clusters.mixture import Mixture
from streamnb.models.estimators.base import Classifier, ClassProbabilities
from streamnb.models.estimators.batches import as_counts, as_list, as_records, columns_of, is_sparse, is_table
from streamnb.models.estimators.receipts import example_keys
from streamnb.models.estimators.rehearser import Rehearser
from streamnb.models.estimators.validation import checked_batch
from streamnb.models.margin.kernel import MarginTargets
from streamnb.models.margin.learner import RECEIPT_WIDTH, WEIGHT, MarginLearner
from streamnb.models.table import CountTable
from streamnb.reading.text.parts import join_texts

WIDE = 100  # a sparse table with more columns than this is taken to hold word counts


class MarginNB(Classifier):
    """This classifier counts for and against each class, with calibrated probabilities. It is the daemon's default.

    A message is a text, or a dict. A dict is a record, whose values are read as the daemon reads them: as numbers,
    times, categories, sets or prose. Letter case doesn't matter in its keys. Examples may come in any order: while they
    come sorted by class, it rehearses earlier ones.

    Parameters
    ----------
    alpha
        Smoothing, added to both counts of each feature.
    half_life
        An example counts half after so many more. By default nothing fades.
    max_features
        The vocabulary's cap, at which the rarest and stalest tenth goes. By default there is none.
    text
        The key, or the keys, under which a record has text.
    counts
        Whether a dict or a row holds the counts of words instead, as from `BagOfWords`. Without it, a table
        holds them if the first one that is learned is sparse and has more than 100 columns.

    Examples
    --------
    >>> model = MarginNB()
    >>> model.learn_one({"text": "my card was declined", "amount": 40}, "cards")
    >>> model.learn_one({"text": "where is my parcel?", "country": "NZ"}, "delivery")
    >>> model.predict_one("why did you decline it")
    'cards'

    References
    ----------
    Su, Zhang, Ling and Matwin, Discriminative Parameter Learning for Bayesian Networks, 2008.
    """

    def __init__(
        self,
        alpha: float = 0.5,
        *,
        half_life: float | None = None,
        max_features: int | None = None,
        text: str | Sequence[str] = "text",
        counts: bool = False,
    ) -> None:
        self.alpha, self.half_life, self.max_features = alpha, half_life, max_features
        self.text, self.counts = text, counts
        self._margin = MarginLearner(CountTable(max_features, half_life), alpha)
        self._rehearser = Rehearser(RECEIPT_WIDTH, half_life)
        self._tables_count: bool | None = None
        self._normalises = True  # as tokens/2 does. A model that was taught with tokens/1 keeps that

    @classmethod
    def _wrapping(cls, margin: MarginLearner, half_life: float | None, normalises: bool) -> Self:
        estimator = cls(margin.alpha, half_life=half_life, max_features=margin.table.cap)
        estimator._margin, estimator._normalises = margin, normalises
        return estimator

    @property
    def class_counts(self) -> dict[Any, float]:
        """The weight of the examples in each class."""
        sizes = zip(self._margin.labels, self._margin.sizes.tolist(), strict=True)
        return {label: size for label, size in sizes if size}

    @property
    def vocabulary_size(self) -> int:
        """How many features have counts."""
        return self._margin.table.live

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
        >>> model = MarginNB().fit(["card declined", "parcel lost"], ["cards", "post"])
        >>> model.unlearn_one("parcel lost", "post")
        >>> model.class_counts
        {'cards': 1.0}
        """
        features = self._features(x)
        receipt = self._rehearser.take(example_keys(features, [y])[0])
        self._margin.unlearn(features, y, receipt, size=receipt[WEIGHT])

    def explain_one(self, x: Any, y: Hashable = None) -> Explanation:
        """Say what counted for and against a class, beside its best rival. The baseline and terms add up to the score.

        Parameters
        ----------
        x
            A message.
        y
            The class, by default the predicted one.

        Examples
        --------
        >>> why = MarginNB().fit(["card declined", "parcel lost"], ["cards", "post"]).explain_one("a parcel")
        >>> why.label, why.against, why.terms[0][0]
        ('post', 'cards', 'parcel')
        """
        if y is not None and y not in self.class_counts:
            raise ValueError(f"there is no class {y!r}")
        return self._margin.explain(self._features(x), token_names(self._content(x), self._normalises), y)

    def __getstate__(self) -> Dump:
        learned = {"margin": self._margin.dump(), "receipts": self._rehearser.dump(), "normalises": self._normalises}
        if mixture := self._margin.cluster_term.mixture:  # of a daemon's model
            learned["clusters"] = {"kind": mixture.kind, "mixture": mixture.dump()}
        return {"arguments": self._get_params(), "columns": self._columns, "tables_count": self._tables_count} | learned

    def __setstate__(self, state: Dump) -> None:
        self._take_state_of(type(self)(**state["arguments"]))
        self._margin.load(deepcopy(state["margin"]))  # joblib may hand over read-only arrays
        if clusters := state.get("clusters"):
            mixture = Mixture(clusters["kind"], None, None, 0)
            mixture.load(deepcopy(clusters["mixture"]))
            self._margin.cluster_term = self._margin.cluster_term.for_mixture(mixture)
        self._rehearser.load(deepcopy(state["receipts"]))
        self._columns, self._tables_count = state["columns"], state["tables_count"]
        self._normalises = state.get("normalises", False)

    @property
    def _multiclass(self) -> bool:
        return True

    def _more_tags(self) -> set[str]:
        return {base.tags.TEXT_INPUT, *([base.tags.POSITIVE_INPUT] if self.counts else [])}

    def _features(self, x: Any) -> Features:
        return self._read_once([x], self._extract)

    def _features_many(self, X: Any) -> Features:
        if is_table(X) and self._holds_counts(X):
            return as_tokens(as_counts(X), WORD)
        return self._read_once(as_records(X) if is_table(X) else as_list(X), self._extract)

    def _extract(self, messages: list[Any]) -> Features:
        return token_features(list(map(self._content, messages)), self._normalises)

    def _examples(self, X: Any, y: Any, w: Any) -> tuple[Features, list[Any], Floats]:
        examples = super()._examples(X := checked_batch(X), y, w)
        self._tables_count = self._holds_counts(X) if is_table(X) else self._tables_count
        return examples

    def _holds_counts(self, table: Any) -> bool:
        """Say whether a table holds word counts, rather than records.

        scikit-learn makes a table of numbers sparse by itself, so being sparse is not enough.
        """
        if self._tables_count is not None:
            return self._tables_count
        return self.counts or (is_sparse(table) and len(columns_of(table)) > WIDE)

    def _learn(self, x: Features, labels: list[Any], weights: Floats) -> None:
        for start, stop, is_sorted in self._rehearser.stretches(labels, lambda: self.class_counts, self._rehearse):
            stretch, own = x.rows(start, stop), labels[start:stop]
            targets = MarginTargets(self._margin.class_indices(own), weights[start:stop], calibrates=not is_sorted)
            _, receipts = self._margin.score_and_learn(stretch, targets)
            self._rehearser.add(stretch, own, example_keys(stretch, own), receipts)

    def _rehearse(self, x: Features, labels: list[Any], keys: Keys, receipts: Floats) -> Floats:
        return self._margin.rehearse(x, labels, receipts)[1]

    def _classify(self, x: Features) -> ClassProbabilities:
        predictions = self._margin.predict(x)
        return list(predictions.labels), predictions.probabilities, predictions.best

    def _content(self, x: Any) -> Tokenised:
        if isinstance(x, str) or (self.counts and isinstance(x, Mapping)):
            return x
        if not isinstance(x, Mapping):
            raise TypeError(f"expected text or a dict, not {type(x).__name__}")
        x = attributes_of(x)
        values = {str(name).lower(): value for name, value in x.items()}
        if len(values) < len(x):
            raise ValueError("two keys differ only in letter case")
        names = [name.lower() for name in ([self.text] if isinstance(self.text, str) else self.text)]
        texts = [values.pop(name) for name in names if isinstance(values.get(name), str)]
        return Record(values, join_texts(texts) if texts else None)
