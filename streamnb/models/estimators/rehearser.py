"""An estimator rehearses as the daemon does, but has no journal. So it keeps an even sample of its examples here."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Floats, Keys
from streamnb.models.estimators.receipts import KEPT, ReceiptRing
from streamnb.models.rehearsal import REHEARSED, LessonOrder, reach

MOST_BYTES = 48 * 2**20  # of features. Beyond that, it keeps half as many of the examples

# This subtracts examples, given their features, labels, keys and receipts, learns them again, and returns new receipts.
Rehearse = Callable[[Features, list[Any], Keys, Floats], Floats]
KeptExample = tuple[Any, bytes, bytes]  # its label, its features' keys, and its vector if it has one


class Rehearser:
    """This holds the receipts of an estimator's latest examples, and the features of as many as fit."""

    def __init__(self, receipt_width: int, half_life: float | None, rehearsed: int = REHEARSED) -> None:
        self._rehearsed = rehearsed
        self._receipts, self._order, self._reach = ReceiptRing(receipt_width), LessonOrder(), reach(KEPT, half_life)
        self._kept: dict[int, KeptExample] = {}  # by its number
        self._bytes, self._one_in = 0, 1

    def stretches(
        self, labels: Sequence[Any], sizes: Callable[[], Mapping[Any, float]], rehearse: Rehearse
    ) -> Iterator[tuple[int, int, bool]]:
        """Yield the start and stop of each stretch of a batch, and whether it is sorted, and rehearse between them.

        The caller must learn each stretch, and pass it to `add`.
        """
        start = 0
        while start < len(labels):
            is_sorted = self._order.is_sorted
            stop = start + self._order.take(labels, start, len(labels), sizes, self._reach)
            yield start, stop, is_sorted
            if self._order.is_due:
                self._rehearse(rehearse)
            start = stop

    def add(self, x: Features, labels: Sequence[Any], keys: Keys, receipts: Floats) -> None:
        """Record examples that have just been learned."""
        data, start = x.keys.tobytes(), 0
        for number, (label, end) in enumerate(zip(labels, x.ends.tolist(), strict=True), self._receipts.added):
            if _is_sampled(number, self._one_in):
                vector = b"" if x.vectors is None else x.vectors[number - self._receipts.added].tobytes()
                self._kept[number] = label, data[start : 8 * end], vector
                self._bytes += 8 * end - start + len(vector)
                if self._bytes > MOST_BYTES or len(self._kept) > KEPT + KEPT // 4:
                    self._thin(number - KEPT)
            start = 8 * end
        self._receipts.add(keys, receipts)

    def take(self, key: np.uint64) -> Floats:
        """Forget the latest example with this key, and return its receipt."""
        number, receipt = self._receipts.take(key)
        self._bytes -= _size([self._kept.pop(number, (None, b"", b""))])
        return receipt

    def dump(self) -> Dump:
        sample = {"order": self._order.dump(), "kept": self._kept, "one_in": self._one_in}
        return self._receipts.dump() | {"sample": sample}

    def load(self, state: Dump) -> None:
        self._receipts.load(state)
        if sample := state.get("sample"):
            self._order.load(sample["order"])
            self._kept, self._one_in = sample["kept"], sample["one_in"]
            self._bytes = _size(self._kept.values())

    def _rehearse(self, rehearse: Rehearse) -> None:
        numbers = list(self._kept)
        numbers = numbers[bisect_left(numbers, self._receipts.added - self._reach) :]
        if drawn := [numbers[at] for at in self._order.draw(self._rehearsed, len(numbers))]:
            labels, contents, vectors = zip(*map(self._kept.__getitem__, drawn), strict=True)
            keys = np.frombuffer(bytearray().join(contents), np.uint64)
            x = Features(keys, np.ones(len(keys)), np.cumsum(list(map(len, contents))) // 8)
            if length := max(map(len, vectors)):
                padded = bytearray().join(vector.ljust(length, b"\0") for vector in vectors)
                x = x._replace(vectors=np.frombuffer(padded, np.int8).reshape(-1, length))
            self._receipts.replace(drawn, rehearse(x, list(labels), *self._receipts.get(drawn)))

    def _thin(self, oldest: int) -> None:
        """Drop the examples whose receipts are gone, and half of the others if they would soon be too many again."""
        latest = {number: each for number, each in self._kept.items() if number >= oldest}
        if _size(latest.values()) > 0.75 * MOST_BYTES:
            self._one_in *= 2
        self._kept = {number: each for number, each in latest.items() if _is_sampled(number, self._one_in)}
        self._bytes = _size(self._kept.values())


def _size(examples: Iterable[KeptExample]) -> int:
    return sum(len(keys) + len(vector) for _, keys, vector in examples)


def _is_sampled(number: int, one_in: int) -> bool:
    """Multiples of the golden ratio spread the sample evenly, whatever rhythm the labels have."""
    return one_in == 1 or number * 0.6180339887498949 % 1 * one_in < 1
