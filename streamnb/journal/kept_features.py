"""Old entries are thinned down to the features that a ledger or a sample still refers to."""

from collections.abc import Iterable, Iterator

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Ints
from streamnb.errors import Failure
from streamnb.journal.codec import ENTRY_BYTES
from streamnb.journal.entries import Entry, KeptFeatures, Messages


def features_in(entry: Entry, position: int) -> list[KeptFeatures]:
    """Return the features of the entry at this position, with one item for each extractor."""
    if isinstance(entry, Messages):
        positions = entry.positions(position)
        return [KeptFeatures(time=0.0, extractor=name, positions=positions, x=x) for name, x in entry.features.items()]
    return [entry] if isinstance(entry, KeptFeatures) else []


def count_between(needed: Ints, first: int, last: int) -> int:
    """Count the needed positions from `first` to `last`, both included."""
    return int(np.searchsorted(needed, last, "right") - np.searchsorted(needed, first))


def thin(entries: Iterable[tuple[int, Entry]], needed: Ints) -> Iterator[KeptFeatures]:
    """Yield the features at the `needed` positions, which are sorted. Small remains are put together."""
    waiting: dict[str, list[KeptFeatures]] = {}
    sizes: dict[str, int] = {}
    for position, entry in entries if len(needed) else ():
        for kept in features_in(entry, position):
            wanted = needed.take(np.searchsorted(needed, kept.positions), mode="clip") == kept.positions
            if not wanted.any():
                continue
            name, x = kept.extractor, kept.x if wanted.all() else kept.x.select(wanted)
            size = int(x.sizes.sum()) + 16 * len(x.ends)
            if name in waiting and sizes[name] + size > ENTRY_BYTES:
                yield _joined(waiting.pop(name))
            sizes[name] = size + (sizes[name] if name in waiting else 0)
            waiting.setdefault(name, []).append(
                KeptFeatures(time=0.0, extractor=name, positions=kept.positions[wanted], x=x)
            )
    yield from map(_joined, waiting.values())


def complete(features: Iterable[KeptFeatures], needed: Ints) -> Iterator[KeptFeatures]:
    """Pass the features on, and fail at the end if any needed position wasn't among them."""
    found = np.zeros(len(needed), np.bool_)
    for kept in features:
        found[np.searchsorted(needed, kept.positions)] = True
        yield kept
    if not found.all():
        raise Failure(f"the features of journal entry {needed[~found][0]} are missing")


def _joined(parts: list[KeptFeatures]) -> KeptFeatures:
    positions, x = np.concatenate([part.positions for part in parts]), Features.join([part.x for part in parts])
    return KeptFeatures(time=0.0, extractor=parts[0].extractor, positions=positions, x=x)
