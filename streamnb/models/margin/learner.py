"""The margin learner keeps track of classes and receipts around the kernel, and explains its predictions."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Floats, Ints, Keys
from streamnb.features.roles import CONTEXT, RAW, all_marked, has_any, has_role, without_context
from streamnb.messages.predictions import Explanation, Predictions
from streamnb.models.margin.blend import Blend
from streamnb.models.margin.cluster_term import ClusterTerm, fill_term, record_lesson
from streamnb.models.margin.kernel import (
    RIVALS,
    STEPS,
    MarginBatch,
    MarginResults,
    MarginState,
    MarginTargets,
    score_and_learn,
)
from streamnb.models.margin.terms import (
    CLUSTERS,
    FOR_ANY,
    PRIOR,
    TERMS_OF_KINDS,
    by_kind,
    column_against,
    column_for,
    fill_sums,
)
from streamnb.models.ranking import best_and_lead
from streamnb.models.table import LESSONS, RESIDUE, CountTable

# A receipt holds the table's tick, the lesson's weight, its steps for its class, and then for each rival its steps
# plus `_PER_SERIAL` times its serial number.
TICK, WEIGHT, OWN, FIRST_RIVAL = range(4)
RECEIPT_WIDTH = FIRST_RIVAL + RIVALS
_PER_SERIAL = 2 * STEPS
MOST_DORMANT = 16
CLUSTER_TERM_NAME = "(labels in its cluster)"  # as explanations show it


class MarginLearner:
    """This learns counts for and against each class. The daemon's model and `MarginNB` are both built on it.

    Each class has an index, which gives its columns in the table and moves when an earlier class is dropped. It also
    has a serial number, which never changes, so receipts name it by that.

    A class without lessons is dormant: it is never predicted, but keeps its index while other lessons count against
    it, in case an undo brings it back.
    """

    def __init__(self, table: CountTable, alpha: float) -> None:
        if not 1e-6 <= alpha <= 1e6:
            raise ValueError("alpha must be from 1e-06 to 1e+06")
        self.table, self.alpha = table, float(alpha)
        self.labels: list[Any] = []
        self.serials: list[int] = []
        self.sizes: Floats = np.zeros(0)  # the weight of each class's lessons
        self.next_serial = 0
        self.blend = Blend.new()
        self.cluster_term = ClusterTerm()
        table.add_classes()  # FOR_ANY

    def class_indices(self, labels: Sequence[Hashable]) -> Ints:
        """Return each label's class index, or -1 for None. A new label becomes a class."""
        known: dict[Hashable, int] = {None: -1} | {label: class_index for class_index, label in enumerate(self.labels)}
        if new := [label for label in dict.fromkeys(labels) if label not in known]:
            known |= {label: class_index for class_index, label in enumerate(new, len(self.labels))}
            self.labels = [*self.labels, *new]
            self.serials = [*self.serials, *range(self.next_serial, self.next_serial + len(new))]
            self.sizes, self.next_serial = np.append(self.sizes, np.zeros(len(new))), self.next_serial + len(new)
            self.table.add_classes(2 * len(new))
            self.cluster_term.set_class_count(len(self.labels))
        return np.array(list(map(known.__getitem__, labels)), np.int64)

    def predict(self, x: Features, positive: Hashable = None) -> Predictions:
        rows = len(x.ends)
        return self.score_and_learn(x, MarginTargets(np.full(rows, -1), np.zeros(rows), False), positive)[0]

    def score_and_learn(
        self, x: Features, targets: MarginTargets, positive: Hashable = None, keys: Keys | None = None
    ) -> tuple[Predictions, Floats]:
        """Score each message and learn it before the next. Return the predictions and the receipts.

        The predictions are among the classes that had lessons before the batch. If the lessons' `keys` are given, the
        cluster term records the lessons too.
        """
        if not self.labels:
            return Predictions.blank(len(x.ends)), np.zeros((len(x.ends), RECEIPT_WIDTH))
        cluster_term, live = self.cluster_term, np.flatnonzero(self.sizes)
        visible, x = cluster_term.view(x), _without_raw_values(x)
        state = MarginState(self.sizes, self.blend, self.alpha, cluster_term.recent)
        batch = MarginBatch(x, cluster_term.shares(visible), feeds_cluster_term=keys is not None)
        results = MarginResults.blank(len(x.ends), len(self.labels))

        def add_message(row: int) -> None:
            receipt = self._receipts(results, targets, slice(row, row + 1))[0]
            self._add(x.row(row), targets.class_indices[row], receipt)

        self.table.run_kernel(score_and_learn, (state, batch, targets, results), add_message, results.ticks)
        if keys is not None and (taught := targets.class_indices >= 0).any():
            cluster_term.keep(visible.select(taught), keys[taught])
        return self._predictions(results, live, positive), self._receipts(results, targets, slice(None))

    def rehearse(
        self,
        x: Features,
        labels: Sequence[Hashable],
        receipts: Floats,
        positive: Hashable = None,
        keys: Keys | None = None,
    ) -> tuple[Predictions, Floats]:
        """Subtract lessons, and then score and learn them as `score_and_learn` does, as faded as they were.

        The classes keep their sizes, and no time passes.
        """
        class_indices, sizes = self.class_indices(labels), self.sizes.copy()
        for message, class_index, receipt in zip(_without_raw_values(x).split(), class_indices, receipts, strict=True):
            self._subtract(message, class_index, receipt)
        for key in () if keys is None else keys.tolist():
            self.cluster_term.forget(key)
        targets = MarginTargets(class_indices, np.array(list(map(self._faded_weight, receipts))), calibrates=True)
        with self.table.paused():
            results = self.score_and_learn(x, targets, positive, keys)
        self.sizes = sizes
        return results

    def restore(self, x: Features, label: Hashable, receipt: Floats, key: int) -> Floats:
        """Add again a lesson that was unlearned, as it would have faded by now. Return its new receipt."""
        class_index, receipt = int(self.class_indices([label])[0]), receipt.copy()
        self.sizes[class_index] += 1
        receipt[WEIGHT] = self._faded_weight(receipt)
        self._add(_without_raw_values(x), class_index, receipt)
        receipt[TICK], visible = self.table.tick, self.cluster_term.view(x)
        record_lesson(self.cluster_term.recent, self.cluster_term.shares(visible)[0], class_index)
        self.cluster_term.keep(visible, np.array([key], np.uint64))
        return receipt

    def unlearn(self, x: Features, label: Hashable, receipt: Floats, size: float) -> None:
        """Subtract what a lesson added, and drop the dormant classes that are no longer needed.

        `size` is what the lesson added to its class's size.
        """
        class_index = self.labels.index(label)
        self._subtract(_without_raw_values(x), class_index, receipt)
        self.sizes[class_index] = left if (left := self.sizes[class_index] - size) > RESIDUE * size else 0.0
        dormant = np.flatnonzero(self.sizes == 0).tolist()
        for class_index in reversed(dormant):
            if not self.table.totals[LESSONS, column_against(class_index)] or class_index in dormant[:-MOST_DORMANT]:
                self._drop(class_index)

    def rename(self, old: Hashable, new: Hashable) -> None:
        if new in self.labels:
            self._drop(self.labels.index(new))  # it is dormant
        self.labels = [new if label == old else label for label in self.labels]

    def explain(self, x: Features, names: Mapping[int, str], positive: Hashable = None) -> Explanation:
        """Split a message's score into a term for each token. Tokens of the same name make one term."""
        prediction = self.predict(x)
        if len(prediction.labels) < 2:
            return Explanation(next(iter(prediction.labels), None), None, 0.0, 0.0, [])
        from_clusters = self._cluster_scores(x)
        keys, parts, baseline = self._parts(_without_raw_values(x))
        live = np.flatnonzero(self.sizes)
        ranking = live[np.argsort(-(parts.sum(axis=0) + baseline + from_clusters)[live], kind="stable")].tolist()
        first = self.labels.index(positive) if positive in prediction.labels else ranking[0]
        second = ranking[ranking[0] == first]
        terms: Counter[str] = Counter({CLUSTER_TERM_NAME: from_clusters[first] - from_clusters[second]})
        for key, part in zip(keys.tolist(), (parts[:, first] - parts[:, second]).tolist(), strict=True):
            terms[names.get(key, "?")] += part
        ranked = sorted(((name, float(part)) for name, part in terms.items() if part), key=lambda term: -abs(term[1]))
        lead = float(baseline[first] - baseline[second])
        return Explanation(self.labels[first], self.labels[second], lead + sum(terms.values()), lead, ranked)

    def digest(self) -> str:
        columns = ["any", *(f"{side} {label}" for label in self.labels for side in ("for", "against"))]
        keys = np.array([xxh3_64_intdigest(column.encode()) for column in columns], np.uint64)
        return f"{self.table.digest(keys):016x}"

    def dump(self) -> Dump:
        return {
            "labels": self.labels,
            "serials": self.serials,
            "sizes": self.sizes,
            "born": self.next_serial,
            "weights": self.blend.weights,
            "curvature": self.blend.curvature,
            "rights": self.blend.rights,
            "hints": self.cluster_term.dump(),
            "table": self.table.dump(),
        }

    def load(self, state: Dump) -> None:
        self.labels, self.serials, self.next_serial = state["labels"], state["serials"], state["born"]
        self.sizes = state["sizes"]
        self.blend = Blend.from_stored(state["weights"], state["curvature"], state.get("rights"))
        self.cluster_term.load(state["hints"])
        self.table.load(state["table"])

    def _predictions(self, results: MarginResults, live: Ints, positive: Hashable) -> Predictions:
        if not len(live):
            return Predictions.blank(len(results.ticks))
        labels = [self.labels[class_index] for class_index in live.tolist()]
        scores, probabilities = results.scores, results.probabilities
        if len(live) < len(self.labels):
            scores, probabilities = scores[:, live], probabilities[:, live]
        best, leads = best_and_lead(scores, labels.index(positive) if positive in labels else -1)
        return Predictions(labels, probabilities, best, leads, familiarities=results.familiarities)

    def _receipts(self, results: MarginResults, targets: MarginTargets, rows: slice) -> Floats:
        steps = results.steps[rows]
        rivals = steps[:, 1:] + _PER_SERIAL * np.array(self.serials)[results.rivals[rows]] * (steps[:, 1:] > 0)
        return np.column_stack([results.ticks[rows], targets.weights[rows], steps[:, 0], rivals])

    def _amounts(self, class_index: int, receipt: Floats) -> dict[int, float]:
        """Return what the lesson added to each column. A rival that is gone is left out."""
        steps = dict.fromkeys([FOR_ANY, column_for(class_index)], int(receipt[OWN]))
        for serial, against in (divmod(int(rival), _PER_SERIAL) for rival in receipt[FIRST_RIVAL:].tolist()):
            if against and serial in self.serials:
                steps[column_against(self.serials.index(serial))] = against
        weight = float(receipt[WEIGHT])
        return {column: weight * count / STEPS for column, count in steps.items() if weight * count}

    def _add(self, x: Features, class_index: int, receipt: Floats) -> None:
        shares = np.zeros((1, self.table.classes))
        for column, amount in self._amounts(class_index, receipt).items():
            shares[0, column] = amount
        self.table.add(without_context(x), shares) if shares.any() else self.table.advance_tick()

    def _subtract(self, x: Features, class_index: int, receipt: Floats) -> None:
        if amounts := self._amounts(class_index, receipt):
            self.table.remove(without_context(x), amounts, self.table.tick - int(receipt[TICK]))

    def _faded_weight(self, receipt: Floats) -> float:
        return float(receipt[WEIGHT] * self.table.decay ** (self.table.tick - int(receipt[TICK])))

    def _drop(self, class_index: int) -> None:
        self.table.drop_class([column_for(class_index), column_against(class_index)])
        self.labels = self.labels[:class_index] + self.labels[class_index + 1 :]
        self.serials = self.serials[:class_index] + self.serials[class_index + 1 :]
        self.sizes = np.delete(self.sizes, class_index)
        self.cluster_term.set_class_count(len(self.labels), dropped=class_index)

    def _cluster_scores(self, x: Features) -> Floats:
        """Return the cluster term's part in each class's score."""
        cluster_term, term = self.cluster_term, np.empty(len(self.labels))
        fill_term(cluster_term.recent, cluster_term.shares(cluster_term.view(x))[0], self.sizes, term)
        return np.asarray(self.blend.weights[CLUSTERS] * term)

    def _parts(self, x: Features) -> tuple[Keys, Floats, Floats]:
        """Return the tokens' keys, each one's part in each class's score, and what an empty message scores."""
        table, tokens, sums, parts = self.table, by_kind(x.keys), np.empty((2, len(self.labels))), []
        for keys, terms in zip(tokens, TERMS_OF_KINDS, strict=True):
            weights = np.where(terms >= 0, self.blend.weights[terms], 0.0) / math.sqrt(len(keys) + 1)
            for row in table.find(keys)[:, None]:
                fill_sums(table.arrays, table.scale, self.alpha, row, self.sizes > 0, sums)
                parts.append(weights @ sums)
        keys = np.concatenate([tokens.text, tokens.attributes, all_marked(tokens.context, CONTEXT)])
        baseline = self.blend.weights[PRIOR] * np.log(self.sizes + 1)
        return keys, np.reshape(parts, (len(keys), len(self.labels))), baseline


def _without_raw_values(x: Features) -> Features:
    """Drop a record's raw values, which are there for the clusterer and are never counted."""
    return x.where(~has_role(x.keys, RAW)) if has_any(x.keys, RAW) else x
