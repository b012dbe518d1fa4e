"""Models see messages only as features: hashed keys, each with a value, and perhaps a dense vector beside them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Flags, Floats, Ints, Keys, Vectors

_ODD = np.uint64(0x9E3779B97F4A7C15)


class Features(NamedTuple):
    """This holds the features of any number of messages, end to end.

    Message `i` stops at `ends[i]`, and has each key once, unless it is a record with a list. `vectors` is None if no
    message has one. The methods that choose messages choose their vectors too, and the others leave them as they are.
    """

    keys: Keys
    values: Floats
    ends: Ints
    vectors: Vectors | None = None

    @classmethod
    def one(cls, keys: Keys, values: Floats) -> "Features":
        """Return a batch of one message with these keys and values."""
        return cls(keys, values, np.array([len(keys)], np.int64))

    @classmethod
    def empty(cls) -> "Features":
        """Return a batch of one message that has no features."""
        return cls.blank(1)

    @classmethod
    def blank(cls, messages: int) -> "Features":
        """Return a batch of so many messages that have no features."""
        return cls(np.zeros(0, np.uint64), np.zeros(0), np.zeros(messages, np.int64))

    @classmethod
    def of_vectors(cls, vectors: Vectors) -> "Features":
        """Return a batch of messages that have only these vectors."""
        return cls.blank(len(vectors))._replace(vectors=vectors)

    @classmethod
    def stack(cls, messages: Sequence["Features"]) -> "Features":
        """Join single messages into a batch."""
        if len(messages) == 1:
            return messages[0]
        keys = [message.keys for message in messages]
        return cls(
            np.concatenate([np.empty(0, np.uint64), *keys]),
            np.concatenate([np.empty(0), *(message.values for message in messages)]),
            np.cumsum(list(map(len, keys)), dtype=np.int64),
            _joined_vectors(messages),
        )

    @classmethod
    def join(cls, batches: Sequence["Features"]) -> "Features":
        """Join batches, each of any number of messages, into one."""
        return cls(
            np.concatenate([batch.keys for batch in batches]),
            np.concatenate([batch.values for batch in batches]),
            np.cumsum(np.concatenate([batch.lengths for batch in batches])),
            _joined_vectors(batches),
        )

    @property
    def lengths(self) -> Ints:
        """The number of features in each message."""
        lengths = self.ends.copy()
        lengths[1:] -= self.ends[:-1]
        return lengths

    @property
    def without_vectors(self) -> "Features":
        """The same messages without their vectors, as the kernels for keys take them."""
        return self if self.vectors is None else Features(*self[:3])

    @property
    def has_vector(self) -> Flags:
        """Which messages have a vector."""
        return np.zeros(len(self.ends), np.bool_) if self.vectors is None else np.asarray(self.vectors.any(axis=1))

    @property
    def sizes(self) -> Ints:
        """About how many bytes each message takes."""
        return 16 * self.lengths + (0 if self.vectors is None else self.vectors.shape[1])

    def rows(self, start: int, stop: int) -> "Features":
        """Return the messages from `start` up to `stop`. They share this batch's memory."""
        if stop - start == len(self.ends):
            return self
        first = self.ends[start - 1] if start else 0
        last = self.ends[stop - 1] if stop else 0
        vectors = None if self.vectors is None else self.vectors[start:stop]
        return Features(self.keys[first:last], self.values[first:last], self.ends[start:stop] - first, vectors)

    def row(self, number: int) -> "Features":
        return self.rows(number, number + 1)

    def where(self, keep: Flags) -> "Features":
        """Return the same messages with only the marked features. `keep` has a flag for each feature."""
        return Features(*_where(self.keys, self.values, self.ends, keep), self.vectors)

    def head(self, most: int) -> "Features":
        """Return the same messages, each cut to its first `most` features."""
        if len(self.keys) <= most:
            return self
        lengths = self.lengths
        if lengths.max() <= most:
            return self
        return self._gathered(self.ends - lengths, np.minimum(lengths, most), self.vectors)

    def select(self, keep: Flags | Ints) -> "Features":
        """Return only the marked messages, or those with these numbers."""
        lengths = self.lengths[keep]
        return self._gathered(self.ends[keep] - lengths, lengths, None if self.vectors is None else self.vectors[keep])

    def beside(self, other: "Features") -> "Features":
        """Return the same messages, each followed by the features that it has in the other batch."""
        count = len(self.ends)
        mixed = Features.join([self, other]).select(np.arange(2 * count).reshape(2, count).T.ravel())
        return mixed._replace(ends=self.ends + other.ends, vectors=self.vectors)

    def distinct(self) -> "Features":
        """Return the same messages, with only the first of a message's features that have one key."""
        is_first = np.zeros(len(self.keys), np.bool_)
        is_first[np.unique(self._keys_by_message(), return_index=True)[1]] = True
        return self.where(is_first)

    def without(self, other: "Features") -> "Features":
        """Return the same messages, each without the features that it has in the other batch."""
        own, theirs = self._keys_by_message(), np.sort(other._keys_by_message())
        return self.where(theirs.take(np.searchsorted(theirs, own), mode="clip") != own) if len(theirs) else self

    def split(self) -> list["Features"]:
        """Return each message as a batch of its own."""
        stops, lengths = self.ends.tolist(), self.lengths[:, None]
        spans = map(slice, [0, *stops], stops)
        vectors = [None] * len(stops) if self.vectors is None else self.vectors[:, None]
        return [
            Features(self.keys[span], self.values[span], end, vector)
            for span, end, vector in zip(spans, lengths, vectors, strict=True)
        ]

    def regroup(self, width: int = 1) -> "Features":
        """Return a batch in which each run of `width` features is a message of its own."""
        return Features(self.keys, self.values, np.arange(width, len(self.keys) + 1, width))

    def _keys_by_message(self) -> Keys:
        """Return the keys, changed so that one feature has another in each message."""
        return self.keys + np.repeat(np.arange(len(self.ends), dtype=np.uint64), self.lengths) * _ODD

    def _gathered(self, starts: Ints, lengths: Ints, vectors: Vectors | None) -> "Features":
        ends = np.cumsum(lengths)
        return Features(*_gather(self.keys, self.values, starts, ends), ends, vectors)


