"""The count table records how much of each feature each class has seen."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.arrays.kernels import kernel
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Flags, Floats, Ints, Keys

RowIndex = NDArray[np.int32]  # an open-addressed hash table of row numbers, with -1 in an empty slot

# These are the columns of `CountTable.about`, which kernels call `row_info`. BORN and SEEN are the ticks at which a
# row was made and last added to. SEEN is 0 in a dead row: one whose counts were all unlearned.
# In a table of records, a value's PARENT is the row of its attribute, which counts its live CHILDREN.
BORN, SEEN, PARENT, CHILDREN = range(4)
LESSONS, MASS = range(2)  # rows of `CountTable.totals`
MEAN, VARIANCE = range(2)  # last axis of `CountTable.moments`

_ROW_ARRAYS = ("keys", "about", "counts", "moments")

SMALLEST_SCALE = 1e-100
RESIDUE = 1e-10  # what a subtraction leaves below this share of the amount is rounding


class TableArrays(NamedTuple):
    """These are a table's arrays, in the form that kernels take."""

    slots: RowIndex
    keys: Keys
    row_info: Ints
    counts: Floats
    moments: Floats
    totals: Floats


class TableScalars(NamedTuple):
    """These are a table's scalars. A kernel can't change them in place, so it returns new ones."""

    used: int  # the rows in use, dead ones included
    live: int  # the rows that have counts
    tick: int
    scale: float
    decay: float  # what each message multiplies the scale by
    cap: int  # the most rows that may be in use
    step: int  # what each message adds to the tick


