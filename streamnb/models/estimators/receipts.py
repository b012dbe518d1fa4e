"""An estimator keeps the receipts of its latest examples here, so that it can unlearn them.

The daemon has its ledger for this.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from streamnb.arrays.kernels import kernel
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Floats, Ints, Keys

KEPT = 100_000


class ReceiptRing:
    """This ring grows until it is full, and then overwrites its oldest receipts.

    An example is found again by a hash of its features and its class.
    """

    def __init__(self, width: int) -> None:
        self._keys: Keys = np.zeros(0, np.uint64)
        self._receipts: Floats = np.zeros((0, width))
        self.added = 0

    def add(self, keys: Keys, receipts: Floats) -> None:
        if len(self._keys) < (needed := min(self.added + len(keys), KEPT)):
            more = min(2 * needed, KEPT) - len(self._keys)
            self._keys, self._receipts = np.pad(self._keys, (0, more)), np.pad(self._receipts, ((0, more), (0, 0)))
        slots = np.arange(self.added, self.added + len(keys))[-KEPT:] % KEPT
        self._keys[slots], self._receipts[slots] = keys[-KEPT:], receipts[-KEPT:]
        self.added += len(keys)

    def take(self, key: np.uint64) -> tuple[int, Floats]:
        """Remove the latest receipt with this key, and return it with the number of its example."""
        slots = np.flatnonzero(self._keys == key)
        if not len(slots):
            raise ValueError(f"no such example is among the last {KEPT:,} that this estimator learned")
        slot = slots[((slots - self.added) % KEPT).argmax()]
        self._keys[slot] = 0
        return self.added - 1 - int(self.added - 1 - slot) % KEPT, np.array(self._receipts[slot])

    def get(self, numbers: list[int]) -> tuple[Keys, Floats]:
        """Return the keys and the receipts of the examples with these numbers, which count from the first ever."""
        slots = np.array(numbers) % KEPT
        return self._keys[slots], self._receipts[slots]

    def replace(self, numbers: list[int], receipts: Floats) -> None:
        self._receipts[np.array(numbers) % KEPT] = receipts

    def dump(self) -> Dump:
        return {"keys": self._keys, "receipts": self._receipts, "added": self.added}

    def load(self, state: Dump) -> None:
        self._keys, self._receipts, self.added = state["keys"], state["receipts"], state["added"]


def example_keys(x: Features, labels: Sequence[Any]) -> Keys:
    """Return a hash of each example's features and class. It is never 0, which marks an empty slot of the ring."""
    hashes = {label: xxh3_64_intdigest(str(label).encode(errors="replace")) for label in dict.fromkeys(labels)}
    starts = np.array(list(map(hashes.__getitem__, labels)), np.uint64)
    if x.vectors is not None:
        starts += np.array([xxh3_64_intdigest(each) if each.any() else 0 for each in x.vectors], np.uint64)
    return _sums(x.keys, x.ends, starts)


@kernel
def _sums(keys: Keys, ends: Ints, labels: Keys) -> Keys:
    for message in range(len(ends)):
        labels[message] += keys[ends[message - 1] if message else 0 : ends[message]].sum()
        labels[message] |= np.uint64(1)
    return labels