def _joined_vectors(batches: Sequence[Features]) -> Vectors | None:
    length = next((batch.vectors.shape[1] for batch in batches if batch.vectors is not None), None)
    if length is None:
        return None
    return np.concatenate(
        [np.zeros((len(each.ends), length), np.int8) if each.vectors is None else each.vectors for each in batches]
    )


@kernel
def _gather(keys: Keys, values: Floats, starts: Ints, ends: Ints) -> tuple[Keys, Floats]:
    size, first = ends[-1] if len(ends) else 0, 0
    new_keys, new_values = np.empty(size, np.uint64), np.empty(size)
    for message in range(len(ends)):
        for step in range(ends[message] - first):
            source, target = np.uint64(starts[message] + step), np.uint64(first + step)
            new_keys[target], new_values[target] = keys[source], values[source]
        first = ends[message]
    return new_keys, new_values


@kernel
def _where(keys: Keys, values: Floats, ends: Ints, keep: Flags) -> tuple[Keys, Floats, Ints]:
    size, count, first = 1, 0, 0
    for is_kept in keep:
        size += is_kept
    new_keys, new_values, new_ends = np.empty(size, np.uint64), np.empty(size), np.empty(len(ends), np.int64)
    for message in range(len(ends)):
        for at in range(first, ends[message]):  # each is written, and kept by counting it, since a branch costs more
            new_keys[np.uint64(count)], new_values[np.uint64(count)] = keys[np.uint64(at)], values[np.uint64(at)]
            count += keep[np.uint64(at)]
        first, new_ends[message] = ends[message], count
    return new_keys[:count], new_values[:count], new_ends
