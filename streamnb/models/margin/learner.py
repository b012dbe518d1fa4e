"""The margin learner: its classes, its receipts, and explanations."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Floats, Ints, Keys
from streamnb.features.roles import RAW, has_any, has_role
from streamnb.messages.predictions import Explanation, Predictions
from streamnb.models.margin.blend import Blend
from streamnb.models.margin.cluster_term import Hints, fill_term, tally_lesson
from streamnb.models.margin.kernel import RIVALS, STEPS, Lessons, Turns, in_turn
from streamnb.models.margin.terms import (
    CLUSTERS,
    FOR_ANY,
    FREQUENCY,
    MARGIN,
    PRIOR,
    TERMS,
    column_against,
    column_for,
    fill_sums,
)
from streamnb.models.ranking import leads
from streamnb.models.table import LESSONS, RESIDUE, CountTable

# A receipt: the table's tick, the lesson's weight, its steps for its class, and then for each rival its steps
# plus `_PER_SERIAL` times its serial number.
TICK, WEIGHT, OWN, FIRST_RIVAL = range(4)
RECEIPT_WIDTH = FIRST_RIVAL + RIVALS
_PER_SERIAL = 2 * STEPS
MOST_DORMANT = 16
SIMILAR = "(labels in its cluster)"  # the name of the clusters' term


class Margin:
    """Each class has a place, which gives its columns in the table, and a serial number, which never changes.

    A class without lessons is dormant: it is never predicted, but keeps its place while other lessons count against
    it, in case an undo brings it back.
    """

    def __init__(self, table: CountTable, alpha: float) -> None:
        if not 1e-6 <= alpha <= 1e6:
            raise ValueError("alpha must be from 1e-06 to 1e+06")
        self.table, self.alpha = table, float(alpha)
        self.labels: list[Any] = []
        self.serials: list[int] = []
        self.sizes: Floats = np.zeros(0)  # the weight of each class's lessons
        self.born = 0
        self.blend = Blend.new()
        self.hints = Hints()
        table.add_classes()  # FOR_ANY

    def places(self, labels: Sequence[Hashable]) -> Ints:
        """Each label's place, with -1 for None. A new class gets one."""
        known: dict[Hashable, int] = {None: -1} | {label: place for place, label in enumerate(self.labels)}
        if new := [label for label in dict.fromkeys(labels) if label not in known]:
            known |= {label: place for place, label in enumerate(new, len(self.labels))}
            self.labels, self.serials = [*self.labels, *new], [*self.serials, *range(self.born, self.born + len(new))]
            self.sizes, self.born = np.append(self.sizes, np.zeros(len(new))), self.born + len(new)
            self.table.add_classes(2 * len(new))
            self.hints.set_places(len(self.labels))
        return np.array(list(map(known.__getitem__, labels)), np.int64)

    def predict(self, x: Features, positive: Hashable = None) -> Predictions:
        rows = len(x.ends)
        return self.score_and_learn(x, Lessons(np.full(rows, -1), np.zeros(rows), False), positive)[0]

    def score_and_learn(
        self, x: Features, lessons: Lessons, positive: Hashable = None, keys: Keys | None = None
    ) -> tuple[Predictions, Floats]:
        """The predictions are among the classes that had lessons before the batch. Lessons with `keys` become hints."""
        if not self.labels:
            return Predictions.blank(len(x.ends)), np.zeros((len(x.ends), RECEIPT_WIDTH))
        hints, table, live = self.hints, self.table, np.flatnonzero(self.sizes)
        seen, x, lessons = hints.view(x), _counted(x), lessons._replace(are_hints=keys is not None)
        shares, turns, done = hints.shares(seen), Turns.blank(len(x.ends), len(self.labels)), 0
        while done < len(x.ends):
            done, clock = in_turn(
                table.cells,
                table.clock,
                self.sizes,
                self.blend,
                self.alpha,
                x,
                hints.tally,
                shares,
                lessons,
                done,
                turns,
            )
            table.advance(clock)
            if done < len(x.ends):
                self._add(x.row(done), lessons.places[done], self._receipts(turns, lessons, slice(done, done + 1))[0])
                turns.ticks[done] = table.tick
                done += 1
        if keys is not None and (taught := lessons.places >= 0).any():
            hints.keep(seen.select(taught), keys[taught])
        return self._predictions(turns, live, positive), self._receipts(turns, lessons, slice(None))

    def restore(self, x: Features, label: Hashable, receipt: Floats, key: int) -> Floats:
        """Add again what was unlearned, as it would have faded by now. Returns its new receipt."""
        place, receipt = int(self.places([label])[0]), receipt.copy()
        self.sizes[place] += 1
        receipt[WEIGHT] *= self.table.decay ** (self.table.tick - int(receipt[TICK]))
        self._add(_counted(x), place, receipt)
        receipt[TICK], seen = self.table.tick, self.hints.view(x)
        tally_lesson(self.hints.tally, self.hints.shares(seen)[0], place)
        self.hints.keep(seen, np.array([key], np.uint64))
        return receipt

    def unlearn(self, x: Features, label: Hashable, receipt: Floats, size: float) -> None:
        """`size` is what the lesson added to its class's size."""
        place, x = self.labels.index(label), _counted(x)
        for column, amount in self._amounts(place, receipt).items():
            self.table.remove(x, column, amount, self.table.tick - int(receipt[TICK]))
        self.sizes[place] = left if (left := self.sizes[place] - size) > RESIDUE * size else 0.0
        dormant = np.flatnonzero(self.sizes == 0).tolist()
        for place in reversed(dormant):
            if not self.table.totals[LESSONS, column_against(place)] or place in dormant[:-MOST_DORMANT]:
                self._drop(place)

    def rename(self, old: Hashable, new: Hashable) -> None:
        if new in self.labels:
            self._drop(self.labels.index(new))  # it is dormant
        self.labels = [new if label == old else label for label in self.labels]

    def explain(self, x: Features, names: Mapping[int, str], positive: Hashable = None) -> Explanation:
        """Tokens of one name make one term."""
        prediction = self.predict(x)
        if len(prediction.labels) < 2:
            return Explanation(next(iter(prediction.labels), None), None, 0.0, 0.0, [])
        hinted = self._hinted(x)
        parts, baseline = self._parts(x := _counted(x))
        live = np.flatnonzero(self.sizes)
        ranking = live[np.argsort(-(parts.sum(axis=0) + baseline + hinted)[live], kind="stable")].tolist()
        first = self.labels.index(positive) if positive in prediction.labels else ranking[0]
        second = ranking[ranking[0] == first]
        terms: Counter[str] = Counter({SIMILAR: hinted[first] - hinted[second]})
        for key, part in zip(x.keys.tolist(), (parts[:, first] - parts[:, second]).tolist(), strict=True):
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
            "born": self.born,
            "weights": self.blend.weights,
            "curvature": self.blend.curvature,
            "hints": self.hints.dump(),
            "table": self.table.dump(),
        }

    def load(self, state: Dump) -> None:
        self.labels, self.serials, self.born = state["labels"], state["serials"], state["born"]
        self.sizes = state["sizes"]
        self.blend = Blend(state["weights"], state["curvature"])
        self.hints.load(state["hints"])
        self.table.load(state["table"])

    def _predictions(self, turns: Turns, live: Ints, positive: Hashable) -> Predictions:
        if not len(live):
            return Predictions.blank(len(turns.ticks))
        labels = [self.labels[place] for place in live.tolist()]
        scores, probabilities = turns.scores, turns.probabilities
        if len(live) < len(self.labels):
            scores, probabilities = scores[:, live], probabilities[:, live]
        return Predictions(labels, probabilities, *leads(scores, labels.index(positive) if positive in labels else -1))

    def _receipts(self, turns: Turns, lessons: Lessons, rows: slice) -> Floats:
        steps = turns.steps[rows]
        rivals = steps[:, 1:] + _PER_SERIAL * np.array(self.serials)[turns.rivals[rows]] * (steps[:, 1:] > 0)
        return np.column_stack([turns.ticks[rows], lessons.weights[rows], steps[:, 0], rivals])

    def _amounts(self, place: int, receipt: Floats) -> dict[int, float]:
        """What the lesson added, by column. A rival that is gone is left out."""
        steps = dict.fromkeys([FOR_ANY, column_for(place)], int(receipt[OWN]))
        for serial, against in (divmod(int(rival), _PER_SERIAL) for rival in receipt[FIRST_RIVAL:]):
            if against and serial in self.serials:
                steps[column_against(self.serials.index(serial))] = against
        return {column: receipt[WEIGHT] * count / STEPS for column, count in steps.items() if receipt[WEIGHT] * count}

    def _add(self, x: Features, place: int, receipt: Floats) -> None:
        shares = np.zeros((1, self.table.classes))
        for column, amount in self._amounts(place, receipt).items():
            shares[0, column] = amount
        self.table.add(x, shares) if shares.any() else self.table.idle()

    def _drop(self, place: int) -> None:
        self.table.drop_class([column_for(place), column_against(place)])
        self.labels = self.labels[:place] + self.labels[place + 1 :]
        self.serials = self.serials[:place] + self.serials[place + 1 :]
        self.sizes = np.delete(self.sizes, place)
        self.hints.set_places(len(self.labels), dropped=place)

    def _hinted(self, x: Features) -> Floats:
        """The clusters' part in each class's score."""
        hints, term = self.hints, np.empty(len(self.labels))
        fill_term(hints.tally, hints.shares(hints.view(x))[0], self.sizes, term)
        return np.asarray(self.blend.weights[CLUSTERS] * term)

    def _parts(self, x: Features) -> tuple[Floats, Floats]:
        """Each token's part in each class's score, and what an empty message scores."""
        table, weights, sums = self.table, self.blend.weights, np.empty((TERMS, len(self.labels)))
        parts, rows = np.zeros((len(x.keys), len(self.labels))), table.find(x.keys)
        for token in np.flatnonzero(rows >= 0).tolist():
            fill_sums(table.cells, table.scale, self.alpha, rows[token : token + 1], self.sizes > 0, sums)
            parts[token] = weights[MARGIN] * sums[MARGIN] + weights[FREQUENCY] * sums[FREQUENCY]
        return parts / math.sqrt(len(rows) + 1), weights[PRIOR] * np.log(self.sizes + 1)


def _counted(x: Features) -> Features:
    return x.where(~has_role(x.keys, RAW)) if has_any(x.keys, RAW) else x