class CountTable:
    """The table has a row for each feature and a column for each class. A hash index finds a key's row.

    A true count is a stored count times `scale`, so forgetting is one multiplication. `tick` counts the
    messages added, and is the only clock.

    Stored pickles name this class and its attributes, so none of them may be renamed.
    """

    _step = 1

    def __init__(self, max_features: int | None, half_life: float | None, records: bool = False) -> None:
        if max_features is not None and max_features < 2:
            raise ValueError("max_features must be at least 2")
        if half_life is not None and not half_life >= 0.01:
            raise ValueError("half_life must be a positive number of lessons")
        self.cap = max_features or 2**30
        self.decay = 0.5 ** (1 / half_life) if half_life else 1.0
        self.used = self.live = self.tick = 0
        self.scale = 1.0
        self.tidied = 0  # rises whenever counts change other than by a message
        self.keys: Keys = np.zeros(0, np.uint64)
        self.about: Ints = np.zeros((0, 4), np.int64)  # each row's BORN, SEEN, PARENT and CHILDREN
        self.counts: Floats = np.zeros((0, 0))
        self.moments: Floats = np.zeros((0, 0, 2 if records else 0))  # a number's MEAN and VARIANCE in each class
        self.totals: Floats = np.zeros((2, 0))  # each class's LESSONS, and its MASS: the sum of its counts
        self.slots: RowIndex = np.zeros(0, np.int32)
        self._keep_rows(np.zeros(0, np.bool_))

    @property
    def classes(self) -> int:
        return len(self.totals[0])

    @property
    def lessons(self) -> Floats:
        """The weight of the messages in each class."""
        lessons: Floats = self.totals[LESSONS] * self.scale
        return lessons

    @property
    def arrays(self) -> TableArrays:
        return TableArrays(self.slots, self.keys, self.about, self.counts, self.moments, self.totals)

    @property
    def scalars(self) -> TableScalars:
        return TableScalars(*self.as_tuples()[1])

    def as_tuples(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Return `arrays` and `scalars` as plain tuples, for a kernel that is called for every message.

        Passing named tuples into a kernel costs more than the work on a short message. So such a kernel takes
        plain ones, and names them itself, which is free.
        """
        arrays = self.slots, self.keys, self.about, self.counts, self.moments, self.totals
        return arrays, (self.used, self.live, self.tick, self.scale, self.decay**self._step, self.cap, self._step)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock, so that the messages which are added meanwhile make no others fade."""
        self._step = 0
        try:
            yield
        finally:
            self._step = 1

    def find(self, keys: Keys) -> Ints:
        """Return each key's row, or -1 if it isn't in the vocabulary."""
        return _find(self.slots, self.keys, self.about, self.live < self.used, keys)

    def familiarities(self, x: Features) -> Floats:
        """Return the share of each message's features that is in the vocabulary."""
        return _familiarities(self.find(x.keys), x.ends)

    def add(self, x: Features, shares: Floats) -> None:
        """Count message `i` towards class `c` with the weight `shares[i, c]`."""
        done = 0
        while True:
            arrays, scalars = self.as_tuples()
            done, self.used, self.live, self.tick, self.scale = _add(
                arrays, scalars, tuple(x.without_vectors), shares, done
            )
            if self.used > self.cap or self.scale < SMALLEST_SCALE:
                self._tidy()
            elif done < len(shares):
                rows = self.used + max(min(self.used, 2**14), self.used // 8)
                self._resize(min(rows, self.cap) + 2 * int(x.lengths[done]), is_indexed=True)
            if done == len(shares):
                return

    def advance_tick(self) -> None:
        """Let a lesson pass that adds nothing. Earlier lessons still fade."""
        self.tick, self.scale = self.tick + self._step, self.scale * self.decay**self._step
        self._tidy()

    def run_kernel(
        self,
        learn: Callable[..., tuple[int, TableScalars]],
        arguments: tuple[Any, ...],
        add_message: Callable[[int], None],
        ticks: Ints,
    ) -> None:
        """Run a kernel that scores and learns a batch, and resume it whenever the table runs out of room.

        A kernel can't grow or tidy the table. So `learn(arrays, scalars, first, *arguments)` works from message `first`
        on, and returns where it stopped, with the new scalars. If that is before the end, it has scored that message
        but not counted it. `add_message(number)` must then count it through `add`, which makes room.

        `ticks` receives the table's tick after each message. The kernel fills it in for those that it finishes.
        """
        done = 0
        while done < len(ticks):
            done, scalars = learn(self.arrays, self.scalars, done, *arguments)
            self.used, self.live, self.tick, self.scale = scalars.used, scalars.live, scalars.tick, scalars.scale
            if done < len(ticks):
                add_message(done)
                ticks[done] = self.tick
                done += 1

    def remove(self, x: Features, weights: Mapping[int, float], age: int) -> None:
        """Take back one message that was added `age` messages ago, with these weights by column."""
        rows = self.find(x.keys)
        known = np.flatnonzero(rows >= 0)
        known = known[self.about[rows[known], BORN] <= self.tick - age]  # the others were evicted since
        (arrays, _), rows, values = self.as_tuples(), rows[known], x.values[known]
        for column, weight in weights.items():
            self.live -= _remove(arrays, rows, values, column, weight * self.decay**age / self.scale)

    def merge(self, other: "CountTable", columns: Ints, weight: float = 1.0) -> None:
        """Add the other table's column `i` to `columns[i]`, or nowhere if that is -1."""
        source = np.flatnonzero(other.about[: other.used, SEEN] > 0)
        self.tick += other.tick
        self._resize(self.used + len(source))
        rows = np.empty(len(source), np.int64)
        self.used = _find_or_insert(self.slots, self.keys, self.about, self.used, self.tick, other.keys[source], rows)
        self.about[rows, SEEN] = np.maximum(self.about[rows, SEEN], other.about[source, SEEN])
        moved = np.full(other.used + 1, -1)
        moved[source] = rows
        self.about[rows, PARENT] = moved[other.about[source, PARENT]]
        factor = weight * other.scale / self.scale
        for theirs in np.flatnonzero(columns >= 0):
            ours, added = columns[theirs], other.counts[source, theirs] * factor
            if self.moments.shape[2]:
                self.moments[rows, ours] = _pooled_moments(
                    self.counts[rows, ours], self.moments[rows, ours], added, other.moments[source, theirs]
                )
            self.counts[rows, ours] += added
            self.totals[:, ours] += other.totals[:, theirs] * factor
        self._keep_rows(self.counts[: self.used].sum(axis=1) > 0)
        self._tidy()

    def add_column(self, source: int, target: int) -> None:
        """Add one column's counts to another's."""
        if self.moments.shape[2]:
            ours, theirs = ((self.counts[:, column], self.moments[:, column]) for column in (target, source))
            self.moments[:, target] = _pooled_moments(*ours, *theirs)
        self.counts[:, target] += self.counts[:, source]
        self.totals[:, target] += self.totals[:, source]
        self.tidied += 1

    def lower(self, column: int, amounts: Floats) -> None:
        """Take these amounts from a column's stored counts, one for each row in use."""
        counts = self.counts[: self.used, column]
        counts -= np.minimum(amounts, counts)
        self.totals[MASS, column] = np.cumsum(counts)[-1] if self.used else 0.0  # in one order, on any processor
        self.tidied += 1

    def add_classes(self, count: int = 1) -> None:
        self.counts, self.moments, self.totals = (
            np.concatenate([array, np.zeros((len(array), count, *array.shape[2:]))], axis=1)
            for array in (self.counts, self.moments, self.totals)
        )
        self.tidied += 1

    def clear(self, classes: int) -> None:
        """Zero the counts but keep the rows, for counting the same messages again."""
        self.counts, self.moments, self.totals = (
            np.zeros((len(array), classes, *array.shape[2:])) for array in (self.counts, self.moments, self.totals)
        )
        self.tidied += 1

    def scale_classes(self, weights: Floats) -> None:
        """Multiply each class's counts, which stand for one message, so that they stand for `weights` messages."""
        self.counts *= weights
        self.totals[MASS] *= weights
        self.totals[LESSONS] = weights
        self.tidied += 1

    def drop_class(self, column: int | list[int]) -> None:
        """Drop one column or several, and the features that only they had."""
        self.counts, self.moments, self.totals = (
            np.ascontiguousarray(np.delete(array, column, axis=1)) for array in (self.counts, self.moments, self.totals)
        )
        self._keep_rows(self.counts[: self.used].sum(axis=1) > 0)

    def drop_rows(self, keys: Keys) -> None:
        """Drop these features, and the dead rows, which still have their keys."""
        rows = self.find(keys)
        keep = self.about[: self.used, SEEN] > 0
        keep[rows[rows >= 0]] = False
        self._keep_rows(keep)
        if (rows >= 0).any():
            self.totals[MASS] = self.counts[: self.used].sum(axis=0)

    def digest(self, classes: Keys) -> int:
        """Return a fingerprint of the counts that doesn't depend on the order of rows or columns.

        `classes` has a hash of each column's name.
        """
        used = self.used
        counts = self.counts[:used] * self.scale if self.scale != 1 else self.counts[:used]
        moments = np.ascontiguousarray(self.moments[:used].sum(axis=2)) if self.moments.shape[2] else counts[:0]
        parts = (self.keys, counts), (~self.keys[: len(moments)], moments), (np.zeros(1, np.uint64), self.lessons[None])
        return sum(int(_digest(keys, classes, part.view(np.uint64))) for keys, part in parts) % 2**64

    def dump(self) -> Dump:
        used = self.used
        return {
            "keys": self.keys[:used],
            "about": self.about[:used],
            "counts": self.counts[:used],
            "moments": self.moments[:used],
            "totals": self.totals,
            "used": used,
            "live": self.live,
            "tick": self.tick,
            "scale": self.scale,
        }

    def load(self, state: Dump) -> None:
        self.keys, self.about, self.totals = state["keys"], state["about"], state["totals"]
        self.counts, self.moments = state["counts"], state["moments"]
        self.used, self.live, self.tick, self.scale = state["used"], state["live"], state["tick"], state["scale"]
        self._resize(self.used)
        self.tidied += 1

    def _tidy(self) -> None:
        """Fold a tiny scale back into the counts, and evict down to nine tenths of the cap if over it."""
        if self.scale < SMALLEST_SCALE:
            self.counts *= self.scale
            self.totals *= self.scale
            self.scale = 1.0
            self.tidied += 1
        if self.used > self.cap:
            keep = self.about[: self.used, SEEN] > 0
            room = self.cap - self.cap // 10
            if self.live > room:
                usefulness = self.counts[: self.used].sum(axis=1) / (self.tick + 1 - self.about[: self.used, SEEN])
                threshold = np.partition(usefulness, -room)[-room]
                keep = usefulness > threshold
                keep[np.flatnonzero(usefulness == threshold)[: room - keep.sum()]] = True  # ties go by row, on any CPU
            self._keep_rows(keep)
            self.totals[MASS] = self.counts[: self.used].sum(axis=0)

    def _keep_rows(self, keep: Flags) -> None:
        """Keep only the marked rows. The values of a dropped attribute are dropped too."""
        parents = self.about[: self.used, PARENT]
        keep = keep & np.append(keep, True)[parents]
        parents = np.append(np.cumsum(keep) - 1, -1)[parents[keep]]
        rows = np.flatnonzero(keep)
        for name in _ROW_ARRAYS:
            setattr(self, name, getattr(self, name)[rows])
        self.used = self.live = len(rows)
        self.about[:, PARENT] = parents
        self.about[:, CHILDREN] = np.bincount(parents[parents >= 0], minlength=self.used)
        self._resize(self.used + self.used // 8)
        self.tidied += 1

    def _resize(self, rows: int, is_indexed: bool = False) -> None:
        rows = max(rows, 256)
        for name in _ROW_ARRAYS:
            shape = rows, *getattr(self, name).shape[1:]
            try:
                getattr(self, name).resize(shape)  # in place, so that memory doesn't hold the table twice
            except ValueError:  # something else refers to it
                old, new = getattr(self, name), np.zeros(shape, getattr(self, name).dtype)
                new[: self.used] = old[: self.used]
                setattr(self, name, new)
        slots = 2 ** (2 * rows - 1).bit_length()
        if not is_indexed or slots != len(self.slots):
            self.slots = np.full(slots, -1, np.int32)
            _build_index(self.slots, self.keys[: self.used])


def _pooled_moments(weight_a: Floats, a: Floats, weight_b: Floats, b: Floats) -> Floats:
    """Return the mean and variance of two groups taken together."""
    share = weight_b / np.maximum(weight_a + weight_b, 1e-300)
    gap = b[:, MEAN] - a[:, MEAN]
    variance = (1 - share) * a[:, VARIANCE] + share * b[:, VARIANCE] + share * (1 - share) * gap**2
    return np.stack([a[:, MEAN] + share * gap, variance], axis=1)


@kernel
def _find_slot(slots: RowIndex, keys: Keys, key: np.uint64) -> np.uint64:
    """Return the slot of the index that holds the key, or the one where it would go."""
    mask = np.uint64(len(slots) - 1)
    slot = (key >> np.uint64(32)) & mask
    while slots[slot] >= 0 and keys[np.uint32(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _build_index(slots: RowIndex, keys: Keys) -> None:
    for row in range(len(keys)):
        slots[_find_slot(slots, keys, keys[row])] = row


@kernel
def _find(slots: RowIndex, keys: Keys, row_info: Ints, some_dead: bool, wanted: Keys) -> Ints:
    rows, mask = np.empty(len(wanted), np.int64), np.uint64(len(slots) - 1)
    for i in range(len(wanted)):  # in a loop without branches, the cache misses overlap
        rows[i] = slots[(wanted[i] >> np.uint64(32)) & mask]
    for i in range(len(wanted)):
        row = rows[i]
        if row >= 0 and keys[row] != wanted[i]:
            row = slots[_find_slot(slots, keys, wanted[i])]
        rows[i] = -1 if some_dead and row >= 0 and row_info[row, SEEN] == 0 else row
    return rows


@kernel
def _find_or_insert(slots: RowIndex, keys: Keys, row_info: Ints, used: int, tick: int, wanted: Keys, rows: Ints) -> int:
    """Fill `rows` with those of the wanted keys, making any that are missing. Return the new number of rows in use."""
    for i in range(len(wanted)):
        slot = _find_slot(slots, keys, wanted[i])
        if slots[slot] < 0:
            slots[slot], keys[used] = used, wanted[i]
            row_info[used, BORN], row_info[used, PARENT] = tick, -1
            used += 1
        rows[i] = slots[slot]
    return used


@kernel
def _update_moments(moments: Floats, value: float, share: float) -> None:
    """Apply Welford's update, where the value is `share` of the new weight. A negative share takes it back."""
    mean, variance, gap = moments[MEAN], moments[VARIANCE], value - moments[MEAN]
    moments[MEAN] += share * gap
    moments[VARIANCE] = (1 - share) * (variance + share * gap * gap)
    if share < 0 and abs(moments[MEAN]) < 1e-14 * abs(mean):
        moments[MEAN] = 0.0
    if share < 0 and moments[VARIANCE] < 1e-14 * variance:
        # Only rounding is left. The rest are constant, unless a vast outlier has drowned their variance.
        moments[VARIANCE] = 1e-15 * variance if variance > 1e10 else 0.0


@kernel
def rows_of(arrays: TableArrays, scalars: TableScalars, wanted: Keys) -> Ints:
    """Do what `CountTable.find` does, from inside a kernel."""
    return _find(arrays.slots, arrays.keys, arrays.row_info, scalars.live < scalars.used, wanted)


@kernel
def familiarity(rows: Ints) -> float:
    """Return the share of one message's features that is in the vocabulary, given their rows."""
    known = 0
    for row in rows:
        known += row >= 0
    return known / max(len(rows), 1)


@kernel
def _familiarities(rows: Ints, ends: Ints) -> Floats:
    shares = np.empty(len(ends))
    for message in range(len(ends)):
        shares[message] = familiarity(rows[ends[message - 1] if message else 0 : ends[message]])
    return shares


@kernel
def has_room(arrays: TableArrays, scalars: TableScalars, length: int) -> bool:
    """Say whether `add_one` can take so many features. If not, `CountTable.add` must grow or tidy the table."""
    return (
        scalars.used + length <= min(len(arrays.keys), scalars.cap) and scalars.scale * scalars.decay >= SMALLEST_SCALE
    )


@kernel
def add_one(
    arrays: TableArrays, scalars: TableScalars, keys: Keys, values: Floats, column: int, weight: float
) -> TableScalars:
    """Count one message towards one class, and return the new scalars. The caller must check `has_room` first."""
    rows = np.empty(len(keys), np.int64)
    scalars = begin_message(arrays, scalars, keys, rows)
    add_counts(arrays, rows, values, column, weight / scalars.scale)
    return scalars


@kernel
def _add(
    plain_arrays: Any, plain_scalars: Any, features: Any, shares: Floats, first: int
) -> tuple[int, int, int, int, float]:
    """Add messages from `first` on, and stop early if the table needs room or tidying.

    Return the number of the first message that wasn't added, and the scalars that change. The arguments and the result
    are plain tuples, since passing named ones costs more than adding a message.
    """
    arrays, scalars, x = TableArrays(*plain_arrays), TableScalars(*plain_scalars), Features(*features)
    found = np.empty(min(len(x.keys), len(arrays.keys)), np.int64)
    for message in range(first, len(x.ends)):
        start, stop = x.ends[message - 1] if message else 0, x.ends[message]
        if (
            scalars.used + stop - start > len(arrays.keys)
            or scalars.used > scalars.cap
            or scalars.scale < SMALLEST_SCALE
        ):
            return message, scalars.used, scalars.live, scalars.tick, scalars.scale
        if not shares[message].any():
            continue
        rows, values = found[: stop - start], x.values[start:stop]
        scalars = begin_message(arrays, scalars, x.keys[start:stop], rows)
        for column in range(shares.shape[1]):
            if shares[message, column] > 0:
                add_counts(arrays, rows, values, column, shares[message, column] / scalars.scale)
    return len(x.ends), scalars.used, scalars.live, scalars.tick, scalars.scale


@kernel
def begin_message(arrays: TableArrays, scalars: TableScalars, keys: Keys, rows: Ints) -> TableScalars:
    """Advance the tick by one message, fill `rows` with those of its features, and return the new scalars."""
    row_info, records = arrays.row_info, arrays.moments.shape[2] > 0
    tick, live = scalars.tick + scalars.step, scalars.live
    used = _find_or_insert(arrays.slots, arrays.keys, row_info, scalars.used, tick, keys, rows)
    for i in range(len(rows)):
        if row_info[rows[i], SEEN] == 0:
            live += 1
            if records and i % 2:
                row_info[rows[i], PARENT] = rows[i - 1]
                row_info[rows[i - 1], CHILDREN] += 1
        row_info[rows[i], SEEN] = tick
    return TableScalars(used, live, tick, scalars.scale * scalars.decay, scalars.decay, scalars.cap, scalars.step)


@kernel
def add_counts(arrays: TableArrays, rows: Ints, values: Floats, column: int, weight: float) -> None:
    """Add one message's values to one column of these rows. `weight` is already divided by the table's scale."""
    counts, records, mass = arrays.counts, arrays.moments.shape[2] > 0, 0.0
    for i in range(len(rows)):
        row, value = np.uint64(rows[i]), 1.0 if records else values[i]
        counts[row, column] += weight * value
        mass += value
        if records and i % 2 and arrays.keys[row] & np.uint64(1):
            _update_moments(arrays.moments[row, column], values[i], weight / counts[row, column])
    arrays.totals[LESSONS, column] += weight
    arrays.totals[MASS, column] += weight * mass


@kernel
def _subtract(held: float, amount: float) -> float:
    """Return the difference, or exactly 0 if only rounding is left."""
    return held - amount if held - amount > RESIDUE * amount else 0.0


@kernel
def _remove(plain_arrays: Any, rows: Ints, values: Floats, column: int, weight: float) -> int:
    """Subtract one message from these rows, and return how many of them died."""
    _, keys, row_info, counts, moments, totals = TableArrays(*plain_arrays)
    records = moments.shape[2] > 0
    died, mass = 0, 0.0
    for i in range(len(rows)):
        row = rows[i]
        left = _subtract(counts[row, column], weight * (1.0 if records else values[i]))
        mass += counts[row, column] - left
        counts[row, column] = left
        if left == 0:
            moments[row, column].fill(0.0)
        elif row_info[row, PARENT] >= 0 and keys[row] & np.uint64(1):
            _update_moments(moments[row, column], values[i], -weight / left)
        if left == 0 and row_info[row, SEEN] and not counts[row].any():
            row_info[row, SEEN] = 0
            died += 1
            if row_info[row, PARENT] >= 0:
                row_info[row_info[row, PARENT], CHILDREN] -= 1
    totals[LESSONS, column] = _subtract(totals[LESSONS, column], weight)
    totals[MASS, column] = _subtract(totals[MASS, column], mass)
    return died


@kernel
def _digest(keys: Keys, classes: Keys, bits: Keys) -> np.uint64:
    total = np.uint64(0)
    for row in range(len(bits)):
        for column in range(len(classes)):
            if bits[row, column]:
                mixed = keys[row] ^ classes[column]
                for _ in range(3):
                    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) + bits[row, column]
                total += mixed ^ (mixed >> np.uint64(32))
    return total
