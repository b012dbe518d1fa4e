"""Sparse features, the only form in which models see messages."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a hot loop. Kernels that call each other share a file: numba's cache watches only one."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # a user with no folder to write to compiles at each start
        compiled.enable_caching()
    return cast(_Function, compiled)


class Features(NamedTuple):
    """Any number of messages, end to end. Message `i` stops at `ends[i]`, and has each key once."""

    keys: Keys
    values: Floats
    ends: Ints

    @classmethod
    def one(cls, keys: Keys, values: Floats) -> "Features":
        return cls(keys, values, np.array([len(keys)], np.int64))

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
        )

    @property
    def lengths(self) -> Ints:
        lengths = self.ends.copy()
        lengths[1:] -= self.ends[:-1]
        return lengths

    def where(self, keep: Flags) -> "Features":
        """The same messages, with only the marked features."""
        kept = np.flatnonzero(keep)
        return Features(self.keys[kept], self.values[kept], np.searchsorted(kept, self.ends))

    def head(self, most: int) -> "Features":
        """The same messages, with only their first features."""
        if len(self.keys) <= most:
            return self
        return self.where(np.arange(len(self.keys)) - np.repeat(self.ends - self.lengths, self.lengths) < most)

    def select(self, keep: Flags) -> "Features":
        """Only the marked messages."""
        lengths = self.lengths[keep]
        ends = np.cumsum(lengths)
        kept = np.repeat(self.ends[keep] - ends, lengths) + np.arange(lengths.sum())
        return Features(self.keys[kept], self.values[kept], ends)

    def split(self) -> list["Features"]:
        return list(map(Features.one, np.split(self.keys, self.ends), np.split(self.values, self.ends)))[:-1]

    def apart(self, width: int = 1) -> "Features":
        """Each run of `width` features as a message of its own."""
        return Features(self.keys, self.values, np.arange(width, len(self.keys) + 1, width))

    def to_bytes(self) -> bytes:
        """One message: its keys, a mark, and in between its values unless they are all 1."""
        if _all_ones(self.values):
            return self.keys.tobytes() + b"1"
        return self.keys.tobytes() + self.values.tobytes() + b"v"

    @classmethod
    def from_bytes(cls, data: bytes) -> "Features":
        words = np.frombuffer(data, np.uint64, len(data) // 8).copy()
        if data.endswith(b"1"):
            return cls.one(words, np.ones(len(words)))
        half = len(words) // 2
        return cls.one(words[:half], words[half:].view(np.float64))


@kernel
def _all_ones(values: Floats) -> bool:
    return bool((values == 1.0).all())
